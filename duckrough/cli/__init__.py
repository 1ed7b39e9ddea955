"""The command line."""

from duckrough.cli.commands import main

__all__ = ["main"]
