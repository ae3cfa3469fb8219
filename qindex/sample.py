"""Synthetic calls to a transit call centre, for the demo.

They have the eight themes of the DECODA corpus and what makes real calls hard to sort: small talk
and places common to all themes, second topics, and recognition errors. Figures measured on them
show that the software works, and nothing about real calls.
"""

import random
import re
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from importlib.resources import files
from itertools import cycle
from pathlib import Path

import msgspec

from qindex.calls import Call, Turn
from qindex.outputs import open_output

_FIRST_DAY = date(2025, 3, 3)
_DAYS = 56
_SECOND_TOPIC_SHARE = 0.45
_WORD_ERROR_RATES = (0.02, 0.25)  # from a quiet room to a platform
_BLANK = re.compile(r"\{(.*?)\}")

_Exchange = list[str]


class _Theme(msgspec.Struct):
    reasons: list[str]
    exchanges: list[_Exchange]


class _Phrases(msgspec.Struct):
    """The contents of sample.toml, which explains its notation."""

    greetings: list[str]
    small_talk: list[_Exchange]
    farewells: list[_Exchange]
    fillers: list[str]
    misheard: dict[str, str]
    facts: dict[str, list[str]]
    themes: dict[str, _Theme]


def sample_calls(count: int, seed: int = 0) -> Iterator[Call]:
    """Yield `count` calls, each labelled with the theme of the customer's first request.

    A seed always gives the same calls in the same order, and no two seeds share an id.
    """
    phrases = msgspec.toml.decode((files("qindex") / "sample.toml").read_bytes(), type=_Phrases)
    rng = random.Random(seed)
    for number in range(count):
        yield _call(f"synthetic-{seed}-{number:05}", phrases, rng)


def write_calls(calls: Iterable[Call], path: str | Path) -> None:
    """Stream calls to a JSON Lines file, with their metadata as further fields of each line."""
    encode = msgspec.json.Encoder().encode
    with open_output(path) as file:
        for call in calls:
            record = {"id": call.id, "label": call.label, **call.metadata, "turns": call.turns}
            if call.group is not None:
                record["group"] = call.group
            file.write(encode(record).decode() + "\n")


def _call(call_id: str, phrases: _Phrases, rng: random.Random) -> Call:
    theme, second_theme = rng.sample(list(phrases.themes), 2)
    facts = {name: rng.choice(values) for name, values in phrases.facts.items()}
    error_rate = rng.uniform(*_WORD_ERROR_RATES)

    exchanges = _topic(phrases.themes[theme], rng.randint(1, 6), rng)
    if rng.random() < _SECOND_TOPIC_SHARE:
        exchanges += _topic(phrases.themes[second_theme], rng.randint(0, 3), rng)
    for aside in rng.sample(phrases.small_talk, rng.randint(1, 6)):
        exchanges.insert(rng.randint(0, len(exchanges)), aside)
    exchanges.append(rng.choice(phrases.farewells))

    script = [("agent", rng.choice(phrases.greetings))]
    for exchange in exchanges:
        script += zip(cycle(("customer", "agent")), exchange)
    turns = [
        Turn(speaker, _transcribe(_fill(phrase, facts, rng), error_rate, phrases, rng))
        for speaker, phrase in script
    ]
    day = _FIRST_DAY + timedelta(days=rng.randrange(_DAYS))
    metadata = {"synthetic": True, "date": day.isoformat(), "line": facts["line"]}
    return Call(call_id, theme, turns, metadata)


def _topic(theme: _Theme, length: int, rng: random.Random) -> list[_Exchange]:
    """A request, and `length` exchanges about it."""
    return [[rng.choice(theme.reasons)], *rng.sample(theme.exchanges, length)]


def _fill(phrase: str, facts: dict[str, str], rng: random.Random) -> str:
    """Put a fact for each `{name}`, and one of the choices for each `{a|b}`."""
    return _BLANK.sub(
        lambda blank: rng.choice(blank[1].split("|")) if "|" in blank[1] else facts[blank[1]],
        phrase,
    )


def _transcribe(speech: str, error_rate: float, phrases: _Phrases, rng: random.Random) -> str:
    """What a recogniser makes of a turn: some words misheard, lost or stammered."""
    heard = []
    for word in speech.split():
        if rng.random() >= error_rate:
            heard.append(word)
        elif word in phrases.misheard:
            heard.append(phrases.misheard[word])
        else:
            filler = rng.choice(phrases.fillers)
            heard += rng.choice([[filler], [filler, word], [word, word]])
    return " ".join(heard)
