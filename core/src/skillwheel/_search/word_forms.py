"""Stems a query in place of the documents: "merging" is looked for as "merge" and "merges" too."""

import math
from typing import NamedTuple

import tantivy
from tantivy import Query

MAX_FORMS = 3

_SHORTEST_PREFIX = 3
_CANDIDATES = 8
_stems = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.whitespace()).filter(tantivy.Filter.stemmer("english")).build()


class Word(NamedTuple):
    """A word of a query, and how many documents have it as written. `query` scores one by the best of its forms."""

    stem: str
    documents: int
    is_inflected: bool
    rarity: float
    query: Query


def look_up(searcher: tantivy.Searcher, schema: tantivy.Schema, field: str, written: str) -> Word:
    """Finds a word's forms in a field that was indexed with no stemming."""
    stem, total = "".join(_stems.analyze(written)), searcher.num_docs
    forms = {written: searcher.doc_freq(field, written)}
    # The stems of "making" and "study" are "make" and "studi".
    if len(prefix := stem.rstrip("ei")) >= _SHORTEST_PREFIX:
        candidates = dict(searcher.terms_with_prefix(field, prefix, limit=_CANDIDATES))
        for form, its_stem in zip(candidates, _stems.analyze(" ".join(candidates)), strict=True):
            if its_stem == stem and len(forms) < MAX_FORMS:
                forms[form] = candidates[form]
    # An odd form of a common word is no better evidence than the common form.
    most = max(forms.values())
    rarity, queries = _rarity(most, total), []
    for form, documents in forms.items():
        if documents == most:
            queries.append(Query.term_query(schema, field, form, "freq"))
        elif documents:
            boost = rarity / _rarity(documents, total)
            queries.append(Query.boost_query(Query.term_query(schema, field, form, "freq"), boost))
    query = Query.disjunction_max_query(queries) if queries[1:] else queries[0]
    return Word(stem, forms[written], len(forms) > 1, rarity, query)


def _rarity(documents: int, total: int) -> float:
    """BM25's inverse document frequency."""
    return math.log((max(total, documents) + 1) / (documents + 0.5))
