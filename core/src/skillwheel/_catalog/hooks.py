"""The hooks through which plugins extend the host, and the types that they take and return."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import pluggy

if TYPE_CHECKING:
    import click

    from skillwheel._catalog.skill import Skill
    from skillwheel._catalog.usage import UsageEvent
    from skillwheel._errors import Diagnostic

hookimpl = pluggy.HookimplMarker("skillwheel")
_hookspec = pluggy.HookspecMarker("skillwheel")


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


class Specifications:
    """Every hook. An implementation takes only the arguments that it needs. `registry` is a `SkillRegistry`."""

    @_hookspec
    def skillwheel_options(self) -> Iterable[Option] | None:
        """Returns the options that the plugin adds."""

    @_hookspec
    def skillwheel_sources(self, request: SourceRequest) -> Iterable[Skill | Diagnostic] | None:
        """Returns skills and faults, the preferred skill of a name first."""

    @_hookspec(firstresult=True)
    def skillwheel_refuse(self, skill: Skill) -> str | None:
        """Returns the reason to refuse a skill, if any. Asked at discovery, and before its code or files are used."""

    @_hookspec
    def skillwheel_rank(
        self, registry: Mapping[str, Skill], query: str, scores: Mapping[str, float]
    ) -> Mapping[str, float] | None:
        """Returns new scores by skill name, higher is better, given those of the best matches so far."""

    @_hookspec
    def skillwheel_observe(self, event: UsageEvent) -> None:
        """Is told of each use of a skill. It runs on the event loop, so it must be quick."""

    @_hookspec(firstresult=True)
    def skillwheel_runner(self) -> object:
        """Returns a `skillwheel.running.Runner`, which runs script files. Asked when one is first needed."""

    @_hookspec(firstresult=True)
    def skillwheel_own_skills(self) -> object:
        """Returns the `skillwheel.plugin.OwnSkillSource` for `user_skills=` and `load_skill("./NAME")`."""

    @_hookspec(firstresult=True)
    def skillwheel_store(self, url: str, folders: os.PathLike[str]) -> object:
        """Returns the `skillwheel.plugin.Store` for `store=`, with its working copies under `folders`."""

    @_hookspec
    def skillwheel_commands(self) -> Iterable[click.Command] | None:
        """Returns commands to add to the CLI."""

    @_hookspec
    def skillwheel_doctor(self, registry: Mapping[str, Skill]) -> Iterable[Report] | None:
        """Returns more for `skillwheel doctor` to say, once it has loaded the skills."""

    @_hookspec
    def skillwheel_show(self, registry: Mapping[str, Skill], skill: Skill, may_import: bool) -> Iterable[Report] | None:
        """Returns more for `skillwheel show` to say of a skill. `may_import` allows importing its package."""
