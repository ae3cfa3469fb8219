"""Tell callers apart and spot names, so that a name is never shown as a sign of a theme."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

_CALLER_COLUMN = re.compile(
    r"(?:customer|cust|caller|client|account|member|subscriber|user|phone|ani|msisdn|group)"
    r"(?:id|number|no|ref|name|phone)?"
)
# What exports write for a caller who is not known.
_NO_CALLER = re.compile(
    r"(?:anon(?:ymous|yme?)?|withheld|unknown|private|restricted|blocked|hidden|unavailable|guest"
    r"|notavailable|nocallerid|none|null|nan?|inconnu|masqu[eé]|priv[eé]|000+)?(?:number|caller)?"
)
# A column with more calls than this for each value holds teams or brands, and not callers.
_MAX_CALLS_PER_CALLER = 8

# "Miss" is a verb after these words, unless it has a capital.
_BEFORE_A_VERB = (
    "i", "we", "they", "(?<!thank )you", "to", "not", "t", "ll", "d", "will", "would", "can",
    "could", "may", "might", "gonna", "never", "always", "often", "just", "really", "a", "near",
)  # fmt: skip
_MISS = "(?-i:Miss)|miss" + "".join(rf"(?<!\b{word} miss)" for word in _BEFORE_A_VERB)
_TITLE = (
    r"(?:(?:mr|mrs|ms|dr|mme|mlle|sr|sra)\b\.?"
    rf"|(?:mister|{_MISS}|monsieur|madame|herr|frau|señora?)\b)"
)
_HESITATION = r"(?:uh+|uh?m+|erm?|ah|eh|euh|hm+|mm+)\b"
# A space, with any hesitations, tags such as [noise], and initials.
_GAP = rf"(?:,? (?:{_HESITATION}[,.…]*|\[\w+\]|[a-z]\.))*+ "
_COMMON_WORD = (
    r"(?:about|again|an|and|as|at|but|calling|can|could|for|from|hello|her|here|hi|him|his|how"
    r"|i|in|is|it|me|my|need|no|not|of|oh|ok|okay|on|or|our|out|please|regarding|so|sorry"
    r"|speaking|sure|thank|thanks|that|the|them|this|to|want|we|what|why|with|yeah|yes|you|your"
    r"|bonjour|de|et|je|merci|non|oui|pour|vous)\b"
)
_WORD = (
    rf"(?!{_COMMON_WORD}|{_TITLE}|{_HESITATION})"
    r"(?:o['’])?[^\W\d_]{2,}+(?:[-'’][^\W\d_]+)*+\b"
)
# A word that is all in capitals says nothing, since some transcripts are written so.
_CAPITALISED = rf"(?-i:(?=[A-ZÀ-Þ](?:['’][A-Z])?[^\WA-ZÀ-Þ])){_WORD}"
_MORE_CAPITALISED = f"(?:{_GAP}{_CAPITALISED})"
_CAPITALISED_NAME = f"{_CAPITALISED}{_MORE_CAPITALISED}*"
_FULL_NAME = f"{_WORD}(?:{_GAP}{_WORD})?{_MORE_CAPITALISED}*"

_AFTER_TITLE = f"{_TITLE}{_GAP}({_WORD}{_MORE_CAPITALISED}*)"
_AFTER_NAME_IS = (
    rf"(?:(?:sur)?name is|name['’]s|m['’]appelle|nom est)[,:]?{_GAP}(?:{_TITLE}{_GAP})?"
    f"({_FULL_NAME})"
)
_AFTER_THIS_IS = (
    rf"(?:this is|i am|i['’]m|je suis){_GAP}"
    f"(?:{_TITLE}{_GAP}({_CAPITALISED_NAME}|{_FULL_NAME})|({_CAPITALISED_NAME}))"
)
# The question and its answer are in a lookahead, so the other patterns still see that text.
_AFTER_QUESTION = (
    r"(?:your|votre)(?<!\bin your)(?<!under your)(?="
    r" (?:(?:full|first|last|family|and) )*(?:(?:sur)?name|(?:pré)?nom)\b(?! is| est).{0,60}\n"
    rf"(?:(?:yes|yeah|sure|ok|okay|oui|it['’]?s|it is|c['’]est|{_HESITATION})[,.]? )*"
    rf"(?:{_TITLE}{_GAP})?"
    # Without capitals, only an answer that stops after a word or two is taken for a name.
    rf"({_CAPITALISED}{_MORE_CAPITALISED}+|{_FULL_NAME}(?! (?!and\b|et\b)[^\W\d_])))"
)
_NAMES = re.compile(
    rf"\b(?:{_AFTER_TITLE}|{_AFTER_NAME_IS}|{_AFTER_THIS_IS}|{_AFTER_QUESTION})", re.IGNORECASE
)
_NAME_WORD = re.compile(rf"(?<![\w\[]){_WORD}", re.IGNORECASE)


def likely_names(text: str) -> set[str]:
    """The words, in lower case, that follow a title, an introduction or a request for a name.

    `text` has a line for each turn.
    """
    names = (match[match.lastindex or 0] for match in _NAMES.finditer(text))
    words = (word for name in names for word in _NAME_WORD.findall(name))
    return {without_possessive(part.casefold()) for word in words for part in word.split("-")}


def without_possessive(word: str) -> str:
    """A word in lower case, without a final "'s"."""
    return word.removesuffix("'s").removesuffix("’s")


def without_names(text: str) -> str:
    """The text with "[name]" wherever it has one of its `likely_names`."""
    names = likely_names(text)
    return re.sub(
        r"\w+(?:['’]\w+)*",
        lambda word: "[name]" if without_possessive(word[0].casefold()) in names else word[0],
        text,
    )


def number_callers(metadata: Sequence[Mapping[str, Any]]) -> list[int]:
    """A number for each call, which is equal for calls that the metadata gives to one caller."""
    columns = {column for facts in metadata for column in facts}
    best = list(range(len(metadata)))
    for column in sorted(columns):
        if not _CALLER_COLUMN.fullmatch(_key(column)):
            continue
        values = {row: str(facts.get(column)) for row, facts in enumerate(metadata)}
        callers = {value for value in set(values.values()) if not _NO_CALLER.fullmatch(_key(value))}
        known = {row: value for row, value in values.items() if value in callers}
        # One value in a column that is mostly blank marks one caller, however often they call.
        is_lone = len(callers) == 1 and len(known) < len(metadata) / 2
        if len(known) > _MAX_CALLS_PER_CALLER * len(callers) and not is_lone:
            continue
        first_row: dict[str, int] = {}
        numbers = [first_row.setdefault(known[row], row) if row in known else row for row in values]
        best = min(best, numbers, key=lambda each: len(set(each)))
    return best


def _key(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()
