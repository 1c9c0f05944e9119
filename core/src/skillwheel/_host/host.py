"""A registry with the host's choices applied. It holds no run's state, so every run shares it."""

from __future__ import annotations

import copy
import dataclasses
import inspect
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from functools import cached_property, lru_cache
from typing import Any, Literal
from weakref import WeakKeyDictionary

from opentelemetry import trace
from pydantic_ai import RunContext

from skillwheel import _lazy
from skillwheel._catalog.menu import Menu, build_menu, menu_line
from skillwheel._catalog.registry import SkillRegistry
from skillwheel._catalog.skill import Skill, Subagent
from skillwheel._errors import SkillError, SkillNotFoundError
from skillwheel._loading.loader import Loader
from skillwheel._names import one_line, slugify, suggest
from skillwheel._options import RunOptions
from skillwheel._what_to_install import what_to_install

EVERY_SUBAGENT = "*"
MAX_KEPT_SELECTIONS = 64

_WRONG_SELECTION = "`select` must return skills' names, or None for all."


class _Among(Collection[Skill]):
    """Some of a registry's skills, in order. A menu needs only the number and the first few of a large selection."""

    def __init__(self, registry: SkillRegistry, names: frozenset[str]) -> None:
        self.registry, self.names = registry, names

    def __len__(self) -> int:
        return len(self.names)

    def __contains__(self, skill: object) -> bool:
        return isinstance(skill, Skill) and skill.name in self.names

    def __iter__(self) -> Iterator[Skill]:
        if len(self.names) * 30 < len(self.registry):
            return map(self.registry.__getitem__, sorted(self.names))
        return (skill for skill in self.registry.values() if skill.name in self.names)


