"""The real shell and the real Node client, each as a process that is asked one thing at a time.

DUCKROUGH_CLIENTS names the folder that .ci/check-extension has prepared.
"""

import json
import os
import subprocess
from importlib.resources import files
from pathlib import Path

import duckdb

from duckrough.sql.names import literal

FOLDER = Path(os.environ["DUCKROUGH_CLIENTS"])
SHELL = str(files("duckdb_cli") / "duckdb")


def extension(client):
    return FOLDER / client / "duckrough.duckdb_extension"


def load(client):
    return f"LOAD {literal(str(extension(client)))};"


def as_text(query):
    """Each row as one line, which every client prints alike."""
    return f"SELECT to_json(each_row)::VARCHAR FROM ({query}) AS each_row"


def in_python(connection, query):
    try:
        return [text for (text,) in connection.execute(as_text(query)).fetchall()]
    except duckdb.Error as error:
        return [str(error)]


class Client:
    """`run` gives the first column of the rows, or the error."""

    def start(self, command, **settings):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(command, text=True, bufsize=1, **pipes, **settings)

    def rows(self, query, **request):
        return self.run(as_text(query), **request)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            self.process.kill()
        rest, _ = self.process.communicate()
        # The shell's status is 1 if any statement failed. A crash is negative.
        assert failure or (self.process.returncode in (0, 1) and "Traceback" not in rest)


class Shell(Client):
    def __init__(self, path=":memory:", read_only=False, loads=True, **settings):
        flags = ["-unsigned", "-init", os.devnull, "-list", "-noheader"]
        self.start([SHELL, *flags, *["-readonly"] * read_only, str(path)], **settings)
        self.run("SET enable_progress_bar = false")
        assert not loads or self.run(load("shell")) == []

    def run(self, sql):
        self.process.stdin.write(f"{sql};\nSELECT 'that is all';\n")
        lines = []
        while (line := self.process.stdout.readline()) != "that is all\n":
            assert line, f"the shell has ended: {lines}"
            lines.append(line.removesuffix("\n"))
        return lines

    def close(self):
        assert self.run(".open\nSELECT 1") == ["1"]


class Node(Client):
    def __init__(self, path=":memory:", read_only=False):
        environment = os.environ | {"NODE_PATH": str(FOLDER / "node_modules")}
        self.start(["node", str(Path(__file__).with_name("client.mjs"))], env=environment)
        self.open(path, read_only)

    def open(self, path, read_only=False):
        assert self.ask(open=str(path), mode="READ_ONLY" if read_only else "READ_WRITE") == []
        assert self.run(load("node")) == []

    def ask(self, **request):
        print(json.dumps(request), file=self.process.stdin)
        return json.loads(self.process.stdout.readline())

    def run(self, sql, **request):
        return self.ask(sql=sql, **request)

    def close(self):
        assert self.ask(close=True) == []
