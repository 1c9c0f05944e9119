"""Opens the skills that a session uses, explains those that fail, and closes them."""

from __future__ import annotations

import asyncio
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

from pydantic_ai import ModelRetry, RunContext, ToolFailed

from skillwheel._calls.skill_call import SkillCall
from skillwheel._calls.skill_code import OpenSkill
from skillwheel._catalog.skill import Skill
from skillwheel._errors import Diagnostic, MissingSettingsError, SkillError
from skillwheel._format.secret_values import secrets_in, texts_in
from skillwheel._host.host import Host
from skillwheel._loading.failures import CONTROL_FLOW, log_failure
from skillwheel._loading.lifespan import LifespanTask
from skillwheel._names import redact, setting_variable, storable

logger = logging.getLogger("skillwheel")


class LoadFailedError(Exception):
    """A failed load under `strict`. It is no `SkillError`, so that it ends the run."""


class OpenSkills:
    """The imports, lifespans and connections of one session.

    Attributes:
        opened: The skills that are open.
        settings: The settings of each of those.
        secrets: The text in each skill's settings, which no log or message may repeat.
        is_closed: Whether `aclose` was called. No lifespan opens after that.
    """

    def __init__(self, host: Host, new_call: Callable[[RunContext[Any], Skill], SkillCall]) -> None:
        self._host, self._new_call = host, new_call
        self.opened: dict[str, OpenSkill] = {}
        self.settings: dict[str, Mapping[str, Any]] = {}
        self.secrets: defaultdict[str, list[str]] = defaultdict(list)
        self.is_closed = False
        self._lifespans: dict[str, LifespanTask[OpenSkill]] = {}

    async def aclose(self) -> None:
        """Closes every lifespan and connection."""
        self.is_closed = True
        lifespans, self._lifespans, self.opened = list(self._lifespans.values()), {}, {}
        for lifespan in reversed(lifespans):
            lifespan.release()
        for lifespan in lifespans:
            await lifespan.closed()

    def reopen(self) -> None:
        """Lets lifespans open again after `aclose`, for an owner that outlasts its connections."""
        self.is_closed = False

    async def open(self, ctx: RunContext[Any], name: str) -> OpenSkill:
        """Imports a skill and enters its lifespan, once for the session."""
        if name in self.opened:
            return self.opened[name]
        skill, strict = self._host.skill(name), self._host.options["strict"]
        call = self._new_call(ctx, skill)
        with self.loading(skill):
            await call.verify(skill)
            settings = self.settings[name] = await self._host.loader.settings(ctx, skill)
            secrets = self.secrets[name]
            secrets[:] = texts_in(settings)
            behaviour = await self._host.loader.behaviour(skill, settings, call.owner)
            if behaviour.settings:  # These have their types, and include those from the environment.
                self.settings[name] = behaviour.settings
                secrets += texts_in(behaviour.settings)
            if not behaviour.needs_opening:
                return self.opened.setdefault(name, OpenSkill(name, behaviour, behaviour.toolset, ctx.deps, strict))
            if self.is_closed:  # A call can outlive its cancelled run, and nobody would close what it opened.
                raise asyncio.CancelledError
            if name not in self._lifespans:
                enter = partial(OpenSkill.enter, call=call, behaviour=behaviour)
                self._lifespans[name] = LifespanTask(name, enter, secrets)
            try:
                return self.opened.setdefault(name, await self._lifespans[name].opened())
            except Exception:
                self._lifespans.pop(name, None)
                raise

    @contextmanager
    def redacting_failures(self) -> Iterator[None]:
        """Takes the secrets among the open skills' settings, and what JSON cannot hold, out of a failure."""
        try:
            yield
        except (SkillError, ToolFailed, ModelRetry) as failure:
            if (clean := storable(redact(str(failure), secrets_in(list(self.settings.values()))))) == str(failure):
                raise
            raise (ModelRetry if isinstance(failure, ModelRetry) else SkillError)(clean) from None

    @contextmanager
    def loading(self, skill: Skill) -> Iterator[None]:
        """Gives the developer the whole cause of a failed load, and the model only what is safe to show."""
        try:
            yield
        except CONTROL_FLOW:
            raise
        except Exception as error:
            expected, secrets = isinstance(error, SkillError), self.secrets[skill.name]
            prefix = setting_variable(skill.name, "")
            secrets += secrets_in({name: value for name, value in os.environ.items() if name.startswith(prefix)})
            cause = str(error) if expected else f"{type(error).__name__}: {error}. Fix, upgrade or uninstall it."
            cause = redact(cause, secrets)
            # Nothing is wrong with a skill that only waits for its settings.
            kind: Literal["notice", "skipped"] = "notice" if isinstance(error, MissingSettingsError) else "skipped"
            diagnostic = Diagnostic(skill.place, f"skill `{skill.name}` failed to load: {cause}", kind, skill.name)
            self._host.registry.report(diagnostic)
            if self._host.options["strict"]:
                raise LoadFailedError(str(diagnostic)) from error
            if expected:
                logger.error("%s", diagnostic)
            else:
                log_failure(str(diagnostic), error, secrets)
            shown = cause if expected else f"{type(error).__name__}. Go on without it; `skillwheel doctor` says more."
            raise SkillError(f"Skill {skill.name!r} failed to load: {shown}") from error
