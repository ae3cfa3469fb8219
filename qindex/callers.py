"""Tell callers apart and spot names, so that a name is never shown as a sign of a theme."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

_CALLER_COLUMN = re.compile(
    r"(?:customer|cust|caller|client|account|member|subscriber|user|phone|ani|msisdn|group)"
    r"(?:id|number|no|ref|name|phone)?"
)
# A column whose typical value has more calls than this holds teams or brands, and not callers.
_MAX_MEDIAN_CALLS = 8

_WORD = r"[^\W\d_][^\W\d_]+(?:[-'’][^\W\d_]+)*\b"
_NOT_A_NAME = (
    r"(?!(?:an|and|as|at|but|calling|from|her|him|his|i['’]m|in|is|it|my|not|of|on|or|our|out"
    r"|please|so|that|the|them|this|to|with|you|your|bonjour|de|et|je|oui|pour|vous)\b)"
)
_NAME = f"{_NOT_A_NAME}{_WORD}"
_CAPITALISED = f"(?-i:(?=[A-ZÀ-Þ])){_NAME}"
_NAMES = re.compile(
    rf"\b(?:(?:mr|mrs|ms|dr|mme|mlle|sr|sra)\.?|mister|miss|monsieur|madame|herr|frau|señora?)"
    rf" ({_NAME}(?: {_CAPITALISED})?)"
    rf"|\b(?:(?:sur)?name is|name['’]s|m['’]appelle|nom est) ({_NAME}(?: {_NAME})?)"
    rf"|\b(?:this is|i am|i['’]m|je suis) ({_CAPITALISED}(?: {_CAPITALISED})?)",
    re.IGNORECASE,
)


def likely_names(text: str) -> set[str]:
    """The words, in lower case, that follow a title or an introduction such as "my name is"."""
    found = (match[match.lastindex or 0].casefold() for match in _NAMES.finditer(text))
    return {word for name in found for word in re.split(r"[ -]", name)}


def without_names(text: str) -> str:
    """The text with "[name]" wherever it has one of its `likely_names`."""
    names = likely_names(text)
    return re.sub(r"[\w'’]+", lambda w: "[name]" if w[0].casefold() in names else w[0], text)


def number_callers(metadata: Sequence[Mapping[str, Any]]) -> list[int]:
    """A number for each call, which is equal for calls that the metadata gives to one caller."""
    columns = {column for facts in metadata for column in facts}
    best = list(range(len(metadata)))
    for column in sorted(columns):
        if not _CALLER_COLUMN.fullmatch(re.sub(r"[\W_]", "", column).casefold()):
            continue
        first_row: dict[str, int] = {}
        numbers = [
            row
            if facts.get(column) in (None, "")
            else first_row.setdefault(str(facts[column]), row)
            for row, facts in enumerate(metadata)
        ]
        calls = Counter(numbers).values()
        if median(calls) <= _MAX_MEDIAN_CALLS and len(calls) < len(set(best)):
            best = numbers
    return best
