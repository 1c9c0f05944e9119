"""What the core asks of the plugin that keeps conversations' files for every replica."""

from functools import cache
from pathlib import Path
from typing import Protocol

from skillwheel._catalog.plugins import InstalledPlugins
from skillwheel._errors import SkillError
from skillwheel._what_to_install import what_to_install

STORE_VARIABLE = "SKILLWHEEL_STORE"


class WorkingCopy(Protocol):
    """One call's use of a conversation's folders `files/KEY` and `records/KEY` on this machine."""

    def save(self, yielding: str | None = None) -> bool:
        """Stores what has changed in them, and raises `SkillError` if another replica changed the same.

        If that is the path `yielding`, such as `files/a.txt`, it takes the other's version and returns False instead.
        """


class Store(Protocol):
    """What all replicas share. Every method blocks, and raises `SkillError` if the store cannot be reached."""

    def get(self, name: str) -> tuple[bytes, str] | None:
        """Returns what is kept under a name, and its version."""

    def put(self, name: str, data: bytes, version: str | None) -> bool:
        """Writes only if the name still has this version, or with None if it has nothing. Returns whether it did."""

    def delete(self, name: str) -> None:
        """Deletes what is kept under a name, if anything is."""

    def working_copy(self, key: str, keep_seconds: float | None) -> WorkingCopy:
        """Brings a conversation's folders on this machine up to date, and counts it as used."""

    def read_alone(self, key: str, path: str, limit: int, keep_seconds: float | None) -> bytes | None:
        """Returns a conversation's file without fetching its others, or None if the working copy must answer."""

    def unused(self, seconds: float) -> list[str]:
        """Returns the keys of the conversations that were not used for so long."""

    def delete_conversation(self, key: str) -> None:
        """Deletes a conversation's files, and its long results, whose names start with `outputs/KEY/`."""


@cache
def open_store(url: str, root: Path) -> Store:
    """Returns the store at a URL, with its working copies under `root`. It makes no request."""

    def failed(plugin: str, error: Exception) -> None:
        raise error

    installed = InstalledPlugins()
    store: Store | None = installed.plugins.hook("store").first(failed, url=url, folders=root)
    if store is None:
        raise SkillError("\n".join(map(str, (what_to_install("store="), *installed.faults))))
    return store
