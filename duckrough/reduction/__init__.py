"""Measures of attribute sets, and the searches that they guide."""
