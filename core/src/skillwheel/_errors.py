"""What can go wrong, grouped by what a caller does about it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from skillwheel._names import setting_variable


class SkillError(Exception):
    """An expected failure whose message is safe to show to a model or a user.

    Raised in a tool it becomes a tool failure; raised in a factory or a lifespan, a failed load.
    """


class SkillNotFoundError(SkillError, KeyError):
    """No skill, tool or file has the name that was asked for."""

    __str__ = SkillError.__str__  # KeyError would print the message in quotes.


class MissingSettingsError(SkillError):
    """A skill cannot load without some settings. A factory raises it when what it requires depends on the rest.

    Args:
        skill: The skill's name.
        settings: The names of those that are missing.
        instead: For any of them, another setting that would do.
    """

    def __init__(self, skill: str, settings: Iterable[str], instead: Mapping[str, str] | None = None) -> None:
        self._skill, self._settings, self._instead = skill, tuple(settings), instead or {}
        super().__init__(self.message(names_variables=True))

    def message(self, *, names_variables: bool) -> str:
        """Returns what is missing and how to give it. Where variables are not read, naming one would be no fix."""
        problems = (
            f"the setting `{name}` is missing: give it in `config`"
            + (f" or set {setting_variable(self._skill, name)}" if names_variables else "")
            + (f", or give `{self._instead[name]}`" if name in self._instead else "")
            for name in self._settings
        )
        return f"{'; '.join(problems)}."


class SkillWarning(UserWarning):
    """A skill was skipped or shadowed. The fault is the skill's; the message says where it is and how to fix it."""


@dataclass(frozen=True)
class Diagnostic:
    """One fault found while reading skills.

    Attributes:
        place: The file, folder, distribution or plugin at fault.
        message: The cause and the fix.
        kind: `skipped` and `shadowed` cost a skill; with a `notice` it works, or will once it has its settings.
        skill: The skill's name, when known.
        line: The line in `place`, when known.
    """

    place: str
    message: str
    kind: Literal["skipped", "shadowed", "notice"] = "skipped"
    skill: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.place}{f':{self.line}' if self.line else ''}: {self.message}"
