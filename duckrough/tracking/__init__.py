"""Keeps a table's reduct current: the stored state, the refresh and the triggers."""
