"""The skills that discovery settled on."""

from __future__ import annotations

import copy
import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, ValuesView
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

from skillwheel._catalog.hooks import Report
from skillwheel._catalog.menu import (
    MENU_BUDGET,
    SHORT_DESCRIPTION_CHARACTERS,
    SHORTLIST_LENGTH,
    build_menu,
    frame,
    menu_line,
)
from skillwheel._catalog.plugins import Hook, InstalledPlugins, Plugins
from skillwheel._catalog.skill import Skill
from skillwheel._errors import Diagnostic, SkillError, SkillNotFoundError
from skillwheel._names import one_line, slugify, suggest
from skillwheel._search.languages import SAMPLED_TEXTS, languages_of

if TYPE_CHECKING:
    from skillwheel._catalog.ranking import SkillIndex

logger = logging.getLogger("skillwheel")

RERANKED_MATCHES = 100
"""How many keyword matches a ranking plugin is shown."""

MAX_FURTHER_DIAGNOSTICS = 10_000
"""Users' own skills can fail without number."""


class SkillRegistry(Mapping[str, Skill]):
    """A read-only mapping of name to skill, safe to share between threads and agents. `discover` makes one."""

    def __init__(
        self,
        skills: dict[str, Skill],
        diagnostics: Iterable[Diagnostic],
        plugins: Plugins,
        identity: str,
        rediscover: Callable[[Skill | None], SkillRegistry],
        left_out: frozenset[str],
    ) -> None:
        self._skills = skills
        self._diagnostics = dict.fromkeys(diagnostics)
        self._identity, self._rediscover, self._left_out = identity, rediscover, left_out
        self._plugins, self._rankers, self._guards = plugins, plugins.hook("rank"), plugins.hook("refuse")
        self._index: SkillIndex | None = None
        self._index_lock = threading.Lock()

    def __getitem__(self, name: str) -> Skill:
        skill: Skill | None = self.get(name)
        if skill is None:
            name = str(name)
            error = SkillNotFoundError(f"There is no skill named {one_line(name, 80)!r}.{suggest(name, self)}")
            # Notes are not part of the message, so the paths in them reach the developer and never a model.
            for fault in self.diagnostics:
                if fault.kind == "skipped" and fault.skill == slugify(name[:1000]):
                    error.add_note(f"skipped: {fault}")
            raise error
        return skill

    def get(self, name: str, default: Any = None) -> Any:
        """Returns the skill of this name, as a slug or as written, or the default."""
        if (skill := self._skills.get(name)) is None and isinstance(name, str):
            skill = self._skills.get(slug := slugify(name[:1000])) or self._qualified.get(slug)
        return skill or default

    @cached_property
    def _qualified(self) -> dict[str, Skill]:
        """The skills that are named `plugin:skill`, by their slugs, which is how options hold names."""
        return {slugify(name): skill for name, skill in self._skills.items() if ":" in name}

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.get(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._skills)

    def values(self) -> ValuesView[Skill]:
        return self._skills.values()

    def __len__(self) -> int:
        return len(self._skills)

    def __repr__(self) -> str:
        return f"SkillRegistry({len(self)} skills, {len(self._diagnostics)} diagnostics)"

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """Every fault found at discovery, and since then in loading a skill or calling a plugin."""
        return list(self._diagnostics)

    @cached_property
    def offered(self) -> list[Skill]:
        """The skills that the model may choose, in the order of their names."""
        return [skill for skill in self._skills.values() if skill.model_invocable]

    def reload(self) -> SkillRegistry:
        """Returns a new registry from the same sources as they are now."""
        return self._rediscover(None)

    def with_skill(self, skill: Skill) -> SkillRegistry:
        """Returns a new registry that also has this skill in code. The sources are not read again."""
        return self._rediscover(skill)

    def with_options(self, options: Mapping[str, Any]) -> SkillRegistry:
        """Returns a new registry with the same skills, and with plugins' options that are only `for_runs`."""
        installed, joined = InstalledPlugins(), copy.copy(self)
        for keyword in options:
            if not (keyword in installed.options and installed.options[keyword].for_runs):
                raise SkillError(f"Give a registry or the arguments to discover one, such as `{keyword}`, not both.")
        joined._plugins = self._plugins.copy()
        for plugin in installed.asked_for(options):
            joined._plugins.add(plugin)
        joined._rediscover = lambda skill: self._rediscover(skill).with_options(options)
        vars(joined).pop("runner", None)
        return joined

    def search(self, query: str, limit: int = 10) -> list[Skill]:
        """Returns the skills that best match a query, best first. Any text is a safe query."""
        return [skill for skill, _ in self._ranked(query, limit, None)]

    def matches(self, query: str, limit: int = 10, among: frozenset[str] | None = None) -> list[tuple[Skill, float]]:
        """Returns the best matches that the model may choose, best first. `among` allows only those names.

        Each has its keyword score, even where a plugin chose the order, since a plugin's scores have no known scale.
        A query in another language than the skills' matches only by terms that are not likely to be chance.
        """
        search = partial(self._ranked_for_model, limit=limit, among=among)
        if not self.is_foreign(query):
            return search(query)
        search = partial(search, limit=max(limit, SHORTLIST_LENGTH))
        return self._text_index().foreign_matches(query, search, self.languages[:1])[:limit]

    def _ranked_for_model(self, query: str, limit: int, among: frozenset[str] | None) -> list[tuple[Skill, float]]:
        # Until a skill that only users may start turns up, there is no need to know which those are.
        if "_offered_names" not in vars(self):
            found = self._ranked(query, limit, among)
            if all(skill.model_invocable for skill, _ in found):
                return found
        return self._ranked(query, limit, self._offered_names if among is None else among & self._offered_names)

    @cached_property
    def languages(self) -> list[str]:
        """The languages that the descriptions are written in, by their English names, as far as those are known."""
        sample = list(self.values())[:: len(self) // SAMPLED_TEXTS + 1]
        return languages_of([skill.description[:SHORT_DESCRIPTION_CHARACTERS] for skill in sample])

    def is_foreign(self, text: str) -> bool:
        """Whether a text seems to be in another language than the skills."""
        return self._text_index().is_foreign(text, is_english="English" in (self.languages or ["English"]))

    @cached_property
    def _offered_names(self) -> frozenset[str]:
        return frozenset(skill.name for skill in self.offered)

    def _ranked(self, query: str, limit: int, among: frozenset[str] | None) -> list[tuple[Skill, float]]:
        if not self._skills or limit < 1:
            return []
        depth = max(limit, RERANKED_MATCHES) if self._rankers else limit
        by_keywords = dict(self._text_index().search(query, depth, among))
        scores = self._reranked(query, dict(by_keywords)) if self._rankers else by_keywords
        names = sorted(scores if among is None else among.intersection(scores), key=lambda name: (-scores[name], name))
        return [(self._skills[name], by_keywords.get(name, 0.0)) for name in names[:limit]]

    def _reranked(self, query: str, scores: dict[str, float]) -> dict[str, float]:
        def checked(ranked: Mapping[str, float]) -> dict[str, float]:
            return {name: float(score) for name, score in ranked.items() if name in self._skills}

        return self._rankers.chain("scores", checked, self.report_plugin, registry=self, query=query, scores=scores)

    def summary(self, name: str) -> str:
        """Returns what a skill says it is for, as the search reads it, for a plugin that ranks."""
        from skillwheel._catalog.ranking import summary

        return summary(self[name])

    def prompt(
        self,
        query: str | None = None,
        *,
        budget: int = MENU_BUDGET,
        pinned: Iterable[str] = (),
        among: frozenset[str] | None = None,
    ) -> str:
        """Returns the menu as text for any framework, with a shortlist for `query` if not every skill is described.

        `among` allows only those names.
        """
        skills, always = list(self.values()), [self[name] for name in pinned]
        if among is not None:
            skills, always = [s for s in skills if s.name in among], [s for s in always if s.name in among]
        menu = build_menu(skills, budget, always)
        shortlist = self.matches(query, SHORTLIST_LENGTH, among) if query and not menu.complete else []
        lines = [menu_line(skill, SHORT_DESCRIPTION_CHARACTERS) for skill, _ in shortlist]
        return f"{menu.text}\n{frame('relevant_skills', lines)}" if lines else menu.text

    def shortlist(self, query: str, limit: int = SHORTLIST_LENGTH) -> list[Skill]:
        """Returns the best matches among the skills that the model may choose."""
        return [skill for skill, _ in self.matches(query, limit)]

    @property
    def search_is_fast(self) -> bool:
        """Whether a search is too quick to be worth a thread: the index is open, and no plugin ranks."""
        return self._index is not None and not self._rankers

    @property
    def guarded(self) -> bool:
        """Whether any plugin may refuse a skill."""
        return bool(self._guards)

    @cached_property
    def runner(self) -> Any:
        """The `Runner` that a plugin gives for script files, or None."""
        return self._plugins.hook("runner").first(self.report_plugin)

    @cached_property
    def own_skill_source(self) -> Any:
        """The `OwnSkillSource` that a plugin gives, or None."""
        return self._plugins.hook("own_skills").first(self.report_plugin)

    def plugin(self, kind: type[Any]) -> Any:
        """Returns the plugin of this class, such as one that an option made, or None."""
        return next((plugin for plugin in self._plugins if isinstance(plugin, kind)), None)

    def observers(self, **options: Any) -> Hook:
        """Returns the plugins that watch usage, with those that `options` add."""
        plugins = self._plugins
        if any(options.values()):
            plugins = plugins.copy()
            for plugin in InstalledPlugins().asked_for(options):
                plugins.add(plugin)
        return plugins.hook("observe")

    def reports(self, command: Literal["doctor", "show"], **arguments: Any) -> list[Report]:
        """Returns what the plugins add to a command's output."""
        return self._plugins.hook(command).collect(Report, self.report_plugin, registry=self, **arguments)

    def knows(self, name: str) -> bool:
        """Whether a skill of this name was found, even if it was then left out."""
        return name in self or slugify(name) in self._left_out

    def refusal(self, skill: Skill) -> str | None:
        """Returns a plugin's reason to refuse a skill, if one has any."""
        return refusal(self._guards, skill)

    def verify(self, skill: Skill) -> None:
        """Asks the plugins again whether to refuse a skill, since its files may have changed after discovery."""
        if reason := self.refusal(skill):
            self.report(Diagnostic(skill.place, reason, skill=skill.name))
            raise SkillError(f"Skill {skill.name!r} is refused: {reason}")

    def report(self, diagnostic: Diagnostic) -> None:
        """Records a fault found after discovery."""
        if len(self._diagnostics) < len(self) + MAX_FURTHER_DIAGNOSTICS:
            self._diagnostics[diagnostic] = None

    def report_plugin(self, plugin: str, error: Exception) -> None:
        """Records a plugin's failure, and logs the first of each kind."""
        diagnostic = Diagnostic(plugin, f"it raised {type(error).__name__}. See the log.", "notice")
        if diagnostic not in self._diagnostics:
            logger.error("%s failed", plugin, exc_info=error)
            self.report(diagnostic)

    def _text_index(self) -> SkillIndex:
        if self._index is None:
            from skillwheel._catalog.ranking import index_skills

            with self._index_lock:
                if self._index is None:
                    self._index = index_skills(self._skills, self._identity)
        return self._index


def refusal(guards: Hook, skill: Skill) -> str | None:
    """Returns the first reason that a plugin gives to refuse a skill. A check that cannot be done refuses."""
    failures = []

    def failed(plugin: str, error: Exception) -> None:
        logger.error("%s failed on skill %r", plugin, skill.name, exc_info=error)
        failures.append(f"{plugin} could not check it ({type(error).__name__}). See the log.")

    reason = guards.first(failed, skill=skill)
    return failures[0] if failures else str(reason) if reason else None
