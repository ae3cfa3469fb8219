"""Count results by theme: in all, by period and by any metadata column."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, Literal, NamedTuple, get_args

from qindex.callers import number_callers
from qindex.errors import InputError, UsageError
from qindex.evaluation.metrics import wilson_interval
from qindex.labels import column_key, label_key, without_zero_fraction
from qindex.reports.mentions import (
    EveryTheme,
    Mention,
    count_every_theme,
    mentions_of,
    with_correction,
)
from qindex.reports.significance import changed_rows
from qindex.results import NewGroup, Result

By = Literal["day", "week"]
Kind = Literal["theme", "new", "doubtful", "unmatched"]

BLANK = "(blank)"

_MAX_DAYS = 31  # a longer span goes by week, unless days are asked for
_WORDS, _EXAMPLES = 20, 3
_MIN_CALLERS = 2  # a word of one caller is more often a name or a mishearing than a theme
_SAME_GROUP_OVERLAP = 0.4


class Outcome(NamedTuple):
    """What a call is counted under. `name` is empty for doubtful and unmatched calls."""

    kind: Kind
    name: str = ""

    def __str__(self) -> str:
        return {"theme": self.name, "new": f"(new) {self.name}"}.get(self.kind, f"({self.kind})")


DOUBTFUL, UNMATCHED = Outcome("doubtful"), Outcome("unmatched")


@dataclass(frozen=True)
class Share:
    """Some of the calls. The 95% interval allows for chance, and not for wrong themes."""

    calls: int
    share: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Breakdown:
    """How some calls divide up. Each of the `calls` is in exactly one share.

    Attributes:
        themes: the accepted and the corrected calls.
        new: the calls of each new group, by its name.
    """

    calls: int
    themes: dict[str, Share]
    new: dict[str, Share]
    doubtful: Share
    unmatched: Share

    def shares(self) -> dict[Outcome, Share]:
        """Every share: the themes, the new groups, then the calls that have neither."""
        return {
            **{Outcome("theme", name): share for name, share in self.themes.items()},
            **{Outcome("new", name): share for name, share in self.new.items()},
            DOUBTFUL: self.doubtful,
            UNMATCHED: self.unmatched,
        }

    def parts(self) -> list[tuple[str, Share]]:
        """Like `shares`, under the names that a report prints."""
        return [(str(outcome), share) for outcome, share in self.shares().items()]


@dataclass(frozen=True)
class Shift:
    """A share that differs between the last two periods by more than chance explains."""

    kind: Kind
    name: str
    before: Share
    after: Share


@dataclass(frozen=True)
class NewTheme:
    """A group of calls that the index has no theme for, with masked passages of typical ones."""

    name: str
    calls: int
    words: list[str]
    examples: list[str]


@dataclass(frozen=True)
class Trends:
    """A report's figures. Themes run from the commonest, and `periods` go by their first day.

    Attributes:
        changes: what changed between the last two periods, the most certain first.
        new_themes: the new groups that no reviewer has named yet, largest first.
        columns: for each column asked for, a breakdown of each value that lists only its themes.
        undated: calls that are in the total, and in no period.
        repeated: results that were dropped because a later one had the same id and date.
        corrected: calls that are counted under a reviewer's label.
        unmatched_words: words rare in the index, with the number of unmatched calls that say each.
        doubtful_words: the same for doubtful calls.
        every_theme: each call counted under all its themes, if the results have spans.
    """

    total: Breakdown
    by: By
    periods: dict[date, Breakdown]
    changes: list[Shift]
    new_themes: list[NewTheme]
    columns: dict[str, dict[str, Breakdown]]
    undated: int
    repeated: int
    corrected: int
    unmatched_words: dict[str, int]
    doubtful_words: dict[str, int]
    every_theme: EveryTheme | None


class _Counted(NamedTuple):
    """The little that a report keeps of each result."""

    id: str
    day: date | None
    outcome: Outcome
    new_group: NewGroup | None
    unusual_words: list[str]
    metadata: Mapping[str, Any]
    mentions: list[Mention]
    is_divided: bool  # in doubt only because it has several themes


def report(
    results: Iterable[Result],
    *,
    by: By | None = None,
    breakdown: Sequence[str] | str = (),
    corrections: Mapping[str, str] | None = None,
    date_column: str | None = None,
    date_format: str | None = None,
) -> Trends:
    """Count results by theme and by period. A week starts on Monday.

    Args:
        results: of one query or many. Of results with the same id and date, the last one counts.
        by: by default "day" for up to a month of calls, and "week" for more.
        breakdown: metadata columns, such as "team", to count each value of separately.
        corrections: the reviewers' label for some ids. These calls count under that label.
        date_column: the metadata that dates a call; by default "date", if there is one.
        date_format: as `strptime` takes it, for dates that are not ISO 8601.

    Raises:
        UsageError: `by` is neither "day" nor "week".
        InputError: there are no results, a date cannot be read, no result has a column that was
            named, or the corrections match no result.
    """
    if by not in (None, *get_args(By)):
        raise UsageError(f"by must be day or week, not {by!r}")
    column, read = date_column or "date", 0
    latest: dict[tuple[str, datetime | None], _Counted] = {}
    for result in results:
        time = _time_of(result, column, date_format)
        latest[result.id, time] = _counted(result, time.date() if time else None)
        read += 1
    if not latest:
        raise InputError("there are no results to report on")
    calls, corrected = _correct(list(latest.values()), corrections or {})
    calls, new_themes = _gather_new_themes(calls)

    days = sorted({call.day for call in calls if call.day})
    if not days and (by or date_column or date_format):
        raise InputError(
            f"no result has the metadata {column!r}; name the dates with `date_column=...`"
        )
    by = by or ("week" if days and (days[-1] - days[0]).days >= _MAX_DAYS else "day")
    start_of = {day: day - timedelta(day.weekday() if by == "week" else 0) for day in days}
    in_period = {start: Counter[Outcome]() for start in start_of.values()}
    for call in calls:
        if call.day:
            in_period[start_of[call.day]][call.outcome] += 1

    total = Counter(call.outcome for call in calls)
    order = sorted(total, key=lambda outcome: (-total[outcome], outcome.name))
    periods = {start: _breakdown(counts, order) for start, counts in in_period.items()}
    callers = number_callers([call.metadata for call in calls])
    columns = [breakdown] if isinstance(breakdown, str) else breakdown
    return Trends(
        total=_breakdown(total, order),
        by=by,
        periods=periods,
        changes=_changes(*list(periods.values())[-2:]) if len(periods) > 1 else [],
        new_themes=new_themes,
        columns={name: _by_column(calls, name) for name in columns},
        undated=sum(call.day is None for call in calls),
        repeated=read - len(calls),
        corrected=corrected,
        unmatched_words=_recurring_words(calls, callers, UNMATCHED),
        doubtful_words=_recurring_words(calls, callers, DOUBTFUL),
        every_theme=count_every_theme(
            call.mentions for call in calls if call.outcome.kind == "theme" or call.is_divided
        ),
    )


trends = report


def _counted(result: Result, day: date | None) -> _Counted:
    outcome = UNMATCHED if result.status == "no-match" else DOUBTFUL
    if result.status == "accepted" and result.label is not None:
        outcome = Outcome("theme", result.label)
    mentions = mentions_of(result)
    return _Counted(
        result.id,
        day,
        outcome,
        result.new_group,
        result.unusual_words,
        result.metadata,
        mentions,
        is_divided=result.reason == "ambiguous" and len(mentions) > 1,
    )


def _cell(metadata: Mapping[str, Any], column: str) -> str:
    """A column's value as text, or "" if it has none. Names match as they do in the readers."""
    name = column_key(column)
    value = next((value for key, value in metadata.items() if column_key(key) == name), None)
    return "" if value is None else str(value).strip()


