"""The types that the plugins' hooks take and return."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from skillwheel._catalog.skill import Skill


class SourceRequest(NamedTuple):
    """What `discover` was asked to look in."""

    directories: Sequence[str | os.PathLike[str]]
    skills: Sequence[Skill]
    entry_points: bool


class Option(NamedTuple):
    """A keyword that a plugin adds to `discover` and the toolset, with a flag for the commands that read skills.

    Attributes:
        keyword: The argument's name.
        make_plugins: Takes any value but None and False, and returns the objects with hooks that put it into effect.
        flag: Its name on the command line, such as `--locked`, if it has one.
        help: What `--help` says of the flag.
        metavar: What `--help` calls the flag's value. Without one, the flag takes no value and gives True.
        multiple: Whether the flag may be repeated, and so gives a tuple.
        types: The types that the value may have. Any other is an error.
        for_runs: Whether it has no bearing on discovery or search, and so may be given beside a registry.
    """

    keyword: str
    make_plugins: Callable[[Any], Iterable[object]]
    flag: str | None = None
    help: str = ""
    metavar: str | None = None
    multiple: bool = False
    types: tuple[type, ...] = (object,)
    for_runs: bool = False


class Report(NamedTuple):
    """What a plugin adds to the output of `doctor` or `show`: `text`, or with `--json`, `data` under `key`."""

    key: str
    data: Any
    text: str
