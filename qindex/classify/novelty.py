"""The words of a call that the stored calls seldom or never say: the signs of a new theme."""

import math
import re
from heapq import nsmallest

import numpy as np

from qindex.quaternions.counts import Quaternions
from qindex.text.vocabulary import Vocabulary

_MAX_WORDS = 12
_MIN_IDF = math.log(100)  # that of a word in 1% of the stored calls
_DIGIT = re.compile(r"\d")


def unusual_words(calls: Quaternions, row: int, vocabulary: Vocabulary) -> list[str]:
    """One call's unusual words, by TF × IDF and then by their text.

    Those with digits are left out: they are more often telephone numbers than signs of a theme.
    """
    entries = slice(calls.offsets[row], calls.offsets[row + 1])
    words = [calls.terms[term] for term in calls.term[entries].tolist()]
    numbers, _ = vocabulary.look_up(words)
    idf = vocabulary.idf[numbers]
    scores = calls.occurrences[calls.code[entries]] * idf
    unusual = np.flatnonzero((numbers < 0) | (idf >= _MIN_IDF)).tolist()
    ranked = ((-scores[at], words[at]) for at in unusual if not _DIGIT.search(words[at]))
    return [word for _, word in nsmallest(_MAX_WORDS, ranked)]