def _time_of(result: Result, column: str, form: str | None) -> datetime | None:
    """The time as it is written, in the call's own time zone."""
    if not (text := _cell(result.metadata, column)):
        return None
    try:
        return datetime.strptime(text, form) if form else datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"the {column} of call {result.id!r}, {text[:40]!r}, is not {form or 'ISO 8601'}; "
            'give its form, as in `date_format="%d/%m/%Y"`'
        ) from None


def _correct(calls: list[_Counted], labels: Mapping[str, str]) -> tuple[list[_Counted], int]:
    """The calls with the reviewers' labels in place, and how many have one."""
    spelling = {label_key(name): name for _, name in {call.outcome for call in calls} if name}
    rows = [row for row, call in enumerate(calls) if call.id in labels]
    if labels and not rows:
        raise InputError(f"no correction matches a result; the first is for {next(iter(labels))!r}")
    for row in rows:
        label = labels[calls[row].id]
        outcome = Outcome("theme", spelling.setdefault(label_key(label), label))
        mentions = with_correction(calls[row].mentions, outcome.name)
        calls[row] = calls[row]._replace(outcome=outcome, new_group=None, mentions=mentions)
    return calls, len(rows)


def _gather_new_themes(calls: list[_Counted]) -> tuple[list[_Counted], list[NewTheme]]:
    """Count flagged calls under their group. Groups of several batches merge if their words do."""
    rows_of: dict[tuple[str, tuple[str, ...]], list[int]] = defaultdict(list)
    for row, call in enumerate(calls):
        if call.new_group:
            rows_of[call.new_group.name, tuple(call.new_group.words)].append(row)
    words_of: dict[str, tuple[str, ...]] = {}
    members: dict[str, list[int]] = defaultdict(list)
    for (name, words), rows in sorted(rows_of.items(), key=lambda item: (-len(item[1]), item[0])):
        least = max(_SAME_GROUP_OVERLAP * len(words), 1)
        alike = (known for known, its in words_of.items() if len({*its} & {*words}) >= least)
        name = next(alike, name)
        words_of.setdefault(name, words)
        members[name] += rows

    themes = []
    for name, rows in sorted(members.items(), key=lambda item: -len(item[1])):
        examples = []
        for row in rows:
            calls[row] = calls[row]._replace(outcome=Outcome("new", name))
            if (group := calls[row].new_group) and group.example:
                examples.append(group.example)
        themes.append(NewTheme(name, len(rows), list(words_of[name]), examples[:_EXAMPLES]))
    return calls, themes


