"""Scores a few texts by the pairs of words that they share with a query, which an index of single words cannot do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import islice, pairwise

from skillwheel._search.analysis import STOP_WORDS

MAX_PAIRS = 128

_K1, _B = 1.2, 0.75  # BM25's usual constants.
_WORDS_ONLY = bytes(byte if byte > 127 or chr(byte).isalnum() else ord(" ") for byte in range(256)).lower()


def word_pairs(query: str, rarity: Callable[[str], float]) -> dict[bytes, float]:
    """Returns the query's pairs of neighbouring words, each weighted by how rare its two words are."""
    pairs = (pair for pair in pairwise(flatten(query).decode().split()) if STOP_WORDS.isdisjoint(pair))
    # With no space at its end, a pair also matches a longer form of its last word.
    return {f" {first} {last}".encode(): rarity(first) + rarity(last) for first, last in islice(pairs, MAX_PAIRS)}


def pair_scores(pairs: dict[bytes, float], flattened: Sequence[bytes]) -> list[float]:
    """Returns the BM25 score of each text that `flatten` gave, with the pairs as its terms."""
    scores, total = [], sum(map(len, flattened))
    for words in flattened:
        saturation = _K1 * (1 - _B + _B * len(words) * len(flattened) / total)
        counts = zip(pairs.values(), map(words.count, pairs), strict=True)
        scores.append(sum([weight * count * (_K1 + 1) / (count + saturation) for weight, count in counts if count]))
    return scores


def flatten(text: str) -> bytes:
    """Returns a text in lower case, with a space for each ASCII character that is no part of a word."""
    return b" " + text.encode(errors="replace").translate(_WORDS_ONLY)
