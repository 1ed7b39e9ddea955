"""Finds sets of attributes."""
