"""A table of labels, and its join to the calls."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import takewhile
from operator import eq, itemgetter
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from qindex.errors import InputError
from qindex.labels import commonest_spellings, label_key, without_zero_fraction
from qindex.readers.cells import as_category, as_labels, as_metadata, as_name, distinct_labels
from qindex.readers.columns import Columns, Layout
from qindex.readers.drafts import ContentError, Draft, some_of
from qindex.readers.folders import AUDIO, STANDARD_INPUT, File, Input, is_batch_name
from qindex.readers.formats import EXTENSIONS, read_table
from qindex.readers.sources import Context, Source
from qindex.readers.tables.label_sheets import UNLABELLED

T = TypeVar("T")

_ENDINGS = re.compile(
    f"(?:{'|'.join(map(re.escape, [*AUDIO, '.gz', *EXTENSIONS]))}){{1,3}}$", re.IGNORECASE
)
# Words in a folder's name that say what kind of file it holds, and not which calls.
_KIND_OF_FILE = re.compile(
    r"(?<![^\W_])(?:audios?|wavs?|mp3s?|flac|media|recordings?|enregistrements?|transcripts?|"
    r"transcriptions?|texts?|txt|json|vtt|srt|asr|calls|appels|data|files|raw|inputs?|outputs?|"
    r"[a-z]:$|^\w+:$)(?![^\W_])"
)


class LabelRow(NamedTuple):
    """What a table of labels says about one id, in one row or in several.

    With `unlabels`, the call loses any label that its own file gives it.
    """

    labels: tuple[str, ...]
    group: str | None
    metadata: dict[str, Any]
    unlabels: bool = False


def read_labels(
    path: Input, columns: Mapping[str, str] | None = None, encoding: str | None = None
) -> dict[str, str]:
    """Read a table's label for each id. Rows whose label is blank are left out.

    Args:
        path: a file, "-" for standard input, or a data frame.
        columns, encoding: as for `read`.

    Raises:
        InputError: the table is bad, gives an id two labels, or holds qindex's own predictions.
    """
    listed = read_label_lists(path, columns, encoding)
    for key, labels in listed.items():
        if len(labels) > 1:
            raise InputError(f"the table gives {key!r} the labels {some_of(labels)}; keep one")
    return {key: labels[0] for key, labels in listed.items()}


def read_label_lists(
    path: Input, columns: Mapping[str, str] | None = None, encoding: str | None = None
) -> dict[str, tuple[str, ...]]:
    """Like `read_labels`, for a table whose cells may each hold a list of labels."""
    context = Context(Columns(columns).for_labels(), encoding)
    rows = label_rows(path, context, merge_rows=False)
    context.columns.check_all_found()
    return {key: row.labels for key, row in rows.items() if row.labels}


def label_rows(given: Input, context: Context, *, merge_rows: bool = True) -> dict[str, LabelRow]:
    """The table by id, with each theme under its commonest spelling.

    Unless `merge_rows`, two rows with one id and different labels are an error.
    """
    if isinstance(given, str | os.PathLike):
        source = Source(None if str(given) == STANDARD_INPUT else Path(given), context)
    else:
        source = Source(given, context)
    rows: dict[str, LabelRow] = {}
    try:
        for batch in read_table(source):
            for at, cells in enumerate(zip(*batch.columns, strict=True)):
                try:
                    _add_row(rows, cells, batch.layout, source, merge_rows)
                except ContentError as fault:
                    source.reject(fault, batch.where(at))
    except ContentError as fault:
        # Never skipped: going on would leave every call without its label.
        raise source.error(fault) from None
    theme = commonest_spellings(Counter(label for row in rows.values() for label in row.labels))
    return {
        key: row._replace(labels=tuple(map(theme.__getitem__, row.labels)))
        for key, row in rows.items()
    }


def _add_row(
    rows: dict[str, LabelRow],
    cells: Sequence[Any],
    layout: Layout,
    source: Source,
    merge_rows: bool,
) -> None:
    roles = layout.roles
    if cells[roles["label"]] is UNLABELLED:
        rows.setdefault(cells[roles["id"]], LabelRow((), None, {}, unlabels=True))
        return
    key, labels = as_name(cells[roles["id"]], "id"), as_labels(cells[roles["label"]], source.note)
    if key is None:
        if labels:
            raise ContentError(f"has the label {labels[0]!r} and no id; fill it in or remove it")
        return
    group = as_category(cells[roles["group"]], "group") if "group" in roles else None
    # A copy of the transcript beside the label is no metadata.
    kept = [at for at in layout.others if at not in layout.spare_texts]
    kept += [roles["speaker"]] if "speaker" in roles else []
    metadata = as_metadata((layout.names[at], cells[at]) for at in kept)
    earlier = rows.get(key, LabelRow((), None, {}))
    merged = distinct_labels(earlier.labels + labels) if earlier.labels else labels
    if earlier.labels and merged != earlier.labels:
        if not merge_rows:
            raise ContentError(
                f"labels {key!r} as {merged[-1]!r}, and an earlier row as {merged[0]!r}; keep one"
            )
        source.note("some ids have rows with different labels; the first is the call's main theme")
    rows[key] = LabelRow(merged, earlier.group or group, metadata | earlier.metadata)


class _Name(NamedTuple):
    """An id or a path, cut up for matching.

    Attributes:
        folders: those of its folders that say which calls they hold, such as "2026-01".
        parts: all its folders, and the stem.
    """

    stem: str
    folders: tuple[str, ...]
    parts: tuple[str, ...]
    is_file: bool


@lru_cache(maxsize=4096)
def _folder_key(name: str) -> str:
    """A folder's name, or "" for one like "audio" or "transcripts", which sets no calls apart."""
    return re.sub(r"[\W_]+", " ", _KIND_OF_FILE.sub("", name.casefold())).strip()


