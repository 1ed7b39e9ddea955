"""Comparisons on a source's own values: what they hold for, round cuts, and their SQL."""
