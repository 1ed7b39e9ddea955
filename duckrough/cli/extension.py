"""The command that builds the loadable extension."""

import argparse
import shlex
from pathlib import Path

import duckdb

from duckrough.sql.names import literal

SUMMARY = "Build the extension that the DuckDB shell and other clients can LOAD."


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--output", type=Path, default=Path(), metavar="DIR", help="(default the working folder)"
    )
    command.add_argument(
        "--duckdb-version",
        default=duckdb.__version__,
        metavar="V",
        help="That of the client which is to load it. (default %(default)s)",
    )
    command.add_argument(
        "--headers",
        type=Path,
        metavar="DIR",
        help="src/include of that version's source. (default fetched with pip)",
    )


def run(arguments: argparse.Namespace) -> None:
    from duckrough.extension.building import build

    path = build(arguments.output, arguments.duckdb_version, arguments.headers)
    load = f"LOAD {literal(str(path))};"
    # A shell leaves most paths alone in double quotes, which are easier to read.
    quoted = shlex.quote(load) if set(load) & set('"$`\\!') else f'"{load}"'
    print(f"In the shell of DuckDB {arguments.duckdb_version}:\n  duckdb -unsigned -cmd {quoted}")
    print(f"In another client, open the database with allow_unsigned_extensions, then:\n  {load}")
