"""The points model: a sum of small decision tables. docs/points.md has the method."""
