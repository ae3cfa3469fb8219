"""Lay out a call for a page: its turns, the words to highlight, and its themes' timeline."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from qindex import Call, Result, Turn
from qindex.results import Span
from qindex.text.folding import fold_word
from qindex.text.tokenizer import words_of

# Cuts text at spaces, at ASCII and typographic punctuation, and around each Chinese or Japanese
# character. What is a word is still the tokenizer's decision.
_UNSPACED = "\u3000-\u3096\u3400-\u9fff\uff01-\uff0f\uff1a-\uff1f"
_SEPARATORS = rf"\s!-&(-/:-@\[-^`{{-~«»“”–—…{_UNSPACED}"
_FRAGMENT = re.compile(rf"\[[^\]]{{0,58}}\]|[^{_SEPARATORS}]+|.", re.DOTALL)


class Piece(NamedTuple):
    """A run of text, and the CSS class that highlights it, if any."""

    text: str
    mark: str | None


class Line(NamedTuple):
    turn: Turn
    pieces: list[Piece]
    colour: int | None


class TimelinePart(NamedTuple):
    label: str
    colour: int
    span: Span


def timeline_of(result: Result) -> list[TimelinePart]:
    """The spans of every theme, in spoken order."""
    # The first two colours match the highlights of the words for the theme and for its rival.
    rival = result.explanation.rival if result.explanation else None
    colours = {rival: 1, result.label: 0}
    parts = [
        TimelinePart(theme.label, colours.get(theme.label, 2 + number % 2), span)
        for number, theme in enumerate(result.themes or ())
        for span in theme.spans
    ]
    return sorted(parts, key=lambda part: part.span.first_word)


def lines_of(call: Call, result: Result | None = None) -> list[Line]:
    """A call's turns. With a result, they have its deciding words and its themes' colours."""
    words = result.explanation.words if result and result.explanation else []
    marks = {word.word: "for" if word.share > 0 else "against" for word in words}
    colours = {
        turn: part.colour
        for part in (timeline_of(result) if result else ())
        for turn in range(part.span.first_turn, part.span.last_turn + 1)
    }
    return [
        Line(turn, highlight(turn.text, marks), colours.get(number))
        for number, turn in enumerate(call.turns)
    ]


def highlight(text: str, marks: Mapping[str, str]) -> list[Piece]:
    """Cut text into pieces, marking each place where it says one of the words or phrases."""
    if not marks:
        return [Piece(text, None)]
    fragments = _FRAGMENT.findall(text)
    owners = [number for number, fragment in enumerate(fragments) for _ in _tokens(fragment)]
    tokens = tuple(token for fragment in fragments for token in _tokens(fragment))
    marked: list[str | None] = [None] * len(fragments)
    for term, mark in marks.items():
        phrase = _tokens(term)
        for first in _occurrences(phrase, tokens):
            start, stop = owners[first], owners[first + len(phrase) - 1] + 1
            marked[start:stop] = [mark] * (stop - start)
    runs = groupby(zip(fragments, marked, strict=True), key=lambda pair: pair[1])
    return [Piece("".join(fragment for fragment, _ in run), mark) for mark, run in runs]


def _occurrences(phrase: tuple[str, ...], tokens: Sequence[str]) -> list[int]:
    starts = [at for at, token in enumerate(tokens) if token in phrase[:1]]
    return [at for at in starts if tokens[at : at + len(phrase)] == phrase]


@lru_cache(maxsize=50_000)
def _tokens(fragment: str) -> tuple[str, ...]:
    return tuple(map(fold_word, words_of(fragment)))
