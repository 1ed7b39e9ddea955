"""Counts conflicts for the search, each time in the cheapest way."""
