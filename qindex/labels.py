"""Which spellings name the same theme, or the same column."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_TURKISH_I = str.maketrans("İı", "ii")


def without_zero_fraction(name: str) -> str:
    """Turn "1.0" into "1". A data frame writes whole numbers so when their column has a gap."""
    whole = _WHOLE_NUMBER.fullmatch(name)
    return whole[1] if whole else name


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """What is left of a column's name without its case, accents, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold())


def label_key(name: str) -> str:
    """A key that is equal for labels that differ only in case, spacing or character width.

    Accents and punctuation count, since they can tell two themes apart, as in "1.1" and "11".
    """
    folded = unicodedata.normalize("NFKC", name).translate(_TURKISH_I).casefold()
    return without_zero_fraction(" ".join(folded.split()))


def commonest_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Map each spelling to the most frequent one with the same `label_key`.

    A tie goes to the first in alphabetical order, with all-capitals spellings last. The choice
    therefore does not depend on the order of the calls.

    Args:
        counts: the number of calls under each spelling.
    """
    chosen: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name.isupper(), name)):
        chosen.setdefault(label_key(name), name)
    return {name: chosen[label_key(name)] for name in counts}
