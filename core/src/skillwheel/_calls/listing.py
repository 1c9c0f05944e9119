"""Finds skills for the model: the shortlist for a message, and the results of `list_skills`.

A durable engine stores `Shown` and `Offer`, so their fields are a stored format.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import anyio.to_thread

from skillwheel._calls.builtin_tools import language_advice
from skillwheel._catalog.menu import SHORT_DESCRIPTION_CHARACTERS, SHORTLIST_LENGTH
from skillwheel._catalog.skill import Skill
from skillwheel._errors import SkillError
from skillwheel._format.document import MAX_DESCRIPTION_LENGTH
from skillwheel._host.host import Host

SKILLS_PER_PAGE = 20

MAX_DESCRIBED = 4
DESCRIPTION_CHARACTERS = 260
STRONG_SCORE = 3.0
"""Scores here count words that only one skill has. A match below this is likely chance, and is given by name alone."""

PROMPT_SHARE = 0.68
"""The part of `menu_budget` that the menu and shortlists fill, with their frames, before old shortlists give way."""

FRAME_CHARACTERS = 140
"""About what the framework puts around a shortlist."""

AUTOLOAD_SCORE, AUTOLOAD_LEAD, AUTOLOAD_MARGIN = 5.0, 2.0, 1.25
"""To be loaded unasked, a match needs this score, and must beat the next by this much and by this factor."""

_BY_NAME = "By name: "
_DESCRIBED = r"(?m)^- ([^\s:]+(?::[^\s:]+)?)"

Match = tuple[Skill, float]


@dataclass(eq=False, repr=False)
class Shown:
    """What the conversation's shortlists hold already.

    Attributes:
        described: The skills that need no description, as they have had one or are loaded.
        named: The skills that were given by name alone.
        characters: What those shortlists add to each request.
        may_load: Whether a clearly best match is wanted.
    """

    described: Sequence[str] = ()
    named: Sequence[str] = ()
    characters: int = 0
    may_load: bool = False


@dataclass(eq=False, repr=False)
class Offer:
    """The shortlist for a message, whether it takes the place of the earlier ones, and the skill to load unasked."""

    text: str = ""
    replaces: bool = False
    load: str | None = None


def names_in(shortlist: str) -> tuple[list[str], list[str]]:
    """Returns the skills that a shortlist describes, and those that it only names. Its text is a stored format."""
    last = shortlist.rpartition("\n")[2]
    named = last.removeprefix(_BY_NAME).split(", ") if last.startswith(_BY_NAME) else []
    return re.findall(_DESCRIBED, shortlist), named


async def offer(host: Host, query: str | None, shown: Shown) -> Offer:
    """Reports the menu as offered, and returns what this message needs beside it."""
    menu = host.menu
    host.report_usage("offered", menu.skills, menu.characters, "menu")
    if not query or (menu.complete and not shown.may_load):
        return Offer()
    matches = await _search(host, query, SHORTLIST_LENGTH)
    best = _clearly_best(host, query, matches) if shown.may_load else None
    if menu.complete:
        return Offer(load=best)
    matches = [match for match in matches if match[0].name != best]
    room = int(host.options["menu_budget"] * PROMPT_SHARE) - len(menu.text) - FRAME_CHARACTERS
    entries = _entries(host, matches, shown)
    if replaces := bool(entries) and shown.characters > 0 and _size(entries) > room - shown.characters:
        entries = _entries(host, matches, Shown())
    # However small the budget, the best match keeps its description and the others their names.
    room, index = max(room, host.options["menu_budget"] - len(menu.text) - FRAME_CHARACTERS), len(entries)
    while (index := index - 1) > 0 and _size(entries) > room:
        entries[index] = entries[index][0], entries[index][0].name
    host.report_usage("offered", [skill for skill, _ in entries], [len(text) + 1 for _, text in entries], "shortlist")
    names = [text for skill, text in entries if text == skill.name]
    lines = [text for skill, text in entries if text != skill.name]
    return Offer("\n".join([*lines, _BY_NAME + ", ".join(names)] if names else lines), replaces, best)


def _entries(host: Host, matches: list[Match], shown: Shown) -> list[tuple[Skill, str]]:
    """Returns each match that is worth showing, with its line or its bare name. None is described twice."""
    described = {*shown.described, *(skill.name for skill in host.pinned)}
    is_first, best = not shown.characters, max((score for _, score in matches), default=0)
    entries = []
    for rank, (skill, score) in enumerate(matches):
        is_close = score > best / 2 and rank < MAX_DESCRIBED
        is_strong = is_close and (score >= STRONG_SCORE or is_first)
        if is_strong and skill.name not in described:
            entries.append((skill, host.line(skill, DESCRIPTION_CHARACTERS if rank else SHORT_DESCRIPTION_CHARACTERS)))
        elif is_strong or not (skill.name in described or skill.name in shown.named):
            entries.append((skill, skill.name))
    return entries


def _size(entries: Sequence[tuple[Skill, str]]) -> int:
    return len(_BY_NAME) + sum(len(text) + 2 for _, text in entries)


def _clearly_best(host: Host, query: str, matches: list[Match]) -> str | None:
    if not matches:
        return None
    (skill, score), runner_up = matches[0], max((score for _, score in matches[1:]), default=0.0)
    is_clear = score >= max(AUTOLOAD_SCORE, runner_up + AUTOLOAD_LEAD, runner_up * AUTOLOAD_MARGIN)
    if not (is_clear and skill.origin.trusted) or skill.name in host.delegated:
        return None
    # Every word of another language is rare in the library, so its score says little.
    return None if host.registry.is_foreign(query) else skill.name


async def browse(host: Host, query: str | None, page: int) -> str:
    """Returns one page of the matches for a query, or of all skills."""
    end = page * SKILLS_PER_PAGE
    own = {name: skill for name, skill in host.own.items() if skill.model_invocable}
    if query and query.strip():
        skills = await anyio.to_thread.run_sync(_search_own, own, query) if own else []
        skills += [skill for skill, _ in await _search(host, query, end + 1)]
    else:
        skills = [*own.values(), *host.offered()]
    if not skills:
        return f"No skill matches. Try other words, or no query to page through them all. {language_advice(host)}"
    if end - SKILLS_PER_PAGE >= len(skills):
        raise SkillError(f"There is no page {page}; the last is {-(-len(skills) // SKILLS_PER_PAGE)}.")
    listed = skills[end - SKILLS_PER_PAGE : end]
    lines = [host.line(skill, MAX_DESCRIPTION_LENGTH) for skill in listed]
    host.report_usage("offered", listed, [len(line) + 1 for line in lines], "list")
    return "\n".join([*lines, *([f"\nThere are more on page {page + 1}."] if len(skills) > end else [])])


def _search_own(skills: dict[str, Skill], query: str) -> list[Skill]:
    """A user's few skills get a small index for this search alone, and come before the library's."""
    from skillwheel._catalog.ranking import index_skills

    return [skills[name] for name, _ in index_skills(skills, None).search(query, MAX_DESCRIBED)]


async def _search(host: Host, query: str, limit: int) -> list[Match]:
    search = partial(host.registry.matches, query, limit, host.selected)
    found = search() if host.registry.search_is_fast else await anyio.to_thread.run_sync(search)
    # What BM25 gives a word that one skill alone has, so that a score means the same in a library of any size.
    unit = math.log(1 + len(host.registry) / 1.5)
    return [(skill, score / unit) for skill, score in found]
