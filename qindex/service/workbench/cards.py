"""Everything that the review screen shows about one call."""

from typing import NamedTuple

from qindex import Call, Index, Result
from qindex.review_store import Item
from qindex.service.workbench.transcript import Line, TimelinePart, lines_of, timeline_of

_CHOICES = 5
_NEIGHBORS = 4
_REASONS = {
    "ambiguous": "The index is torn between themes.",
    "unfamiliar": "This call is unlike any stored call.",
    "too-short": "This call is too short to be sure of.",
    "too-few-labels": "The index has too few labelled calls to be sure.",
    "new-theme": "This call is one of a group that looks like a new theme. Discover shows it.",
}


class Card(NamedTuple):
    """`choices` are the themes on offer, best first, with their shares of the vote."""

    call: Call
    result: Result
    reason: str
    choices: dict[str, float]
    lines: list[Line]
    timeline: list[TimelinePart]


def card_of(index: Index, item: Item) -> Card:
    """Ask the index again, so that the card reflects the decisions applied since the upload."""
    if item.call is None:
        (call,) = index.calls([item.id])
        (result,) = index.query_stored([item.id], top=_NEIGHBORS, explain=True)
    else:
        call = item.call
        (result,) = index.query([call], top=_NEIGHBORS, explain=True)
    leading = [item.suggested, call.label] if item.suggested else [result.label]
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
        return f"It is labelled “{call.label}”, but its nearest calls suggest “{item.suggested}”."
    if item.result.status == "no-match":
        return "No labelled call shares a word with this one."
    return _REASONS.get(item.result.reason or "", "The index is not sure enough of this call.")
