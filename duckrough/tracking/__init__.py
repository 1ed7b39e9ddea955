"""Keeps a table's reduct current: the stored state, the fold and the triggers."""
