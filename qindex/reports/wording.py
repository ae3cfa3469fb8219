"""The sentences and selections that a report's page, plots and terminal view share."""

from collections.abc import Mapping

from qindex.reports.mentions import EveryTheme
from qindex.reports.trends import Breakdown, Outcome, Share, Shift, Trends

# Two calls can share a rare word by accident, so a person is shown only those of more calls.
_MIN_CALLS_SHOWN = 3


def compared_periods(trends: Trends) -> str:
    """The two compared periods in words, and any that were passed over. There must be two."""
    assert trends.compared
    before, after = trends.compared
    week = "the week of " if trends.by == "week" else ""
    names = {start: f"{week}{start.day} {start:%B %Y}" for start in trends.periods}
    text = f"{names[after]}, compared with {names[before]}"
    if skipped := [name for start, name in names.items() if before < start != after]:
        text += f" (too few calls to compare: {', '.join(skipped)})"
    return text


def describe_shift(shift: Shift) -> str:
    """One change as a sentence."""
    subject = {
        "theme": f"Calls about “{shift.name}”",
        "new": f"Calls in the new group “{shift.name}”",
        "doubtful": "Calls that need review",
        "unmatched": "Calls unlike any known call",
    }[shift.kind]
    before, after = shift.before, shift.after
    rose = shift.direction == "up"
    old, new, whole = before.share, after.share, "all calls"
    if not (new > old if rose else new < old):
        (old, new), whole = shift.tested_shares, "the calls not listed above"
    return (
        f"{subject} {'rose' if rose else 'fell'} from {old:.1%} to {new:.1%} of {whole} "
        f"({before.calls:,} to {after.calls:,})."
    )


def clock(seconds: float | None) -> str:
    """A duration in hours, minutes and seconds."""
    if seconds is None:
        return "–"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def describe_every_theme(every: EveryTheme) -> str:
    """Which calls are counted under each of their themes."""
    text = f"{every.several:,} of the {every.calls:,} calls counted have several themes."
    if 0 < every.timed < every.calls:
        text += f" Talk time covers the {every.timed:,} that have times."
    return text


def largest_shares(total: Breakdown, themes: int) -> dict[Outcome, Share]:
    """The shares that have calls, with only so many of the largest themes and new groups."""
    hidden = {Outcome("theme", name) for name in list(total.themes)[themes:]}
    hidden |= {Outcome("new", name) for name in list(total.new)[themes:]}
    shares = total.shares().items()
    return {outcome: share for outcome, share in shares if share.calls and outcome not in hidden}


def notable_words(words: Mapping[str, int]) -> dict[str, int]:
    """Those of a report's unusual words that are worth a reader's time."""
    return {word: calls for word, calls in words.items() if calls >= _MIN_CALLS_SHOWN}
