"""Where a store is: in a folder, in a database or behind a server."""

import os
import re

from . import _native
from .errors import BadSettings

Path = str | os.PathLike[str]


def is_database(location: Path) -> bool:
    # A folder's name need not be Unicode.
    return _native.is_database(os.fsencode(location).decode(errors="replace"))


def is_server(location: object) -> bool:
    if not isinstance(location, str) or is_database(location):
        return False
    return re.match(r"[A-Za-z][\w+.-]*://", location) is not None


def resolved(path: Path) -> str:
    """The absolute path without links, which stays valid if the working directory changes."""
    text = os.fspath(path)
    if text in ("", ":memory:") or "\0" in text:
        raise BadSettings(f"{text!r} is not a path; a store and its files are always on disk")
    return os.path.realpath(os.path.expanduser(text))


def located(location: Path) -> str:
    """A store's URL as it was given, or else the resolved path of its folder."""
    is_url = is_server(location) or is_database(location)
    return os.fspath(location) if is_url else resolved(location)


def shown(location: str) -> str:
    """The location for a message, without the password of a database."""
    return _native.without_password(location) if is_database(location) else location
