"""The published algorithms, written as their papers describe them and compiled for all cores."""
