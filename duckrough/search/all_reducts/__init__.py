"""Every reduct, cheapest first.

A reduct is a minimal set of attributes that parts certain pairs of objects. `walk` finds such sets
for the pairs known so far (`demands`), `referee` checks them against all pairs and names those
that they miss, and `search` goes on until it names no more.
"""
