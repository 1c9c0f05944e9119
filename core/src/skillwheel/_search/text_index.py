"""A BM25 index over documents with named fields."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from itertools import islice
from math import sqrt
from typing import Self

import tantivy

from skillwheel._search.analysis import analyzer, prepare
from skillwheel._search.storage import KEY_FIELD, Fields, build_index, open_stored
from skillwheel.cache import PortableEntry

MAX_QUERY_CHARACTERS = 20_000
MAX_QUERY_TERMS = 256

FOCUSED_QUERY_TERMS = 20
"""A query longer than a couple of sentences shares many words with any long text by chance."""

_FORMAT = 4  # Raise this when the same documents give another index.
_SHOULD = tantivy.Occur.Should
_HITS_PER_KEY = 2  # One key in a filter takes as long as reading this many matches.


class TextIndex:
    """Ranks documents for a query. Each field is scored on its own with BM25, and the weighted scores are added.

    English words are stemmed, stop words are dropped, and Chinese, Japanese and Korean need no spaces. There is no
    query syntax, so any text is a safe query. An index never changes, and threads may share it.

    Args:
        weights: The weight of each field. The first should be the most telling, such as a title: for a long query
            the others count for less.
        documents: Each document's key, with the text of its fields.
    """

    _unstemmed: Set[str] = frozenset()
    _stamps_are_digests = False  # If they are, an index that was stored under another name can be checked and used.

    def __init__(self, weights: Mapping[str, float], documents: Iterable[tuple[str, Fields]] = ()) -> None:
        self._attach(weights, build_index(self._layout(weights), documents))

    @classmethod
    def cached(
        cls,
        name: str,
        weights: Mapping[str, float],
        stamps: Mapping[str, object],
        read: Callable[[str], Fields],
    ) -> Self:
        """Returns an index that is kept in the user's cache folder. A damaged or read-only cache costs only time.

        Args:
            name: Tells this index from the others in the cache. Any text.
            weights: The weight of each field.
            stamps: For each key, a value that differs whenever the document does: text, bytes, a number or a tuple.
            read: Returns a document's fields. It is called only for keys whose stamp changed.
        """
        layout = cls._layout(weights)
        with suppress(OSError, ValueError):
            form = layout, _FORMAT, tantivy.__version__  # type: ignore[attr-defined]
            likeness = (min(stamps), max(stamps)) if cls._stamps_are_digests else name
            entry = PortableEntry("indexes", (name, form), (likeness, form))
            index = cls.__new__(cls)
            index._attach(weights, open_stored(entry, layout, stamps, read))
            return index
        return cls(weights, ((key, read(key)) for key in stamps))

    @classmethod
    def _layout(cls, fields: Iterable[str]) -> dict[str, bool]:
        return {field: field not in cls._unstemmed for field in fields}

    def _attach(self, weights: Mapping[str, float], index: tantivy.Index) -> None:
        self._weights, self._schema, self._searcher = dict(weights), index.schema, index.searcher()

    def __len__(self) -> int:
        return self._searcher.num_docs

    def search(self, query: str, limit: int = 10, among: Set[str] | None = None) -> list[tuple[str, float]]:
        """Returns the keys and scores of the best matches, best first. With no word in common there are none.

        Args:
            query: Any text.
            limit: The most matches to return.
            among: Only these keys may match. Their scores stay the same.
        """
        terms = self._terms(prepare(query[:MAX_QUERY_CHARACTERS]))
        clauses = [(_SHOULD, term if boost == 1 else tantivy.Query.boost_query(term, boost)) for term, boost in terms]
        limit = min(limit, len(self), len(self) if among is None else len(among))
        if not clauses or limit < 1:
            return []
        words = tantivy.Query.boolean_query(clauses)
        found = self._best(words, limit) if among is None else self._best_among(words, limit, among)
        return sorted(found, key=best_first)

    def _terms(self, text: str) -> Iterator[tuple[tantivy.Query, float]]:
        """Yields each term to look for, with its weight."""
        stems = Counter(analyzer(stemmed=True).analyze(text)).most_common(MAX_QUERY_TERMS)
        for index, (field, weight) in enumerate(self._weights.items()):
            weight *= damping(len(stems)) if index else 1
            for stem, count in stems:
                yield tantivy.Query.term_query(self._schema, field, stem, "freq"), weight * sqrt(count)

    def _best(self, query: tantivy.Query, limit: int) -> list[tuple[str, float]]:
        return list(self._keyed(self._searcher.search(query, limit, count=False).hits))

    def _keyed(self, hits: list[tuple[float, tantivy.DocAddress]]) -> Iterator[tuple[str, float]]:
        return ((self._searcher.doc(address)[KEY_FIELD][0], score) for score, address in hits)

    def _best_among(self, query: tantivy.Query, limit: int, among: Set[str]) -> list[tuple[str, float]]:
        """A filter costs time for each key in it, so many keys are first looked for among the best of all."""
        depth = 2 * limit * len(self) // len(among) + limit
        while depth < _HITS_PER_KEY * len(among):
            hits = self._searcher.search(query, depth, count=False).hits
            found = list(islice((hit for hit in self._keyed(hits) if hit[0] in among), limit))
            if len(found) == limit or len(hits) < depth:
                return found
            depth *= 8
        keys = tantivy.Query.term_set_query(self._schema, KEY_FIELD, list(among))
        return self._best(query.and_must_match(tantivy.Query.const_score_query(keys, 0)), limit)


def damping(terms: int) -> float:
    """Returns how much a long text counts for a query of this many terms."""
    return sqrt(FOCUSED_QUERY_TERMS / max(terms, FOCUSED_QUERY_TERMS))


def best_first(hit: tuple[str, float]) -> tuple[float, str]:
    """The order of matches: by score, and then by key."""
    return -hit[1], hit[0]
