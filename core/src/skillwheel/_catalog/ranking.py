"""What of a skill is searched, and how much each part counts."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Set
from functools import cached_property, lru_cache, partial
from math import sqrt

from tantivy import Query

from skillwheel._catalog.skill import Skill
from skillwheel._search.analysis import analyzer
from skillwheel._search.foreign import ForeignMessage, content_words, is_foreign
from skillwheel._search.languages import languages_of
from skillwheel._search.phrases import flatten, pair_scores, word_pairs
from skillwheel._search.text_index import MAX_QUERY_CHARACTERS, MAX_QUERY_TERMS, TextIndex, best_first, damping
from skillwheel._search.word_forms import Word, look_up
from skillwheel.cache import SMALL_LIBRARY

WEIGHTS = {"summary": 1.0, "body": 1.0}

INDEXED_BODY_CHARACTERS = 20_000
REREAD_MATCHES = 3
PAIR_WEIGHT = 0.7

_REMEMBERED_WORDS = 8192

Match = tuple[Skill, float]

# "Do not use for X" and "For X, see Y" name the very tasks that a skill should not be found for.
_DISCLAIMER = re.compile(
    r"\b(?:do not|don't|not for|not when)\b(?:[^.;\n]|\.\w)*|(?<=\. )for [^.]{1,200}, (?:see|use) [^.]*", re.IGNORECASE
)


def _without_disclaimers(description: str) -> str:
    lowered = description.lower()
    # The pattern is slow, and most descriptions have none of its words.
    possible = "not " in lowered or "don't" in lowered or ". for " in lowered
    return _DISCLAIMER.sub(" ", description) if possible else description


def summary(skill: Skill) -> str:
    """Returns what a skill says it is for."""
    return f"{skill.name.replace('-', ' ')}: {_without_disclaimers(skill.description)} {skill.when_to_use}"


def _body(skill: Skill) -> str:
    return skill.search_text()[:INDEXED_BODY_CHARACTERS]


@lru_cache(maxsize=256)  # The same few skills are the best matches for most messages.
def _flat_body(skill: Skill) -> bytes:
    return flatten(_body(skill))


class SkillIndex(TextIndex):
    """Finds skills by their words, and then favours those of the best few that share the query's pairs of words."""

    # Stemming the bodies would double the time of a first start.
    _unstemmed = frozenset({"body"})
    _stamps_are_digests = True
    skills: Mapping[str, Skill]

    @cached_property
    def _word(self) -> Callable[[str], Word]:
        return lru_cache(_REMEMBERED_WORDS)(partial(look_up, self._searcher, self._schema, "body"))

    def _terms(self, text: str) -> Iterator[tuple[Query, float]]:
        by_stem: dict[str, list[Word]] = {}
        for written in analyzer(stemmed=False).analyze(text):
            by_stem.setdefault((word := self._word(written)).stem, []).append(word)
        stems = sorted(by_stem.values(), key=len, reverse=True)[:MAX_QUERY_TERMS]
        weight = damping(len(stems))
        for words in stems:
            yield Query.term_query(self._schema, "summary", words[0].stem, "freq"), (boost := sqrt(len(words)))
            yield words[0].query, boost * weight

    def search(self, query: str, limit: int = 10, among: Set[str] | None = None) -> list[tuple[str, float]]:
        found = super().search(query, max(limit, REREAD_MATCHES), among)
        if pairs := word_pairs(query[:MAX_QUERY_CHARACTERS], lambda word: self._word(word).rarity):
            bodies = [_flat_body(self.skills[name]) for name, _ in found[:REREAD_MATCHES]]
            for rank, bonus in enumerate(pair_scores(pairs, bodies)):
                name, score = found[rank]
                found[rank] = name, score + PAIR_WEIGHT * damping(len(pairs)) * bonus
        return sorted(found, key=best_first)[:limit]

    def is_foreign(self, text: str, *, is_english: bool) -> bool:
        """Whether a text is in another language than the library, so that most words in common would be chance."""
        return is_foreign(text, self._skills_with, len(self), is_english=is_english)

    def foreign_matches(self, message: str, search: Callable[[str], list[Match]], language: list[str]) -> list[Match]:
        """Returns what `search` finds for a message in another `language`, less what it finds by chance."""
        found = search(" ".join(content_words(message := message[:MAX_QUERY_CHARACTERS])))
        asked = ForeignMessage(message, [skill.description for skill, _ in found], self._is_ordinary)

        def is_meant(skill: Skill) -> bool:
            is_foreign_too = languages_of([skill.description]) not in ([], language)
            return asked.is_about(skill.name, summary(skill), is_foreign_too=is_foreign_too)

        return [(skill, score) for skill, score in found if not score or is_meant(skill)]  # A plugin's has no score.

    def _is_ordinary(self, written: str) -> bool:
        return (word := self._word(written)).is_inflected or word.documents > max(len(self) / 10, SMALL_LIBRARY)

    def _skills_with(self, written: str) -> int:
        return max((word := self._word(written)).documents, self._searcher.doc_freq("summary", word.stem))


def index_skills(skills: Mapping[str, Skill], identity: str | None) -> SkillIndex:
    """Returns the index of these skills, from the cache when there are many and they have an `identity`."""
    stamps: dict[str, object] = {}

    def read(name: str) -> dict[str, str]:
        skill = skills[name]
        body = _body(skill)
        if name in stamps:
            stamps[name] = skill.search_stamp()  # Reading may have shown that the file has changed.
        return {"summary": summary(skill), "body": body}

    if identity is None or len(skills) <= SMALL_LIBRARY:
        index = SkillIndex(WEIGHTS, ((name, read(name)) for name in skills))
    else:
        stamps = {name: skill.search_stamp() for name, skill in skills.items()}
        index = SkillIndex.cached(identity, WEIGHTS, stamps, read)
    index.skills = skills
    return index