class Host:
    """Answers which skills a run has, how each runs, and what the menu says.

    `registry` has every skill, selected or not, and none of the user's `own`. So a run looks skills up through `get`
    and `skill` alone.
    """

    def __init__(self, registry: SkillRegistry, options: RunOptions, previous: Host | None = None) -> None:
        self.registry, self.options = registry, options
        self.selected: frozenset[str] | None = None
        self.skills: Collection[Skill] = registry.values()
        self.own: Mapping[str, Skill] = {}
        self._with_selection = lru_cache(MAX_KEPT_SELECTIONS)(self._narrowed)
        self._checks_names = previous is None  # A skill that goes away during a reload must not stop the others.
        config, subagents, preload = options["config"], options["subagents"], options["preload"]
        self._chosen("config", () if callable(config) else config)
        self._by_full_names("allow", options["allow"])
        self.loader: Loader = previous.loader if previous else Loader(config)
        choices = subagents if isinstance(subagents, Mapping) else dict.fromkeys(subagents, True)
        self._subagents = {
            slugify(name) or name: Subagent(**choice) if isinstance(choice, Mapping) else choice
            for name, choice in choices.items()
        }
        self._by_full_names("subagents", self._subagents)
        if options["user_skills"]:
            self.own_source  # noqa: B018 (a missing plugin is an error at once)
        self.small_skills: set[str] = set()
        self.file_tools: WeakKeyDictionary[Skill, Collection[str]] = WeakKeyDictionary()
        self._observers = registry.observers(usage_log=options["usage_log"])
        self.pinned = self._chosen("pin", options["pin"])
        self.delegated = frozenset(skill.name for skill in registry.values() if self._is_delegated(skill))
        if isinstance(preload, bool):
            self.preloaded = [s for s in registry.offered if s.name not in self.delegated] if preload else []
        else:
            self.preloaded = self._chosen("preload", preload)
        for skill in self.preloaded:
            if skill.name in self.delegated:
                raise SkillError(f"Skill {skill.name!r} runs as a sub-agent, so it cannot be preloaded.")

    def _chosen(self, option: str, names: Iterable[str]) -> list[Skill]:
        for name in names:
            if self._checks_names and not self.registry.knows(name):
                near = suggest(name, self.registry)
                raise SkillNotFoundError(f"`{option}` names {name!r}, and no such skill was found.{near}")
        return [self.registry[name] for name in names if name in self.registry]

    def _by_full_names(self, option: str, by_slug: Any) -> None:
        """Checks an option's keys, and adds `plugin:skill` beside the slug that stands for it."""
        for skill in self._chosen(option, by_slug.keys() - {EVERY_SUBAGENT}):
            by_slug[skill.name] = by_slug[slugify(skill.name)]

    def _is_delegated(self, skill: Skill) -> bool:
        if skill.name in self._subagents:
            return self._subagents[skill.name] is not False
        return self._subagents.get(EVERY_SUBAGENT) is not False and (skill.forked or self.options["mode"] == "subagent")

    async def for_run(self, ctx: RunContext[Any]) -> Host:
        """Returns a copy for one run, with the skills that `select` gives that run."""
        shared = await self._selected_for(ctx)
        shared.menu, shared.companions  # noqa: B018 (worked out before the copy, so that every run has them)
        return copy.copy(shared)

    @property
    def disk(self) -> _lazy.disk.Disk:
        """Where the conversations' folders and long results are kept."""
        options = self.options
        keep_seconds = options["keep_days"] and options["keep_days"] * 24 * 3600
        return _lazy.disk.Disk.at(options["folders"] or None, options["store"], keep_seconds, options["folder_limit"])

    @property
    def own_source(self) -> Any:
        """What finds a user's own skills."""
        if (source := self.registry.own_skill_source) is None:
            raise SkillError(what_to_install("user_skills=" if self.options["user_skills"] else "./NAME"))
        return source

    def take_own(self, skills: Iterable[Skill]) -> None:
        """Gives a run's copy its user's own skills. Of two with one name, the later counts."""
        self.own = {skill.name: skill for skill in skills}
        if self.all_delegated:
            self.delegated = self.delegated.union(self.own)

    async def _selected_for(self, ctx: RunContext[Any]) -> Host:
        if self.options["select"] is None:
            return self
        names = self.options["select"](ctx)
        names = await names if inspect.isawaitable(names) else names
        if names is None:
            return self
        if not isinstance(names, Iterable):
            raise SkillError(_WRONG_SELECTION)
        # A tuple is several times quicker than a set to make and to compare, and most selections have been seen.
        return self._with_selection(
            frozenset(names) if isinstance(names, Set) else (names,) if isinstance(names, str) else tuple(names)
        )

    def _narrowed(self, names: Iterable[str]) -> Host:
        host, selected = copy.copy(self), frozenset(names)
        for derived in ("menu", "all_delegated"):
            vars(host).pop(derived, None)
        if unknown := selected - self._names:
            if not all(isinstance(name, str) for name in unknown):
                raise SkillError(_WRONG_SELECTION)
            selected = (selected - unknown) | {s.name for name in unknown if (s := self.registry.get(name))}
        host.selected, host.delegated = selected, self.delegated & selected
        host.pinned = [skill for skill in self.pinned if skill.name in selected]
        host.preloaded = [skill for skill in self.preloaded if skill.name in selected]
        host.skills = _Among(self.registry, selected)
        host.companions = [name for name in self.companions if name in selected]
        return host

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self.registry)

    def __len__(self) -> int:
        return len(self.skills)

    def get(self, name: str) -> Skill | None:
        """Returns the skill of this name if the run has it. A plugin's skills name one another as `plugin:skill`."""
        skill: Skill | None = self.registry.get(name) or self.registry.get(name.rpartition(":")[2])
        if skill is None and self.own:
            return self.own.get(slugify(name[:1000]))
        return skill if skill and (self.selected is None or skill.name in self.selected) else None

    def skill(self, name: str) -> Skill:
        """Returns the skill that the application named."""
        if skill := self.get(name):
            return skill
        near = suggest(name, self.registry if self.selected is None else self.selected)
        raise SkillNotFoundError(f"There is no skill named {one_line(name, 80)!r}.{near}")

    def skill_for_model(self, name: str, granted: Iterable[str] = ()) -> Skill:
        """Returns the skill that a model named. One that only users may invoke is not there until it is `granted`."""
        skill = self.get(name)
        if skill is not None and (skill.model_invocable or skill.name in granted):
            return skill
        near = suggest(name, [skill.name for skill in (*self.skills, *self.own.values()) if skill.model_invocable])
        raise SkillNotFoundError(
            f"There is no skill named {one_line(name, 80)!r}.{near} list_skills searches them all."
        )

    def offered(self) -> Iterator[Skill]:
        """Yields the skills that the model may choose, in the order of their names."""
        return (skill for skill in self.skills if skill.model_invocable)

    @cached_property
    def companions(self) -> list[str]:
        """The skills that ask to be loaded with any skill that has no typed tools."""
        asking = (skill for skill in self.skills if skill.companion and skill.model_invocable)
        return [skill.name for skill in asking if skill.origin.trusted and (skill.origin.has_code or skill.tools)]

    @cached_property
    def all_delegated(self) -> bool:
        """Whether every skill runs as a sub-agent."""
        return 0 < len(self.delegated) == len(self)

    @cached_property
    def menu(self) -> Menu:
        """The menu, with sub-agent skills marked when not all are."""
        pinned = [skill for skill in self.pinned if skill.model_invocable]
        marked = () if self.all_delegated else self.delegated
        return build_menu(self.skills, self.options["menu_budget"], pinned, marked)

    def line(self, skill: Skill, limit: int) -> str:
        """Returns a skill as a line of a shortlist or a search result."""
        return menu_line(skill, limit, marked=skill.name in self.delegated and not self.all_delegated)

    def subagent(self, name: str, own: Subagent | None) -> Subagent:
        """Returns a sub-agent's settings: the host's for this skill, else the skill's own, else the host's for all."""
        settings: dict[str, Any] = {}
        for layer in (self._subagents.get(EVERY_SUBAGENT), own, self._subagents.get(name)):
            if isinstance(layer, Subagent):
                values = {field.name: getattr(layer, field.name) for field in dataclasses.fields(layer)}
                settings |= {key: value for key, value in values.items() if value is not None}
        return Subagent(**settings)

    def report_usage(
        self,
        stage: Literal["offered", "delivered", "activated"],
        skills: Sequence[Skill],
        sizes: Sequence[int],
        via: str,
    ) -> None:
        """Tells OpenTelemetry and the plugins of one event."""
        span = trace.get_current_span()
        if skills and (self._observers or span.is_recording()):
            event = _lazy.usage.UsageEvent(stage, skills, sizes, via)
            if span.is_recording():
                span.add_event(f"skillwheel.{stage}", _lazy.usage.span_attributes(event))
            self._observers.notify(self.registry.report_plugin, event=event)
