"""Compiles the stub for this Python environment and one version of DuckDB."""

import os
import re
import shlex
import shutil
import site
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

import duckdb

from duckrough.errors import RoughError, shown
from duckrough.sql.inputs import IS_DUCKDB_1

FILE_NAME = "duckrough.duckdb_extension"

_HEADERS = ("duckdb_extension_v2.h", "duckdb_v2.h")
_HEADERS_REMEDY = "give --headers the folder src/include of that version's source"
_BUILD_AGAIN = "run `duckrough extension` again where duckrough is installed"
_TAKEN = (
    "this process runs a Python already; from Python call duckrough.register(connection) instead "
    "of LOAD, and elsewhere load only one build of duckrough"
)
# It is built in, so that it can still report when duckrough is no longer where it was.
_ENTRY = """
def enter(load, error_slot, fail, add_udf, add_macro):
    import ctypes, os, sys
    if {root!a} not in sys.path:
        sys.path.insert(0, {root!a})
    try:
        from importlib.metadata import version
        if version("duckrough") != {version!a}:
            raise ImportError("its duckrough is no longer " + {version!a})
        # Python's DuckDB must call its own code, and not that of a client that links libduckdb.
        flags = sys.getdlopenflags()
        sys.setdlopenflags(flags | getattr(os, "RTLD_DEEPBIND", 0))
        import duckdb
        sys.setdlopenflags(flags)
        from duckrough.extension.loading import declare_functions
        declare_functions(load, fail, add_udf, add_macro)
    except Exception as error:
        message = {gone!a} + " (" + str(error).partition("\\n")[0] + ")"
        fail = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p)(fail)
        fail(error_slot, message.encode(errors="replace"))
"""


def build(folder: Path, duckdb_version: str, headers: Path | None = None) -> Path:
    """Gives the file's absolute path. Without `headers`, pip fetches DuckDB's."""
    refuse_duckdb_1()
    duckdb_version = duckdb_version.removeprefix("v")
    if not re.fullmatch(r"2\.\d+\.\d+", duckdb_version):
        raise RoughError(
            f"{shown(duckdb_version)} is no release of DuckDB 2; give --duckdb-version what "
            "SELECT version() says in your client, as in 2.0.1"
        )
    compiler, environment = _compiler(), _environment_header()
    if headers is not None and not all((headers / name).is_file() for name in _HEADERS):
        raise RoughError(f"{shown(str(headers))} lacks DuckDB's {_HEADERS[0]}; {_HEADERS_REMEDY}")
    target = folder.absolute() / FILE_NAME
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # The new file takes the old one's place by a rename, since a client may have that mapped.
        with tempfile.TemporaryDirectory(dir=folder) as name:
            work = Path(name)
            (work / "environment.h").write_text(environment, encoding="ascii")
            _compile(compiler, [work, headers or _fetch_headers(duckdb_version, work)], work)
            with (work / FILE_NAME).open("ab") as library:
                library.write(_footer(duckdb_version))
            (work / FILE_NAME).replace(target)
    except OSError as error:
        raise RoughError(
            f"cannot write to {shown(str(folder))} ({error.strerror}); give another --output"
        ) from None
    return target


def refuse_duckdb_1() -> None:
    """Python's own DuckDB hashes a tracked table's rows for the client, and must do so alike."""
    if IS_DUCKDB_1:
        raise RoughError(
            f"the extension needs DuckDB 2, and this Python has {duckdb.__version__}; build it in "
            "an environment of its own that has DuckDB 2, or call the functions from Python"
        )


def _compiler() -> list[str]:
    command = shlex.split(os.environ.get("CC", "")) or ["cc"]
    if not shutil.which(command[0]):
        raise RoughError(
            f"there is no C compiler {shown(command[0])}; install gcc or clang, or name one in CC"
        )
    return command