def _name_of_key(key: str) -> _Name:
    bare = _ENDINGS.sub("", key)
    *folders, stem = parts = re.split(r"[/\\]", bare)
    keys = tuple(filter(None, map(_folder_key, folders)))
    return _Name(without_zero_fraction(stem), keys, tuple(parts), bare != key)


def _name_of_file(source: str, depth: int) -> _Name:
    """Its folders start at the one that the user gave, or at any dated folders just above that."""
    *folders, stem = parts = _ENDINGS.sub("", source).split("/")
    first = top = max(len(folders) - depth - 1, 0)
    while top and (is_batch_name(folders[top - 1]) or not _folder_key(folders[top - 1])):
        top -= 1
        first = top if is_batch_name(folders[top]) else first
    keys = tuple(filter(None, map(_folder_key, folders[first:])))
    return _Name(without_zero_fraction(stem), keys, tuple(parts), True)


class _Score(NamedTuple):
    """How well a row matches a call. Of two, the greater is the better."""

    folders: int  # how many of `_Name.folders` agree
    parts: int  # how many parts agree, from the end
    is_whole_row: bool  # whether those are all the row's parts


def _agreement(row: _Name, call: _Name) -> _Score | None:
    """Compare two names with the same stem. None if they are in different folders."""
    shared = min(len(row.folders), len(call.folders))
    if shared and row.folders[-shared:] != call.folders[-shared:]:
        return None
    parts = sum(takewhile(bool, map(eq, reversed(row.parts), reversed(call.parts))))
    return _Score(shared, parts, parts == len(row.parts))


def _only_best(scored: Iterable[tuple[_Score | None, T]]) -> T | None:
    """The item with the highest score, or None if two have it."""
    ranked = sorted((pair for pair in scored if pair[0]), key=itemgetter(0), reverse=True)
    return ranked[0][1] if ranked and (len(ranked) == 1 or ranked[0][0] != ranked[1][0]) else None


def by_stored_id(
    labels: Mapping[str, T],
    is_stored: Callable[[str], bool],
    source_of: Callable[[str], str] = lambda _: "",
) -> dict[str, T]:
    """The same labels, with each file's name replaced by the id that its call is stored under.

    Args:
        source_of: gives a stored call's `Call.source`, to keep a label off another folder's file.

    Raises:
        InputError: two rows give one call different labels.
    """

    def stored_id(key: str) -> str:
        name = _name_of_key(key)
        if not name.is_file or is_stored(key):
            return key
        forms = ("/".join(name.parts[start:]) for start in range(len(name.parts)))
        for id_ in filter(is_stored, forms):
            source = source_of(id_)
            if not source or _agreement(name, _name_of_file(source, 0)):
                return id_
        return key

    keyed: dict[str, T] = {}
    for key, label in labels.items():
        if keyed.setdefault(id_ := stored_id(key), label) != label:
            raise InputError(f"the table labels {id_!r} as {keyed[id_]!r} and {label!r}; keep one")
    return keyed


