"""Fold the spellings of a word into one term: "Élève" and "eleve", "ＳＩＭ" and "sim".

Only marks that writers often leave out are removed. Those that make a different letter stay, as in
Hindi vowels, Japanese voicing marks and Cyrillic й.
"""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

_ACCENTS = re.compile("(?<=[a-zæøα-ω])[\u0300-\u036f]+|(?<=[аеиоуыэюя])\u0301")
# Hebrew points, Arabic vowel and recitation marks, and the stroke that stretches Arabic words.
_OPTIONAL_MARKS = re.compile("[\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed]")
_LETTERS = str.maketrans(
    {"æ": "ae", "œ": "oe", " ": ""}
    | dict(zip("ıøłđħё", "ioldhе", strict=True))
    | dict(zip("آأإٱىیةک", "ااااييهك", strict=True))
)
_DIGIT = re.compile(r"[^\D0-9]")


@lru_cache(maxsize=1 << 16)
def fold_word(word: str) -> str:
    """The term for a word, which is the same for all its spellings."""
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", word).casefold())
    composed = unicodedata.normalize("NFC", _ACCENTS.sub("", decomposed))
    folded = _OPTIONAL_MARKS.sub("", composed).translate(_LETTERS)
    return _DIGIT.sub(lambda digit: str(int(digit[0])), folded) or word


@dataclass(frozen=True)
class Spellings:
    """Turns terms back into words as people wrote them, for display.

    Attributes:
        written: the commonest spelling of each term that is not usually spelt as itself.
    """

    written: dict[str, str]

    @classmethod
    def from_counts(cls, counts: Mapping[str, int]) -> "Spellings":
        """Choose from each word's count. A tie goes to the last in order, which has the accents."""
        words = sorted(counts, key=lambda word: (counts[word], word))
        commonest = {word if word.isascii() else fold_word(word): word for word in words}
        return cls({term: word for term, word in commonest.items() if term != word})

    def spell(self, term: str) -> str:
        """A term as it was written. A chunk is spelt word by word."""
        return " ".join([self.written.get(word, word) for word in term.split(" ")])