def _libpython() -> Path:
    """Python's settings name only what it links itself, which in conda is a static library."""
    folder, release = map(sysconfig.get_config_var, ("LIBDIR", "LDVERSION"))
    named = (Path(folder, f"libpython{release}{end}") for end in (".so.1.0", ".so", ".dylib"))
    library = next(filter(Path.is_file, named), None)
    if library is None:
        raise RoughError(
            "this Python has no shared libpython; install it (python3-dev on Debian, libpython in "
            "conda), or use a Python that was built with --enable-shared"
        )
    if not Path(sysconfig.get_path("include"), "Python.h").is_file():
        raise RoughError("this Python has no Python.h; install its headers (python3-dev on Debian)")
    return library


def _environment_header() -> str:
    gone = f"the Python environment {sys.prefix!r} has moved or changed; {_BUILD_AGAIN}"
    root = str(Path(__file__).parents[2])
    texts = {
        "EXECUTABLE": sys.executable,
        "LIBPYTHON": str(_libpython()),
        "ENTRY": _ENTRY.format(root=root, version=version("duckrough"), gone=gone),
        "GONE": gone,
        "TAKEN": _TAKEN,
    }
    values = {name: _c_string(text) for name, text in texts.items()}
    values["USER_SITE"] = "1" if site.ENABLE_USER_SITE else "0"
    return "".join(f"#define {name} {value}\n" for name, value in values.items())


def _c_string(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'


def _fetch_headers(duckdb_version: str, work: Path) -> Path:
    """No wheel has them, so they come from the source package."""
    download = ["download", "--no-deps", "--no-binary=duckdb", f"--dest={work}"]
    if problem := _failure([*_pip(work), *download, f"duckdb=={duckdb_version}"]):
        raise RoughError(
            f"pip could not fetch the source of DuckDB {duckdb_version} ({problem}); check "
            f"--duckdb-version, or {_HEADERS_REMEDY}"
        )
    with tarfile.open(next(work.glob("duckdb-*.tar.gz"))) as archive:
        for member in archive:
            name = PurePosixPath(member.name).name
            if name in _HEADERS and (header := archive.extractfile(member)):
                (work / name).write_bytes(header.read())
    return work


def _pip(work: Path) -> list[str]:
    """An environment that uv made has none, and stays as it is."""
    if find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    if uv := shutil.which(os.environ.get("UV", "uv")):
        return [uv, "tool", "run", "--python", sys.executable, "pip"]
    if problem := _failure([sys.executable, "-m", "venv", str(work / "venv")]):
        raise RoughError(
            f"there is no pip to fetch DuckDB's headers ({problem}); {_HEADERS_REMEDY}"
        )
    return [str(work / "venv" / "bin" / "python"), "-m", "pip"]


def _compile(compiler: list[str], includes: list[Path], work: Path) -> None:
    folders = [f"-I{folder}" for folder in (*includes, sysconfig.get_path("include"))]
    stub = str(Path(__file__).with_name("stub.c"))
    flags = ["-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread", *folders]
    # An older compiler would only warn of a function that these headers lack or declare otherwise.
    flags += ["-Werror=implicit-function-declaration", "-Werror=incompatible-pointer-types"]
    if problem := _failure([*compiler, *flags, stub, "-ldl", "-o", str(work / FILE_NAME)]):
        raise RoughError(
            f"the extension did not compile ({problem}); it needs the C library's headers "
            "(libc6-dev on Debian), and a DuckDB whose C API is that of 2.0"
        )


def _failure(command: Sequence[str]) -> str | None:
    """Runs it. If that fails, gives the line of its output that tells why."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if not done.returncode:
        return None
    lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
    line = next((line for line in lines if "error" in line.lower()), lines[-1])
    return line.partition(" (from versions")[0]


def _footer(duckdb_version: str) -> bytes:
    """What DuckDB checks before it loads a file: eight fields, last first, and no signature."""
    with duckdb.connect() as connection:
        ((platform,),) = connection.execute("PRAGMA platform").fetchall()
    fields = ["4", platform, f"v{duckdb_version}", version("duckrough"), "C_STRUCT_UNSTABLE"]
    padded = b"".join(field.encode().ljust(32, b"\0") for field in reversed(fields))
    return padded.rjust(8 * 32, b"\0") + bytes(256)
