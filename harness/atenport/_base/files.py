"""Where the cache is, and how files are stored so that a kill never leaves half of one."""

import codecs
import fcntl
import json
import os
import re
import secrets
import shutil
import stat
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO, TypeVar

import msgspec
import platformdirs

from atenport._base.errors import SetupError, UsageError
from atenport._base.pruning import cache_bytes, prune

T = TypeVar("T")
PACKAGE = Path(__file__).resolve().parents[1]
INSTALLED = PACKAGE / "_workspace"
BUNDLED = INSTALLED if INSTALLED.is_dir() else PACKAGE.parents[1]
_MOST_STORED_BYTES = 256 << 20
_UNNAMED_RESULT = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}\.json")
_KEPT = ".keep"
_LATEST_RESULTS = 20


def _cache_root() -> Path:
    root = os.environ.get("ATENPORT_CACHE") or platformdirs.user_cache_dir("atenport")
    return Path(root).expanduser().absolute()


def cache_folder(name: str) -> Path:
    """Only its owner can enter it, since builds, logs and results show their sources."""
    folder = _cache_root() / name
    try:
        make_private_folder(folder)
    except OSError as error:
        problem = error.strerror
    else:
        if os.access(folder, os.W_OK):
            return folder
        problem = "it is not writable"
    raise SetupError(
        f"Cannot use the cache {folder}: {problem}. Set ATENPORT_CACHE to another folder."
    )


def make_private_folder(folder: Path) -> None:
    """If it exists already, it is closed to other users."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if (mode := stat.S_IMODE(folder.stat().st_mode)) & 0o077:
        folder.chmod(mode & ~0o077)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Locks the folder itself: files in it get replaced, and a lock file would be litter."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def new_result_file() -> Path:
    """For a result that was given no name. It makes room, by removing the oldest of that kind."""
    folder = cache_folder("runs")
    unnamed = [
        [path]
        for path in folder.iterdir()
        if _UNNAMED_RESULT.fullmatch(path.name) and not path.with_suffix(_KEPT).exists()
    ]
    # The latest are spared, since their runs may still be reading them.
    prune(sorted(unnamed)[:-_LATEST_RESULTS], cache_bytes() // 10)
    return folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}.json"


def _keep_if_cached(path: Path) -> None:
    """A result that the user has passed to a command may be a baseline, so it is never pruned."""
    with suppress(OSError):
        if (path := path.resolve()).parent.samefile(_cache_root() / "runs"):
            path.with_suffix(_KEPT).touch()


def write_atomically(path: Path, data: bytes, private: bool = False) -> None:
    """Only its owner can read a `private` file. Any other keeps the mode of what it replaces."""
    try:
        if stream := _stream_behind(path):  # /dev/stdout may lead to a file that holds more.
            stream.flush()
            stream.buffer.write(data)
            stream.buffer.flush()
            return
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            path.write_bytes(data)
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
        try:
            partial.unlink(missing_ok=True)  # A killed process may have left one.
            partial.touch(0o600 if private or path.exists() else 0o666, exist_ok=False)
            partial.write_bytes(data)
            if path.exists() and not private:
                shutil.copymode(path, partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}") from None


def _stream_behind(path: Path) -> TextIO | None:
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        with suppress(OSError, ValueError):
            if os.path.samestat(path.stat(), os.fstat(stream.fileno())):
                return stream
    return None


def write_new_folders(root: Path, files: Mapping[Path, bytes]) -> None:
    """Writes all of the files or none. Each must be new, as must its root/<side>/<family>."""
    made: list[Path] = []
    try:
        for loose in (root / path for path in files if len(path.parts) == 1):
            root.mkdir(parents=True, exist_ok=True)
            loose.touch(exist_ok=False)
            made.append(loose)
        nested = (path.parent.parts[:2] for path in files if len(path.parts) > 1)
        for folder in dict.fromkeys(root.joinpath(*parts) for parts in nested):
            folder.mkdir(parents=True)
            made.append(folder)
        for path, data in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(data)
        made = []
    except FileExistsError as error:
        raise UsageError(f"{error.filename} exists already, and is never overwritten.") from None
    except OSError as error:
        raise UsageError(f"Cannot write {error.filename or root}: {error.strerror}") from None
    finally:
        for path in reversed(made):
            (shutil.rmtree if path.is_dir() else os.unlink)(path)


def write_json(path: Path, record: msgspec.Struct, private: bool = False) -> None:
    text = msgspec.json.format(msgspec.json.encode(record), indent=1)
    write_atomically(path, text + b"\n", private)


def read_json(path: Path, formats: dict[str, type[T]]) -> T:
    """Reads a file whose `format` field, written as "name/version", is a key of `formats`."""
    text = _stored_text(path)
    _keep_if_cached(path)
    try:
        data = msgspec.json.decode(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is cut short or is not JSON: {error}. {_advice(path)}") from None
    found = str(data.get("format")) if isinstance(data, dict) else ""
    if found not in formats:
        known = " or ".join(formats)
        if any(found.partition("/")[0] == name.partition("/")[0] for name in formats):
            raise UsageError(
                f"{path} has format {found}, and this atenport reads {known}. Upgrade it."
            )
        raise UsageError(f"{path} is not an {known} file. {_advice(path)}")
    try:
        return msgspec.convert(data, formats[found])
    except msgspec.ValidationError as error:
        raise UsageError(f"{path} is damaged: {error}. {_advice(path)}") from None


def _advice(path: Path) -> str:
    """A report's folder or page is easily named in place of its result file."""
    meant = (path if os.path.isdir(path) else path.parent) / "result.json"
    if path.suffix != ".json" and os.path.isfile(meant):
        return f"Did you mean {meant}?"
    return "Check the path, or repeat the command that wrote the file."


def _stored_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            is_too_large = os.fstat(file.fileno()).st_size > _MOST_STORED_BYTES
            data = b"" if is_too_large else file.read(_MOST_STORED_BYTES + 1)  # It may be a pipe.
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. {_advice(path)}") from None
    if is_too_large or len(data) > _MOST_STORED_BYTES:
        raise UsageError(
            f"{path} is larger than {_MOST_STORED_BYTES >> 20} MiB, the most that atenport reads. "
            "Check that it is the file that you meant."
        )
    # JSON starts with ASCII, so its first bytes show a wider encoding even with no mark.
    if not (encoding := json.detect_encoding(data)).startswith("utf-8") and data[:4].strip(b"\0"):
        raise UsageError(f"{path} is encoded as {encoding.upper()}. Save it as UTF-8.")
    try:  # A last character that was cut in two is left for the parser to miss.
        return codecs.getincrementaldecoder("utf-8-sig")().decode(data)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise UsageError(
            f"{path} is not encoded as UTF-8, on line {line}. Save it as UTF-8."
        ) from None


def python_path_for_children() -> str:
    """A child process must find this very package, even if it is not installed."""
    own = None if "site-packages" in PACKAGE.parts else str(PACKAGE.parent)
    return os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), own)))