class LabelJoin:
    """Finds each call's row by its id or its file's name, and counts what does not match.

    Attributes:
        matched: the number of calls that the table labels.
        replaced: how many of those had another label in their own file.
        calls_without_row: the ids of the calls that it does not label.
        used: the table's ids that a call has matched.
    """

    def __init__(self, labels: Mapping[str, LabelRow]) -> None:
        self.matched = 0
        self.replaced = 0
        self.calls_without_row: list[str] = []
        self.labels = labels
        self.used: set[str] = set()

    @cached_property
    def _keys(self) -> dict[tuple[str, str | None], list[tuple[str, _Name]]]:
        """The rows by stem and innermost folder. The folder None lists all the rows of a stem."""
        keys = defaultdict(list)
        for key in self.labels:
            name = _name_of_key(key)
            for folder in (name.folders[-1] if name.folders else "", None):
                keys[name.stem, folder].append((key, name))
        return keys

    def _rows_for(self, call: _Name) -> list[tuple[_Score | None, str]]:
        folders = [call.folders[-1], ""] if call.folders else [None]
        rows = [row for folder in folders for row in self._keys.get((call.stem, folder), ())]
        # In an id that is no file's name, a slash marks no folder.
        rows = [row for row in rows if row[1].is_file or call.is_file or len(row[1].parts) == 1]
        return [(_agreement(name, call), key) for key, name in rows]

    def assign(self, files: Sequence[File]) -> list[File]:
        """Give each file its row. A row that fits two files equally well labels neither."""
        fits = [self._rows_for(_name_of_file(f.source, f.depth)) if f.source else [] for f in files]
        claims: dict[str, list[tuple[_Score | None, int]]] = defaultdict(list)
        for at, rows in enumerate(fits):
            for score, key in rows:
                claims[key].append((score, at))
        winners = {key: _only_best(own) for key, own in claims.items()}

        def with_row(file: File, row: str | None) -> File:
            exact = file.path.name if file.path and file.id == file.path.name else None
            siblings = tuple(with_row(sibling, row) for sibling in file.siblings)
            return replace(
                file, label_row=exact if exact in self.labels else row, siblings=siblings
            )

        return [
            with_row(file, _only_best(row for row in rows if winners[row[1]] == at))
            for at, (file, rows) in enumerate(zip(files, fits, strict=True))
        ]

    def apply(self, draft: Draft, call_id: str, file: File) -> None:
        """Give a draft the labels and the other columns of its row."""
        key = call_id if call_id in self.labels else None
        if key is None and not draft.where:
            key = file.label_row
        if key is None and draft.id:
            key = self._row_of_id(draft.id)
        row = self.labels[key] if key else LabelRow((), None, {})
        if key:
            self.used.add(key)
            draft.group, draft.metadata = row.group or draft.group, draft.metadata | row.metadata
        if row.unlabels:
            draft.labels = ()
        if not row.labels:
            self.calls_without_row.append(call_id)
            return
        self.matched += 1
        if draft.labels:
            self.replaced += label_key(draft.labels[0]) != label_key(row.labels[0])
        draft.labels = row.labels

    def _row_of_id(self, call_id: str) -> str | None:
        name = _name_of_key(call_id)
        rows = self._rows_for(name) if name.is_file or len(name.parts) == 1 else []
        # Other calls may share the stem, so the row has to name all of this one's folders.
        return _only_best(row for row in rows if row[0] and row[0].folders == len(name.folders))

    @property
    def rows_without_call(self) -> list[str]:
        """The table's labelled ids that no call has matched."""
        return [key for key, row in self.labels.items() if row.labels and key not in self.used]

    def likely_cause(self) -> str | None:
        """Why a row and a call that look alike did not match, with the fix."""
        rows, calls = self.rows_without_call, self.calls_without_row
        causes: dict[str, Callable[[str], str]] = {
            "are in different folders, or two files share the name; "
            "give each row the path of its transcript": str,
            "differ in leading zeros, which spreadsheets drop; "
            "format the id column as text": lambda stem: stem.lstrip("0"),
            "differ in letter case; write them alike": str.casefold,
        }
        for cause, simplified in causes.items() if rows else ():
            similar = {simplified(_name_of_key(key).stem): key for key in rows}
            for call_id in calls:
                if key := similar.get(simplified(_name_of_key(call_id).stem)):
                    return f"the row {key!r} and the call {call_id!r} {cause}"
        return None

    def check_matched(self, table: str) -> None:
        """Refuse a table that labels none of the calls."""
        if self.matched or not self.calls_without_row:
            return
        rows = self.rows_without_call
        cause = self.likely_cause() or (
            f"its ids are {some_of(rows, 3)}, and the calls' ids are "
            f"{some_of(self.calls_without_row, 3)}; check its id column"
            if rows
            else "it has no row with a label; fill in its label column"
        )
        raise InputError(f"{table}: labels no call, because {cause}")
