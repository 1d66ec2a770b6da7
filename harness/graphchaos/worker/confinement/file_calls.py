"""Names the files that Python's functions are given."""

from __future__ import annotations

import os
import sys
from typing import Any
from urllib.parse import unquote


def resolve(given: Any, folder: int | None = None, *, follow: bool = True) -> str:
    """The absolute path, with no links in it, of a path or a descriptor."""
    if isinstance(given, int):
        return _path_of(given)
    path = os.path.join(_path_of(folder) if folder and folder > 0 else "", os.fsdecode(given))
    parent, name = os.path.split(path)
    if follow or name in ("", ".", ".."):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(parent), name)


def name_of(given: Any, folder: int | None = None, *, follow: bool = True) -> str | None:
    """None for what is no path. The function that it was meant for will say so."""
    try:
        return resolve(given, folder, follow=follow) if given != "" else None
    except (OSError, TypeError, ValueError):
        return None


def _path_of(descriptor: int) -> str:
    if sys.platform == "darwin":
        import fcntl

        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    return os.readlink(f"/proc/self/fd/{descriptor}")


def database_file(database: Any, *, to_write: bool = False) -> str | None:
    """The file that `sqlite3.connect` opens, given this name or URI."""
    text = os.fsdecode(database) if isinstance(database, str | bytes | os.PathLike) else ""
    is_uri = text.startswith("file:")
    path, _, query = text.removeprefix("file:").partition("?") if is_uri else (text, "", "")
    path = unquote(path.removeprefix("//localhost")) if is_uri else path
    modes = {"mode=memory", *(["mode=ro"] if to_write else [])}
    return None if path == ":memory:" or modes.intersection(query.split("&")) else name_of(path)
