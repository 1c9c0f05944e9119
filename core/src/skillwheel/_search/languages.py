"""Names the languages that some texts are written in, by their scripts and their commonest words."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse

SAMPLED_TEXTS = 32
MIN_SHARE = 0.2

_COMMON_WORDS = {
    "English": "the and for with when use to of this or",
    "German": "und der die das für mit von oder wenn zu",
    "French": "et les des pour avec une le du dans ou",
    "Spanish": "y el los las para con una del por cuando",
    "Portuguese": "e os para com uma do da em não ou",
    "Italian": "e il di per che della gli con un dei",
    "Dutch": "het een van voor met en te bij om wanneer",
    "Swedish": "och att för med som av på när eller till",
    "Polish": "i w z na do się dla oraz lub gdy",
    "Turkish": "ve bir için ile bu veya olarak gibi kullan zaman",
    "Indonesian": "dan untuk yang dengan atau dari ini saat di ke",
    "Vietnamese": "và các của cho khi với để hoặc trong một",
    "Russian": "и для на или когда что с из по при",
    "Ukrainian": "і та для на або коли що з із при",
}
_WORD_SETS = {name: set(words.split()) for name, words in _COMMON_WORDS.items()}
# By the first word of a letter's Unicode name. Japanese has Chinese characters too, so it comes first.
_SCRIPTS = {"HIRAGANA": "Japanese", "HANGUL": "Korean", "CJK": "Chinese", "DEVANAGARI": "Hindi"}
_SCRIPTS |= {script: script.title() for script in ("ARABIC", "GREEK", "HEBREW", "THAI")}


def languages_of(texts: Sequence[str]) -> list[str]:
    """Returns the languages of a fair share of the texts, the commonest first. It may know none."""
    found = Counter(map(_language_of, texts))
    return [name for name, count in found.most_common() if name and count >= MIN_SHARE * len(texts)]


def _language_of(text: str) -> str | None:
    letters = () if text.isascii() else filterfalse(str.isascii, text)
    scripts = Counter(unicodedata.name(letter, " ").partition(" ")[0] for letter in letters)
    if script := next((script for script in _SCRIPTS if scripts[script] > len(text) / 20), None):
        return _SCRIPTS[script]
    words = set(text.lower().split())
    counts = {name: len(words & common) for name, common in _WORD_SETS.items()}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None