def _breakdown(counts: Counter[Outcome], order: Sequence[Outcome]) -> Breakdown:
    total = counts.total()
    # Thousands of themes have only a few distinct counts.
    share = {n: Share(n, n / total, wilson_interval(n, total)) for n in {0, *counts.values()}}
    return Breakdown(
        calls=total,
        themes={each.name: share[counts[each]] for each in order if each.kind == "theme"},
        new={each.name: share[counts[each]] for each in order if each.kind == "new"},
        doubtful=share[counts[DOUBTFUL]],
        unmatched=share[counts[UNMATCHED]],
    )


def _changes(previous: Breakdown, last: Breakdown) -> list[Shift]:
    outcomes = list(last.shares())
    before, after = list(previous.shares().values()), list(last.shares().values())
    rows = changed_rows([share.calls for share in before], [share.calls for share in after])
    return [Shift(*outcomes[row], before[row], after[row]) for row in rows]


def _by_column(calls: list[_Counted], column: str) -> dict[str, Breakdown]:
    """A breakdown for each value of a column, from the commonest value."""
    counts: dict[str, Counter[Outcome]] = defaultdict(Counter)
    for call in calls:
        counts[without_zero_fraction(_cell(call.metadata, column)) or BLANK][call.outcome] += 1
    if counts.keys() == {BLANK}:
        known = ", ".join(sorted({key for call in calls for key in call.metadata})) or "none"
        raise InputError(f"no result has the metadata {column!r}; they have: {known}")
    return {
        value: _breakdown(counts[value], [outcome for outcome, _ in counts[value].most_common()])
        for value in sorted(counts, key=lambda value: (-counts[value].total(), value))
    }


def _recurring_words(calls: list[_Counted], callers: list[int], kind: Outcome) -> dict[str, int]:
    """The unusual words that several callers said, with the number of calls that have each."""
    said_by: dict[str, list[int]] = defaultdict(list)
    for call, caller in zip(calls, callers, strict=True):
        if call.outcome == kind:
            for word in call.unusual_words:
                said_by[word].append(caller)
    shared = [word for word, each in said_by.items() if len(set(each)) >= _MIN_CALLERS]
    shared.sort(key=lambda word: (-len(said_by[word]), word))
    return {word: len(said_by[word]) for word in shared[:_WORDS]}
