"""The list of skills that the model sees, kept within a budget."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from skillwheel._catalog.skill import Skill
from skillwheel._names import one_line

MENU_BUDGET = 16_000

MAX_NAMES_LISTED = 1_500
"""More bare names than this help no model, however short they are."""

NAMES_SHARE = 0.25
"""The part of the budget that bare names may take. The rest is for the shortlists that such a menu needs."""

SHORTLIST_LENGTH = 10
SHORT_DESCRIPTION_CHARACTERS = 400

LONG_DESCRIPTION_CHARACTERS = 2_048
"""Twice what the specification allows. Uncut, one description could push every other out of the menu."""

_FRAME_CHARACTERS = 200


class Menu(NamedTuple):
    """The menu's text, the skills in it, and the characters that each takes.

    Attributes:
        complete: Whether every skill is described. If not, each user turn needs a shortlist.
    """

    text: str
    skills: Sequence[Skill]
    characters: Sequence[int]
    complete: bool


def menu_line(skill: Skill, limit: int = LONG_DESCRIPTION_CHARACTERS, *, marked: bool = False) -> str:
    """Returns a skill as one line of a list, which nothing in its description can end or close."""
    summary = f"{skill.description} {skill.when_to_use}" if skill.when_to_use else skill.description
    return f"- {skill.name}{' (sub-agent)' if marked else ''}: {_escaped(summary, limit)}"


@lru_cache(maxsize=1024)  # Each selection of skills has a menu of its own, made from the same lines.
def _escaped(summary: str, limit: int) -> str:
    return one_line(summary.replace("<", "&lt;"), limit)


def frame(tag: str, lines: Iterable[str]) -> str:
    """Returns lines between tags."""
    return "\n".join((f"<{tag}>", *lines, f"</{tag}>"))


def build_menu(
    skills: Collection[Skill], budget: int = MENU_BUDGET, pinned: Sequence[Skill] = (), marked: Iterable[str] = ()
) -> Menu:
    """Describes every skill that the model may choose if that fits, else names them, else counts them.

    Pinned skills are always described.
    """

    def others() -> Iterator[Skill]:
        return (skill for skill in skills if skill.model_invocable and skill not in pinned)

    marked = frozenset(marked)
    lines = [menu_line(skill, marked=skill.name in marked) for skill in pinned]
    sizes = [len(line) + 1 for line in lines]
    room = budget - _FRAME_CHARACTERS - sum(sizes)
    described = _fitting((menu_line(skill, marked=skill.name in marked) for skill in others()), room, separator=1)
    if described is not None:
        text = frame("available_skills", [*lines, *described]) if lines or described else ""
        return Menu(text, (*pinned, *others()), sizes + [len(line) + 1 for line in described], complete=True)
    room = int((budget - _FRAME_CHARACTERS) * NAMES_SHARE)
    names = _fitting((skill.name for skill in islice(others(), MAX_NAMES_LISTED + 1)), room, separator=2)
    if names is not None and len(names) <= MAX_NAMES_LISTED:
        lines.append(f"By name only: {', '.join(names)}")
        sizes += [len(name) + 2 for name in names]
        return Menu(frame("available_skills", lines), (*pinned, *others()), sizes, complete=False)
    # Among thousands, it is not worth a look at each to leave the few that only users may start out of the count.
    count = len(list(others())) if len(skills) <= MAX_NAMES_LISTED else len(skills) - len(pinned)
    lines.append(f"{count:,} {'more ' if pinned else ''}skills are available, too many to list.")
    return Menu(frame("available_skills", lines), pinned, sizes, complete=False)


def _fitting(items: Iterable[str], room: int, *, separator: int) -> list[str] | None:
    """Returns the items if they all fit. It stops at the first that does not, so the cost follows the budget."""
    kept = []
    for item in items:
        room -= len(item) + separator
        if room < 0:
            return None
        kept.append(item)
    return kept
