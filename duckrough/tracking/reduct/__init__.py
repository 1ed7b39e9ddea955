"""A tracked reduct: its stored rows and counts, what changed, and the refresh."""
