"""Finds out which rows of a source are alike: by time, by group, or as repeats."""
