"""Kernels that walk the tiles, each for one kind of result."""
