"""The command line. Each SQL function is a command, with the same options."""

import argparse
import os
import re
import signal
import sys
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

import duckdb
from duckdb import DuckDBPyConnection

from duckrough.cli import changes, compiling, extension
from duckrough.cli.output import FORMATS, printable, printable_sql, write_rows
from duckrough.database.functions import PUBLIC_FUNCTIONS
from duckrough.database.macros import call_sql, sql_value
from duckrough.database.registration import register
from duckrough.database.sources import needs_source
from duckrough.errors import RoughError, shown
from duckrough.files.reader import FILE_NAME
from duckrough.options import Option
from duckrough.tracking.upkeep import try_upkeep

_EXAMPLES = """examples:
  duckrough reduct readings.csv --delta 0.15
  duckrough select readings.csv --decision status --exclude note --format json
  duckrough track sensors --db plant.duckdb --mode deferred
  duckrough refresh sensors --db plant.duckdb
  duckrough sql "SELECT attribute FROM rough_reduct('sensors')" --db plant.duckdb"""
_RENAMED = {"sql": "to-sql"}  # The command `sql` runs SQL.
_MODEL_EXAMPLES = {
    "fit": "readings.csv --name faults --db plant.duckdb",
    "apply": "tonight.csv --model faults --db plant.duckdb",
    "check": "tonight.csv --model faults --db plant.duckdb",
    "forget": "faults --db plant.duckdb",
}
_READING_STATEMENTS = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(
            formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **settings
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"duckrough: {printable(message)} (see {self.prog} --help)\n")


def _add_option(parser: argparse.ArgumentParser, option: Option) -> None:
    flag, kind = "--" + option.name.replace("_", "-"), option.kind
    expected = kind.expected.removesuffix(" in single quotes")
    details = [] if kind.item is bool else ["repeat it for several" if kind.is_list else expected]
    details += [] if option.default in (None, ()) else [f"default {sql_value(option.default)}"]
    help = f"{option.help} ({'; '.join(details)})"
    if kind.item is bool:
        parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=help)
    elif kind.is_list:
        parser.add_argument(flag, type=kind.item, action="extend", nargs="+", help=help)
    else:
        parser.add_argument(flag, type=kind.item, help=help)


@cache
def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="duckrough",
        description="Rough-set attribute reduction inside DuckDB.",
        epilog=_EXAMPLES,
    )
    parser.add_argument("--version", action="version", version=f"duckrough {version('duckrough')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="command")

    def add_command(
        name: str, summary: str, example: str, needs_database: bool
    ) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=f"example:\n  duckrough {name} {example}",
        )
        command.add_argument("--db", required=needs_database, help="An existing DuckDB file.")
        command.add_argument("--format", choices=FORMATS, default="table", help="(default table)")
        return command

    for function in PUBLIC_FUNCTIONS.values():
        is_tracking = function.reads in ("name", "state")
        files = "readings.csv" + " --baseline earlier.csv" * ("baseline" in function.options)
        command = add_command(
            _RENAMED.get(function.name, function.name),
            function.summary,
            _MODEL_EXAMPLES.get(
                function.name, "sensors --db plant.duckdb" if is_tracking else files
            ),
            is_tracking or function.name in _MODEL_EXAMPLES,
        )
        command.set_defaults(
            run=_run_function, function=function, may_fail=function.name == "check"
        )
        source = (
            "A table or view of --db." if is_tracking else "A file, or a table or view of --db."
        )
        command.add_argument(
            "source",
            nargs=None if needs_source(function) else "?",
            help="The model's name." if function.name == "forget" else source,
        )
        for option in function.options.values():
            _add_option(command, option)
        if function.name in changes.FLAGS:
            flag, finding = changes.FLAGS[function.name]
            help = f"Exit with status {changes.EXIT_STATUS} if {finding}."
            command.add_argument(flag, dest="may_fail", action="store_true", help=help)
    command = add_command(
        "sql",
        "Run SQL, and print the last statement's rows.",
        "\"FROM rough_rank('readings.csv')\"",
        False,
    )
    command.add_argument("statements")
    command.set_defaults(run=_run_sql)
    for name, tool in (("extension", extension), ("compile", compiling)):
        command = commands.add_parser(name, help=tool.SUMMARY, description=tool.SUMMARY)
        command.set_defaults(run=tool.run)
    extension.add_arguments(commands.choices["extension"])
    return parser


def _connect(path: str | None, read_only: bool) -> DuckDBPyConnection:
    if path is not None and not Path(path).is_file():
        raise RoughError(f"there is no database file {shown(path)}; check --db")
    connection = (
        duckdb.connect()
        if path is None
        else duckdb.connect(Path(path).absolute(), read_only=read_only)
    )
    register(connection, store=False)
    try_upkeep(connection)  # A write to a tracked table needs it migrated.
    connection.execute("SET enable_progress_bar = false")  # It would print among the rows.
    return connection


def _only_reads(statements: str) -> bool:
    commands = [function.sql_name for function in PUBLIC_FUNCTIONS.values() if function.writes]
    is_query = all(
        item.type in _READING_STATEMENTS for item in duckdb.extract_statements(statements)
    )
    return is_query and not any(name in statements.lower() for name in commands)


def _file_name(name: str) -> str:
    """Without a database the name is no table's. A slash tells SQL so, whatever its ending."""
    if set("*?[:") & set(name):
        return name
    if not Path(name).exists():
        raise RoughError(
            f"there is no file {shown(name)}; check the name, or give --db for a table"
        )
    return name if re.fullmatch(FILE_NAME, name) else f"./{name}"


def _run_sql(arguments: argparse.Namespace) -> None:
    with _connect(arguments.db, _only_reads(arguments.statements)) as connection:
        if (relation := connection.sql(arguments.statements)) is not None:
            write_rows(relation, arguments.format)


def _run_function(arguments: argparse.Namespace) -> int:
    function, source, has_changed = arguments.function, arguments.source, False
    source = source if arguments.db or source is None else _file_name(source)
    query = call_sql(
        function, source, {name: getattr(arguments, name) for name in function.options}
    )
    with _connect(arguments.db, not function.writes) as connection:
        if arguments.may_fail:
            rows, has_changed = changes.rows_and_change(connection, function.name, source, query)
        else:
            rows = connection.sql(query)
        if function.name == "sql" and arguments.format == "table":
            print(printable_sql(rows.fetchall()[0][0]))  # Whole, to be pasted or piped.
        else:
            write_rows(
                rows, arguments.format, "query" if "query" in function.columns.names else None
            )
    return changes.EXIT_STATUS if has_changed else 0


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    status = 0
    try:
        status = arguments.run(arguments) or 0
        sys.stdout.flush()
    except BrokenPipeError:  # As after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (RoughError, duckdb.Error, KeyboardInterrupt, RuntimeError) as error:
        message = str(error).partition("\n")[0].removeprefix("Invalid Input Error: ")
        if (
            isinstance(error, KeyboardInterrupt)
            or "KeyboardInterrupt" in message
            or message == "Query interrupted"
        ):
            print("duckrough: interrupted", file=sys.stderr)
            return 128 + signal.SIGINT
        print(f"duckrough: {printable(message)}", file=sys.stderr)
        return 1
    return status
