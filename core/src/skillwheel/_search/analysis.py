"""Turns text into search terms, the same way for documents and queries."""

import re
import unicodedata
from functools import cache

import tantivy

MAX_TERM_BYTES = 40
_ASCII = bytes(range(128))
_LETTER_OR_ACCENT = r"[\w\u0300-\u036f]"

_FUNCTION_WORDS = """
a about after all also am an and any are as at be because been before being between both but by can could did do does
doing each for from had has have having he her here him his how i if in into is it its just ll m me might more most
must my no nor not of on once only or other our own please re s same shall she should so some such t than that the
their them then there these they this those through to too us ve very was we were what when where which while who whom
why will with would you your
"""
STOP_WORDS = frozenset(_FUNCTION_WORDS.split())
_OTHER_LANGUAGES = "danish dutch finnish french german hungarian italian norwegian portuguese russian spanish swedish"

# Han, kana, Hangul, Thai, Lao, Khmer and Myanmar do not put spaces between words, or attach particles to them.
_UNSPACED = r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff]"
# Faster to find than the same with `+`. It is slow to compile, so that waits for the first text that needs it.
_UNSPACED_RUN = f"{_UNSPACED}{_UNSPACED}*"


@cache
def analyzer(*, stemmed: bool) -> tantivy.TextAnalyzer:
    """Returns an analyser for prepared text: words with no accents, less stop words, and English stems if asked."""
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    builder = builder.filter(tantivy.Filter.custom_stopword(list(STOP_WORDS))).filter(tantivy.Filter.ascii_fold())
    if stemmed:
        builder = builder.filter(tantivy.Filter.remove_long(MAX_TERM_BYTES)).filter(tantivy.Filter.stemmer("english"))
    return builder.build()


def without_function_words(text: str) -> list[str]:
    """Returns the words of a prepared text, less those that only hold the sentences of some language together."""
    return _without_any_function_words().analyze(text)


@cache
def _without_any_function_words() -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    for language in _OTHER_LANGUAGES.split():
        builder = builder.filter(tantivy.Filter.stopword(language))
    return builder.filter(tantivy.Filter.custom_stopword(list(STOP_WORDS))).build()


def prepare(text: str) -> str:
    """Returns text in lower case, with unspaced scripts cut into overlapping pairs of characters."""
    if text.isascii():
        return text.lower()
    raw = text.encode(errors="replace")
    # Most texts have only a few dashes and arrows beyond ASCII, and then bytes are several times quicker.
    if not re.search(_LETTER_OR_ACCENT, raw.translate(None, _ASCII).decode()):
        return raw.lower().decode()
    return re.sub(_UNSPACED_RUN, _pairs, unicodedata.normalize("NFKC", raw.decode())).lower()


def _pairs(match: re.Match[str]) -> str:
    run = match[0]
    # One Han character can be a whole word.
    singles = (character for character in run if "\u3400" <= character <= "\u9fff" or len(run) == 1)
    return " ".join(("", *(run[index : index + 2] for index in range(len(run) - 1)), *singles, ""))
