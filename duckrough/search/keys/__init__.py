"""Reducts without a decision: the keys of a table, and the dependencies among its columns.

The search is that of `all_reducts`. Here `partitions` groups the rows, `referee` checks a set of
columns, and `chance` tells a design from an accident.
"""
