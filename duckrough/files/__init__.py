"""Writes the query that reads a file. DuckDB reads every byte, under its own access settings."""
