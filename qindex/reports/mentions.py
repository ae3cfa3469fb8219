"""Count every theme of every call, from results that have spans."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from qindex.results import Result, ThemeSpans

_PAIRS = 20


class Mention(NamedTuple):
    """One theme of one call. `seconds` is None unless all of its spans have times."""

    theme: str
    words: int
    seconds: float | None


@dataclass(frozen=True)
class ThemeTalk:
    """How much one theme is discussed.

    Attributes:
        calls, share: the calls that discuss it, and their share of the calls counted.
        word_share: its share of those calls' words.
        seconds: its talk time in the calls that have times, or None if none has.
    """

    calls: int
    share: float
    word_share: float
    seconds: float | None


@dataclass(frozen=True)
class ThemePair:
    """Two themes, and the number of calls that discuss both."""

    themes: tuple[str, str]
    calls: int


@dataclass(frozen=True)
class EveryTheme:
    """A count in which a call counts under each of its themes, so shares can exceed 1 in sum.

    Attributes:
        calls: the calls counted: the accepted and corrected ones that have spans, and those that
            are in doubt only because they have several themes.
        several, timed: how many of them have more than one theme, and how many have times.
        themes: from the commonest.
        pairs: the commonest pairs.
    """

    calls: int
    several: int
    timed: int
    themes: dict[str, ThemeTalk]
    pairs: list[ThemePair]


def mentions_of(result: Result) -> list[Mention]:
    """A result's themes, or none if it has no spans."""
    return [Mention(theme.label, theme.words, _seconds(theme)) for theme in result.themes or []]


def with_correction(mentions: Sequence[Mention], label: str) -> list[Mention]:
    """The spans stand if they include the reviewer's label. If not, it takes the whole call."""
    if not mentions or any(mention.theme == label for mention in mentions):
        return list(mentions)
    words = sum(mention.words for mention in mentions)
    return [Mention(label, words, _total([mention.seconds for mention in mentions]))]


def count_every_theme(calls: Iterable[Sequence[Mention]]) -> EveryTheme | None:
    """None if no call has a mention."""
    counted = [mentions for mentions in calls if mentions]
    if not counted:
        return None
    themes, words, pairs = Counter[str](), Counter[str](), Counter[tuple[str, str]]()
    seconds: dict[str, float] = defaultdict(float)
    timed = 0
    for mentions in counted:
        is_timed = all(mention.seconds is not None for mention in mentions)
        timed += is_timed
        pairs.update(combinations(sorted(mention.theme for mention in mentions), 2))
        for mention in mentions:
            themes[mention.theme] += 1
            words[mention.theme] += mention.words
            if is_timed:
                seconds[mention.theme] += mention.seconds or 0.0

    all_words = max(words.total(), 1)
    talk = {
        name: ThemeTalk(count, count / len(counted), words[name] / all_words, seconds.get(name))
        for name, count in sorted(themes.items(), key=lambda item: (-item[1], item[0]))
    }
    commonest = sorted(pairs, key=lambda pair: (-pairs[pair], pair))[:_PAIRS]
    return EveryTheme(
        calls=len(counted),
        several=sum(len(mentions) > 1 for mentions in counted),
        timed=timed,
        themes=talk,
        pairs=[ThemePair(pair, pairs[pair]) for pair in commonest],
    )


def _seconds(theme: ThemeSpans) -> float | None:
    return _total(
        [
            None if span.start is None or span.end is None else max(span.end - span.start, 0)
            for span in theme.spans
        ]
    )


def _total(seconds: Sequence[float | None]) -> float | None:
    return None if None in seconds else sum(filter(None, seconds), 0.0)
