"""Calls in progress, which arrive on a pipe a turn at a time."""

from itertools import count
from typing import Any

from msgspec.structs import replace

from qindex.readers.drafts import Draft
from qindex.readers.sources import Source
from qindex.readers.tables.rows import draft_of_record
from qindex.readers.transcripts.content import cleaned
from qindex.readers.transcripts.dialogue import turns_of_text

# Nothing says when a call with an id has ended, so the one that was silent longest is forgotten.
_MAX_OPEN_CALLS = 10_000


class OpenCalls:
    """The turns heard so far of each call in one source.

    A line of text, or a JSON object with a text, is the next turn of a call. An object with a list
    of turns is the whole call so far. Lines without an id are one call, until a blank line.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._calls: dict[str, Draft] = {}
        self._names = (f"call-{number}" for number in count(1))
        self._unnamed: str | None = None

    def add_text(self, line: str) -> Draft:
        """The call so far, after a line such as "Agent: hello". Raises `ContentError`."""
        return self._add(Draft(turns=turns_of_text(line)), is_whole=False)

    def add_record(self, value: Any) -> Draft:
        """The call so far, after a decoded JSON object. Raises `ContentError`."""
        draft, layout = draft_of_record(value, self._source)
        if "turns" not in layout.roles:
            _move_times(draft)
        return self._add(draft, is_whole="turns" in layout.roles)

    def _add(self, draft: Draft, *, is_whole: bool) -> Draft:
        if draft.id is None:
            if is_whole:
                return draft
            draft.id = self._unnamed = self._unnamed or next(self._names)
        if not is_whole and (earlier := self._calls.get(draft.id)):
            draft.turns = [*earlier.turns, *draft.turns]
            draft.metadata = earlier.metadata | draft.metadata
        cleaned(draft.turns)  # refuses a call that has grown too long
        self._calls.pop(draft.id, None)
        self._calls[draft.id] = replace(draft)
        if len(self._calls) > _MAX_OPEN_CALLS:
            del self._calls[next(iter(self._calls))]
        return draft

    def end_unnamed(self) -> None:
        """End the call that lines without an id belong to."""
        self._calls.pop(self._unnamed or "", None)
        self._unnamed = None


def _move_times(draft: Draft) -> None:
    """A turn's `start` and `end`, in seconds, would otherwise be the call's metadata."""
    for name in ("start", "end"):
        if len(draft.turns) == 1 and type(draft.metadata.get(name)) in (int, float):
            draft.turns = [replace(draft.turns[0], **{name: float(draft.metadata.pop(name))})]
