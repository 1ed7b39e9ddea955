"""From a source's columns to a decision table: roles, scaling and encoding."""
