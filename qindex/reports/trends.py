"""Count results by theme: in all, by period and by any metadata column."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from os import PathLike
from typing import Any, Literal, NamedTuple, get_args

from qindex.callers import number_callers
from qindex.errors import InputError, UsageError
from qindex.evaluation.metrics import wilson_interval
from qindex.labels import column_key, label_key, without_zero_fraction
from qindex.readers.columns import Columns
from qindex.readers.labels import label_rows
from qindex.readers.sources import Context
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
Direction = Literal["up", "down"]
# The reviewers' labels, each under a call's id, or under its id and its date as written.
Corrections = Mapping[str, str] | Mapping[str | tuple[str, str], str]

BLANK = "(blank)"

_MAX_DAYS = 31  # a longer span goes by week, unless days are asked for
_WORDS, _EXAMPLES = 20, 3
_MIN_CALLERS = 2  # a word of one caller is more often a name or a mishearing than a theme
_SAME_GROUP_OVERLAP = 0.4
# A period is compared only if it has this share of the mean calls of the periods before it.
_MIN_PERIOD_SHARE = 0.1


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
    """A share that differs between two periods by more than chance explains.

    Attributes:
        before, after: its shares of all calls.
        tested_shares: its two shares of the calls that no earlier shift in the list counts.
        direction: how those moved. A surge elsewhere can move its share of all calls the other way.
    """

    kind: Kind
    name: str
    before: Share
    after: Share
    tested_shares: tuple[float, float]
    direction: Direction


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
        compared: the last two periods, passing over any with far fewer calls than those before
            it. None if there are not two periods.
        changes: what changed between those two, the most certain first.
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
    compared: tuple[date, date] | None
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
    time: datetime | None
    outcome: Outcome
    new_group: NewGroup | None
    unusual_words: list[str]
    metadata: Mapping[str, Any]
    mentions: list[Mention]
    is_divided: bool  # in doubt only because it has several themes

    @property
    def day(self) -> date | None:
        return self.time.date() if self.time else None


def report(
    results: Iterable[Result],
    *,
    by: By | None = None,
    breakdown: Sequence[str] | str = (),
    corrections: Corrections | None = None,
    date_column: str | None = None,
    date_format: str | None = None,
) -> Trends:
    """Count results by theme and by period. A week starts on Monday.

    Args:
        results: of one query or many. Of results with the same id and date, the last one counts.
        by: by default "day" for up to a month of calls, and "week" for more.
        breakdown: metadata columns, such as "team", or "group", to count each value of separately.
        corrections: the reviewers' label for some calls, which then count under it. A key is an
            id, or a pair of an id and the call's date. If it fits several calls, it corrects the
            last that was not accepted, or else the last.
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
        time = _read_time(_cell(result.metadata, column), result.id, column, date_format)
        latest[result.id, time] = _counted(result, time)
        read += 1
    if not latest:
        raise InputError("there are no results to report on")
    calls = list(latest.values())
    labels = _corrected_rows(calls, corrections or {}, column, date_format)
    calls = _correct(calls, labels)
    calls, new_themes = _gather_new_themes(calls)

    days = sorted({day for call in calls if (day := call.day)})
    if not days and (by or date_column or date_format):
        raise InputError(
            f"no result has the metadata {column!r}; name the dates with `date_column=...`"
        )
    by = by or ("week" if days and (days[-1] - days[0]).days >= _MAX_DAYS else "day")
    start_of = {day: day - timedelta(day.weekday() if by == "week" else 0) for day in days}
    in_period = {start: Counter[Outcome]() for start in start_of.values()}
    for call in calls:
        if day := call.day:
            in_period[start_of[day]][call.outcome] += 1

    total = Counter(call.outcome for call in calls)
    order = sorted(total, key=lambda outcome: (-total[outcome], outcome.name))
    periods = {start: _breakdown(counts, order) for start, counts in in_period.items()}
    compared = _periods_to_compare(periods)
    callers = number_callers([call.metadata for call in calls])
    columns = [breakdown] if isinstance(breakdown, str) else breakdown
    return Trends(
        total=_breakdown(total, order),
        by=by,
        periods=periods,
        compared=compared,
        changes=_changes(*(periods[start] for start in compared)) if compared else [],
        new_themes=new_themes,
        columns={name: _by_column(calls, name) for name in columns},
        undated=sum(call.time is None for call in calls),
        repeated=read - len(calls),
        corrected=len(labels),
        unmatched_words=_recurring_words(calls, callers, UNMATCHED),
        doubtful_words=_recurring_words(calls, callers, DOUBTFUL),
        every_theme=count_every_theme(
            call.mentions for call in calls if call.outcome.kind == "theme" or call.is_divided
        ),
    )


trends = report


