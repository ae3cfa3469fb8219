"""What a build would be given, and what is wrong with it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import xxhash

from qindex.calls import Call
from qindex.labels import column_key, commonest_spellings, label_key

_WORD = re.compile(r"\w")


@dataclass(slots=True)
class Survey:
    """Calls counted and checked. The lists of problems name calls by their places.

    Attributes:
        example: the first call that is not empty.
        copies: the calls whose text an earlier call has too, apart from case and spacing.
        similar_themes: sets of names that differ only in accents or punctuation.
    """

    calls: int = 0
    unlabelled: int = 0
    themes: Counter[str] = field(default_factory=Counter)
    example: Call | None = None
    empty: list[str] = field(default_factory=list)
    repeated_ids: list[str] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)
    copies_with_another_theme: list[str] = field(default_factory=list)
    similar_themes: list[list[str]] = field(default_factory=list)


def survey(calls: Iterable[Call]) -> Survey:
    """Go through the calls once, keeping none of their text."""
    found, spellings = Survey(), Counter[str]()
    place_of_id: dict[str, str] = {}
    first_with_text: dict[int, tuple[str, str | None]] = {}
    for call in calls:
        found.calls += 1
        found.unlabelled += call.label is None
        spellings.update(call.labels)
        if call.id in place_of_id:
            found.repeated_ids.append(f"{call.id!r} at {place_of_id[call.id]} and {call.place}")
        place_of_id.setdefault(call.id, call.place)

        text = call.text
        if not _WORD.search(text):
            found.empty.append(call.place)
            continue
        found.example = found.example or call
        digest = xxhash.xxh3_64_intdigest("".join(text.casefold().split()).encode())
        if digest in first_with_text:
            place, label = first_with_text[digest]
            disagree = label and call.label and label_key(label) != label_key(call.label)
            copies = found.copies_with_another_theme if disagree else found.copies
            copies.append(f"{call.place} repeats {place}")
        first_with_text.setdefault(digest, (call.place, call.label))

    for spelling, theme in commonest_spellings(spellings).items():
        found.themes[theme] += spellings[spelling]
    found.similar_themes = similar_names(found.themes)
    return found


def similar_names(names: Iterable[str]) -> list[list[str]]:
    spellings = defaultdict(list)
    for name in sorted(names):
        spellings[column_key(name) or name].append(name)
    return [alike for alike in spellings.values() if len(alike) > 1]
