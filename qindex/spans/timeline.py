"""Put the themes that a call discusses into its result, with their turns, times and quotes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import structs

from qindex.calls import Call, Turn
from qindex.classify.model import Model
from qindex.passages import word_spans
from qindex.results import Result, Span, ThemeSpans
from qindex.runtime.arrays import offsets_of, rows_of
from qindex.spans.segmentation import (
    Classify,
    Segmentation,
    TopThemes,
    second_themes,
    segment,
)
from qindex.text.transcripts import Transcripts

_QUOTE_WORDS = 14


def with_second_theme(
    results: Sequence[Result], model: Model, transcripts: Transcripts, top_themes: TopThemes
) -> list[Result]:
    """The results, with `second` set where a runner-up of the vote is really discussed."""
    return [
        result if second < 0 else structs.replace(result, second=model.themes[second])
        for result, second in zip(
            results, second_themes(model, transcripts, top_themes).tolist(), strict=True
        )
    ]


def with_spans(
    results: Sequence[Result],
    calls: Sequence[Call],
    model: Model,
    transcripts: Transcripts,
    top_themes: TopThemes,
    *,
    classify: Classify,
    quote: bool,
) -> list[Result]:
    """The results with `themes`, and with the longest theme other than `label` as `second`.

    Args:
        calls: the masked calls that `transcripts` were made of.
        classify: names the parts of a call that seems to have several themes.
    """
    spans: list[dict[str, list[Span]]] = [{} for _ in results]
    for segmentation in segment(model, transcripts, top_themes, classify):
        for run in _runs(segmentation, transcripts):
            span = _span(run, calls[run.call].turns, quote)
            spans[run.call].setdefault(model.themes[run.theme], []).append(span)
    return list(map(_with_themes, results, spans))


def _with_themes(result: Result, spans: dict[str, list[Span]]) -> Result:
    themes = [ThemeSpans(label, found) for label, found in spans.items()]
    themes.sort(key=lambda theme: (theme.label != result.label, -theme.words))
    second = next((theme.label for theme in themes if theme.label != result.label), None)
    return structs.replace(result, themes=themes, second=second)


class _Run(NamedTuple):
    """Consecutive windows of one call that have the same theme.

    Turns and words are numbered from the start of the call. A share is a position within a turn,
    from 0 before its first word to 1 after its last.

    Attributes:
        start_share: where the run starts in its first turn.
        end_share: where the run ends in its last turn.
        peak_turn, peak_share: the middle of the window that best shows the theme.
    """

    call: int
    theme: int
    first_turn: int
    last_turn: int
    first_word: int
    last_word: int
    start_share: float
    end_share: float
    peak_turn: int
    peak_share: float


def _runs(segmentation: Segmentation, transcripts: Transcripts) -> Iterator[_Run]:
    windows, themes = segmentation.windows, segmentation.themes
    calls = segmentation.calls[rows_of(windows.offsets)]
    is_first = (np.diff(calls, prepend=-1) != 0) | (np.diff(themes, prepend=-1) != 0)
    firsts = np.flatnonzero(is_first)
    lasts = np.append(firsts[1:], len(themes)) - 1
    peaks = np.lexsort((-segmentation.salience, np.cumsum(is_first)))[firsts]

    turns = windows.turns - transcripts.turn_offsets[calls]
    words = windows.starts - transcripts.offsets[calls]
    turn_lengths = transcripts.turn_lengths[windows.turns]
    before = windows.starts - offsets_of(transcripts.turn_lengths)[windows.turns]
    start_shares = before / np.maximum(turn_lengths, 1)
    end_shares = 1 - (turn_lengths - before - windows.lengths) / np.maximum(turn_lengths, 1)
    columns = (
        calls[firsts],
        themes[firsts],
        turns[firsts],
        turns[lasts],
        words[firsts],
        (words + windows.lengths - 1)[lasts],
        start_shares[firsts],
        end_shares[lasts],
        turns[peaks],
        (start_shares + end_shares)[peaks] / 2,
    )
    return map(_Run, *(column.tolist() for column in columns))


def _span(run: _Run, turns: Sequence[Turn], quote: bool) -> Span:
    return Span(
        first_turn=run.first_turn,
        last_turn=run.last_turn,
        start=_time_at(turns[run.first_turn], run.start_share),
        end=_time_at(turns[run.last_turn], run.end_share),
        first_word=run.first_word,
        last_word=run.last_word,
        quote=_quote(run, turns[run.peak_turn].text) if quote else None,
    )


def _time_at(turn: Turn, share: float) -> float | None:
    """When this share of a turn's words had been said, supposing a steady pace."""
    if share in (0, 1):
        return turn.end if share else turn.start
    if turn.start is None or turn.end is None:
        return None
    return round(turn.start + share * (turn.end - turn.start), 3)


def _quote(run: _Run, text: str) -> str:
    """The words of the peak turn that lie nearest the peak, and within the run."""
    words = word_spans(text)
    first = round(run.start_share * len(words)) if run.peak_turn == run.first_turn else 0
    stop = round(run.end_share * len(words)) if run.peak_turn == run.last_turn else len(words)
    if stop - first > 2 * _QUOTE_WORDS:
        centred = round(run.peak_share * len(words)) - _QUOTE_WORDS // 2
        first = max(min(centred, stop - _QUOTE_WORDS), first)
        stop = first + _QUOTE_WORDS
    return " ".join(text[words[first][0] : words[stop - 1][1]].split()) if stop > first else ""
