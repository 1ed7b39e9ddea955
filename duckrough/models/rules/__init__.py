"""Decision rules: how they are learned, and how they are written in SQL."""
