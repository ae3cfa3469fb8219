"""Everything that the review screen shows about one call."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from qindex import Call, Index, Result
from qindex.review_store import Item
from qindex.service.workbench.transcript import Line, TimelinePart, lines_of, timeline_of

_CACHED_CARDS = 16
_CHOICES = 5
_NEIGHBORS = 4
_REASONS = {
    "ambiguous": "The index is torn between themes.",
    "unfamiliar": "This call is unlike any stored call.",
    "too-short": "This call is too short to be sure of.",
    "too-few-labels": "The index has too few labelled calls to be sure.",
}


class Card(NamedTuple):
    """`choices` are the themes on offer, best first, with their shares of the vote."""

    call: Call
    result: Result
    reason: str
    choices: dict[str, float]
    lines: list[Line]
    timeline: list[TimelinePart]


# The last few cards of each loaded index. They go when a newer version of the index replaces it.
_recent = WeakKeyDictionary[Index, tuple[tuple[Item, Card], ...]]()


def card_of(index: Index, item: Item) -> Card:
    """An item's card. It is cached, so it can be made while the reviewer reads the one before."""
    for known, card in _recent.get(index, ()):
        if known == item:
            return card
    card = _make_card(index, item)
    _recent[index] = ((item, card), *_recent.get(index, ()))[:_CACHED_CARDS]
    return card


def _make_card(index: Index, item: Item) -> Card:
    """Ask the index again, so that the card reflects the decisions applied since the upload."""
    if item.call is None:
        (call,) = index.calls([item.id])
        (result,) = index.query_stored(
            [item.id], top=_NEIGHBORS, explain=True, spans=bool(index.themes)
        )
    else:
        call = item.call
        (result,) = index.query([call], top=_NEIGHBORS, explain=True, spans=bool(index.themes))
    leading = [item.suggested or result.label, *call.labels]
    themes = list(dict.fromkeys(filter(None, [*leading, *result.votes])))[:_CHOICES]
    return Card(
        call=call,
        result=result,
        reason=_reason(item, call),
        choices={theme: result.votes.get(theme, 0.0) for theme in themes},
        lines=lines_of(call, result),
        timeline=timeline_of(result),
    )


def _reason(item: Item, call: Call) -> str:
    """Why the call was sent to review."""
    if item.result is None:
        labels = " and ".join(f"“{label}”" for label in call.labels)
        stored = f"It is labelled {labels}" if labels else "It has no label"
        link = "and" if item.suggested in call.labels else "but"  # it may have been relabelled
        return f"{stored}, {link} its nearest calls suggest “{item.suggested}”."
    if group := item.result.new_group:
        return f"This looks like a new theme, “{group.name}”. Discover can label its whole group."
    if item.result.status == "no-match":
        return "No labelled call shares a word with this one."
    return _REASONS.get(item.result.reason or "", "The index is not sure enough of this call.")
