"""Carries a request from a macro to Python, and its result back."""
