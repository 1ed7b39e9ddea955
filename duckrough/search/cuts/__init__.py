"""Cuts each numeric attribute into intervals, by the decision.

The methods see only *ranks*: each value's position among the attribute's distinct values, or
MISSING_CODE. The cut r lies between the ranks r and r + 1.
"""
