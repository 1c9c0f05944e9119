"""The hooks through which plugins extend the host. Where there is no plugin, nothing imports this or pluggy."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import pluggy

from skillwheel._catalog.hooks import Option, Report, SourceRequest
from skillwheel._catalog.skill import Skill
from skillwheel._errors import Diagnostic

if TYPE_CHECKING:
    import click

    from skillwheel._catalog.usage import UsageEvent

hookimpl = pluggy.HookimplMarker("skillwheel")
_hookspec = pluggy.HookspecMarker("skillwheel")


def new_manager(plugins: Iterable[tuple[str, object]] = ()) -> pluggy.PluginManager:
    """Returns a manager of these plugins, which are known to be sound."""
    manager = pluggy.PluginManager("skillwheel")
    manager.add_hookspecs(Specifications)
    for name, plugin in plugins:
        manager.register(plugin, name)
    return manager


def register(manager: pluggy.PluginManager, plugin: object, name: str | None) -> None:
    """Adds a plugin, and raises if it has a misspelt hook or argument."""
    manager.register(plugin, name)
    manager.check_pending()
    if any(one.hookwrapper for hook in vars(manager.hook).values() for one in hook.get_hookimpls()):
        raise pluggy.PluginValidationError(plugin, "Write `wrapper=True` in place of `hookwrapper=True`.")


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