def read_corrections(*paths: str | PathLike[str], date_column: str | None = None) -> Corrections:
    """Read filled review sheets, or any tables of ids and labels, for `report`.

    A row with a date corrects only the call of that date. Of several labels, the first counts.

    Raises:
        InputError: a table is bad, gives an id two labels, or holds qindex's own predictions.
    """
    corrections: dict[str | tuple[str, str], str] = {}
    for path in paths:
        rows = label_rows(path, Context(Columns(None).for_labels(), None), merge_rows=False)
        for id_, row in rows.items():
            if row.labels:
                written = _cell(row.metadata, date_column or "date")
                corrections[(id_, written) if written else id_] = row.labels[0]
    return corrections


def _counted(result: Result, time: datetime | None) -> _Counted:
    outcome = UNMATCHED if result.status == "no-match" else DOUBTFUL
    if result.status == "accepted" and result.label is not None:
        outcome = Outcome("theme", result.label)
    mentions = mentions_of(result)
    return _Counted(
        result.id,
        time,
        outcome,
        result.new_group,
        result.unusual_words,
        {**result.metadata, "group": result.group} if result.group else result.metadata,
        mentions,
        is_divided=result.reason == "ambiguous" and len(mentions) > 1,
    )


def _cell(metadata: Mapping[str, Any], column: str) -> str:
    """A column's value as text, or "" if it has none. Names match as they do in the readers."""
    name = column_key(column)
    value = next((value for key, value in metadata.items() if column_key(key) == name), None)
    return "" if value is None else str(value).strip()


def _read_time(text: str, id_: str, column: str, form: str | None) -> datetime | None:
    """The time as it is written, in the call's own time zone."""
    if not text:
        return None
    try:
        return datetime.strptime(text, form) if form else datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"the {column} of call {id_!r}, {text[:40]!r}, is not {form or 'ISO 8601'}; "
            'give its form, as in `date_format="%d/%m/%Y"`'
        ) from None


def _corrected_rows(
    calls: list[_Counted], corrections: Corrections, column: str, form: str | None
) -> dict[int, str]:
    """The reviewers' labels, by the row of the one call that each is for."""
    if not corrections:
        return {}
    rows_of: dict[str, list[int]] = defaultdict(list)
    for row, call in enumerate(calls):
        rows_of[call.id].append(row)
    labels: dict[int, str] = {}
    for key, label in corrections.items():
        id_, written = (key, "") if isinstance(key, str) else key
        time = _read_time(written, id_, column, form)
        rows = [row for row in rows_of[id_] if _may_be_at(calls[row], time)]
        # Reviewers are shown the calls that were not accepted.
        reviewed = [row for row in rows if calls[row].outcome.kind != "theme"]
        if rows:
            labels[max(reviewed or rows)] = label
    if not labels:
        first = next(iter(corrections))
        raise InputError(f"no correction matches a result; the first is for {first!r}")
    return labels


def _may_be_at(call: _Counted, time: datetime | None) -> bool:
    """A missing date fits any call, and a date without a time fits any call of that day."""
    if time is None or call.time in (None, time):
        return True
    return time.time() == datetime.min.time() and time.date() == call.day


def _correct(calls: list[_Counted], labels: Mapping[int, str]) -> list[_Counted]:
    """The calls with the reviewers' labels in place."""
    spelling = {label_key(name): name for _, name in {call.outcome for call in calls} if name}
    for row, label in labels.items():
        outcome = Outcome("theme", spelling.setdefault(label_key(label), label))
        mentions = with_correction(calls[row].mentions, outcome.name)
        calls[row] = calls[row]._replace(outcome=outcome, new_group=None, mentions=mentions)
    return calls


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


def _periods_to_compare(periods: Mapping[date, Breakdown]) -> tuple[date, date] | None:
    """A few calls just after midnight make a period of their own, in which no change can show."""
    if len(periods) < 2:
        return None
    full, earlier_calls = [], 0
    for earlier, (start, period) in enumerate(periods.items()):
        if period.calls * earlier >= _MIN_PERIOD_SHARE * earlier_calls:
            full.append(start)
        earlier_calls += period.calls
    *_, before, after = full if len(full) > 1 else periods
    return before, after


def _changes(previous: Breakdown, last: Breakdown) -> list[Shift]:
    outcomes = list(last.shares())
    before, after = list(previous.shares().values()), list(last.shares().values())
    rows = changed_rows([share.calls for share in before], [share.calls for share in after])
    shifts, rest_before, rest_after = [], previous.calls, last.calls
    for row in rows:
        old, new = before[row].calls / rest_before, after[row].calls / rest_after
        direction: Direction = "up" if new > old else "down"
        shifts.append(Shift(*outcomes[row], before[row], after[row], (old, new), direction))
        rest_before -= before[row].calls
        rest_after -= after[row].calls
    return shifts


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
