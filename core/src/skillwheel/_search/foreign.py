"""Tells a message in another language than a library's, and which of its words are more than chance matches."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import pairwise

from skillwheel._search.analysis import STOP_WORDS, analyzer, prepare, without_function_words

COMMON_WORD_SHARE = 0.01
"""A word is of the library's language if more than this share of the documents have it."""

_SAMPLED_CHARACTERS = 500
_SENTENCE_WORDS = 5
_WORD = r"[^\W_]+"
_NOT_LATIN = r"[^\W\0-\u036f\u1e00-\u1eff]"
_ACRONYM_LETTERS = 3
_MIN_SHARED_CHARACTERS = 4


def is_foreign(text: str, documents_with: Callable[[str], int], total: int, *, is_english: bool) -> bool:
    """Whether a text is in another language than a library of `total` documents."""
    tokens = _words_of(text[:_SAMPLED_CHARACTERS])
    words = [word for word in tokens if word.isalpha() and (len(word) > 1 or word in STOP_WORDS)]
    others = [word for word in words if word not in STOP_WORDS]
    content = without_function_words(" ".join(others))
    english, not_english = len(words) - len(others), len(others) - len(content)
    if is_english and english >= len(words) / 4 and english > not_english:
        return False
    # A large English library has "de" and "la" too, in names and quotations.
    counts = list(map(documents_with, analyzer(stemmed=False).analyze(" ".join(content if is_english else others))))
    # Keywords have no function words and may all be rare, so it takes a sign of another language too.
    is_mostly_unknown = len(others) >= _SENTENCE_WORDS and counts.count(0) >= len(words) / 2
    # One function word can be "de novo", so it counts only beside a word that no document has.
    has_one_word = is_english and not english and 0 in counts and _has_function_word(text)
    has_other_words = not_english > 1 or has_one_word or (english > 1 and not is_english)
    has_sign = has_other_words or is_mostly_unknown or not "".join(others).isascii()
    common = sum(count > max(1, COMMON_WORD_SHARE * total) for count in counts)
    seems_foreign = has_sign and common + (english if is_english else 0) < len(words) / 2
    return seems_foreign and not (is_english and _is_english_apart_from_names(text, documents_with))


def _has_function_word(text: str) -> bool:
    """Whether one stands by itself in lower case, as those in "AI" and "example.com" do not."""
    plain = [word for word in text[:_SAMPLED_CHARACTERS].split() if word.isalpha() and word.islower()]
    return without_function_words(" ".join(plain)) != plain


def _is_english_apart_from_names(text: str, documents_with: Callable[[str], int]) -> bool:
    """Whether the library knows every word that has no capital, as in "Málaga hotel booking"."""
    words = re.findall(_WORD, text[:_SAMPLED_CHARACTERS])
    rest = [word for word in words if not word[0].isupper() and word not in STOP_WORDS and not word.isdigit()]
    is_plain = "".join(rest).isascii() and without_function_words(" ".join(rest)) == rest
    return bool(rest) and is_plain and all(map(documents_with, rest))


def content_words(message: str) -> list[str]:
    """Returns the words of a message that could be a search's terms in any language."""
    return [word for word in without_function_words(prepare(message)) if len(word) > (2 if word.isascii() else 1)]


class ForeignMessage:
    """Judges the best matches for a message. "Plan" and "pain" are words of many languages, and "Docker" is a name.

    Args:
        descriptions: Those of the matches, which show how the library writes each word.
        is_ordinary: Whether the library uses a word as an everyday one.
    """

    def __init__(self, message: str, descriptions: Iterable[str], is_ordinary: Callable[[str], bool]) -> None:
        self._words, self._is_ordinary = set(content_words(message)), is_ordinary
        self._terms = {" ".join(pair) for pair in pairwise(_words_of(message)) if self._words.issuperset(pair)}
        capitals = _capitals(descriptions)
        capitals.update(+_capitals([message]))  # People type names in lower case too.
        is_latin = not re.search(_NOT_LATIN, message)
        for word in self._words:
            is_name = capitals[word] > 0 and (len(word) > _ACRONYM_LETTERS or word.upper() in message)
            if is_name if is_latin else word.isascii():  # Among other letters, a Latin word is no accident.
                self._terms.add(word)

    def is_about(self, name: str, summary: str, *, is_foreign_too: bool) -> bool:
        """Whether it shares a name or a pair of words with a document, or any words if that is foreign too."""
        words = _words_of(summary)
        if is_foreign_too:
            return sum(map(len, self._words.intersection(words))) >= _MIN_SHARED_CHARACTERS
        in_its_name = self._words.intersection(_words_of(name))
        shares_a_term = not self._terms.isdisjoint((*words, *map(" ".join, pairwise(words))))
        return shares_a_term or not all(map(self._is_ordinary, in_its_name))


def _capitals(texts: Iterable[str]) -> Counter[str]:
    """Counts how many more times each word has a capital, other than that of a sentence, than it has none."""
    balance: Counter[str] = Counter()
    for sentence in re.split(r"[.!?:\n]", "\n".join(texts)):
        for place, word in enumerate(re.findall(_WORD, sentence)):
            balance[word.lower()] += -1 if word.islower() else place > 0 or not word[1:].islower()
    return balance


def _words_of(text: str) -> list[str]:
    return re.findall(_WORD, prepare(text))
