"""Replace personal data in calls with placeholders. docs/privacy.md says what is masked."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from qindex.calls import Call, Turn
from qindex.runtime.arrays import offsets_of
from qindex.text.emails import find_email
from qindex.text.ibans import find_iban
from qindex.text.masking_scan import CALL_END, EMAIL, IBAN, find_candidates, fold
from qindex.text.personal_data import Span, find_numbers
from qindex.text.transcripts import TurnsError

# The tokenizer keeps underscores, so each placeholder is one term.
PLACEHOLDERS = {
    "number": "MASKED_NUMBER",
    "iban": "MASKED_IBAN",
    "email": "MASKED_EMAIL",
    "code": "MASKED_CODE",
}
_MAY_BE_CONTACT = re.compile(r"@|\d(?:\W*\d){6}")
_WORD = r"(?<!\S)[(\[]?[^\W\d_]{2,}+[)\].,:;!?]?(?!\S)"
# Three words, which may spell a number, or one word beside digits or an address.
_FREE_TEXT = re.compile(rf"(?>.*?{_WORD}){{3}}|(?=.*?{_WORD}).*?(?:@|\d\W*\d\W*\d)", re.DOTALL)
# Values that have a word in them, but that calls are looked up by.
_IDENTIFIER = re.compile(
    r"""
      (?:(?:[A-Z]+|(?i:id|ref|no|customer|client|account|member|order|case|ticket))[ .:#]+){1,2}
      \+?(?:\d[ -]?){7,14}                          # ID 12345678, but no card
    | (?i:[a-z]{2}\d\d(?:\ [a-z\d]{1,4})+)          # an IBAN
    | \+?[\d ()-]{7,18}(?i:ext)\.?\ \d+             # a phone number with an extension
    | (?:[A-Z]\S*\ ){1,2}<\S+@\S+>                  # Ann Lee <ann@example.com>
    | [\d./-]{8,10}\ \d\d?:[\d:.]+\ [A-Z]{2,4}      # a time with its zone
    """,
    re.VERBOSE,
)
_METADATA_DEPTH = 32  # stops at a structure that contains itself
_BATCH_CALLS = 64  # few enough for the scan's arrays to stay in the cache


def mask_text(text: str) -> str:
    """Mask one text. Its lines are read as the turns of a call."""
    return mask_calls([Call("", None, [Turn("", text)])])[0].turns[0].text


def mask_calls(calls: Sequence[Call], counts: Counter[str] | None = None) -> list[Call]:
    """Mask long numbers, IBANs, e-mail addresses, PINs and security codes.

    Masking a second time changes nothing. Ids, labels and the metadata that calls are looked up by
    are left as they are, but sentences in metadata are masked.

    Args:
        calls: the calls to mask. A large batch is much faster than one call at a time.
        counts: if given, the masked items are added to it, by the keys of `PLACEHOLDERS`.

    Returns:
        The calls in order. One with nothing to mask is returned as the same object.

    Raises:
        InputError: a call's turns are not `Turn` objects with text.
    """
    masked = list(calls)
    counts = Counter() if counts is None else counts
    for first in range(0, len(masked), _BATCH_CALLS):
        batch = masked[first : first + _BATCH_CALLS]
        masked[first : first + _BATCH_CALLS] = _mask_batch(batch, counts)
    return masked


def _mask_batch(calls: list[Call], counts: Counter[str]) -> list[Call]:
    """Mask a list of calls in place, and return it."""
    try:
        texts = [call.text for call in calls]
        speakers = {turn.speaker for call in calls for turn in call.turns}
        hidden = {name: masked for name in speakers if (masked := _mask_name(name)) != name}
    except (AttributeError, TypeError):
        raise TurnsError from None
    if hidden:
        calls[:] = [_rename_speakers(call, hidden) for call in calls]
    _mask_turns(calls, texts, counts)
    _mask_metadata(calls, counts)
    return calls


def _mask_name(speaker: str) -> str:
    """Chat and meeting exports can name a speaker by a phone number or an address."""
    return mask_text(speaker) if _MAY_BE_CONTACT.search(speaker) else speaker


def _rename_speakers(call: Call, hidden: dict[str, str]) -> Call:
    """Use the masked names. They are numbered, so that two speakers do not become one."""
    used = dict.fromkeys(turn.speaker for turn in call.turns if turn.speaker in hidden)
    names = {name: f"{hidden[name]}_{number}" for number, name in enumerate(used, 1)}
    turns = [Turn(names.get(t.speaker, t.speaker), t.text, t.start, t.end) for t in call.turns]
    return replace(call, turns=turns) if names else call


def _mask_metadata(calls: list[Call], counts: Counter[str]) -> None:
    """Mask free text, such as a column of notes. A bare number may be a customer's id."""
    notes = {
        row: found
        for row, call in enumerate(calls)
        if call.metadata and (found := list(_free_texts(call.metadata)))
    }
    if not notes:
        return
    texts = [text for found in notes.values() for text in found]
    masked = [Call("", None, [Turn("", text)]) for text in texts]
    _mask_turns(masked, texts, counts)
    changes = {old: new.text for old, new in zip(texts, masked, strict=True) if old != new.text}
    for row, found in notes.items():
        if not changes.keys().isdisjoint(found):
            calls[row] = replace(calls[row], metadata=_replace_texts(calls[row].metadata, changes))


def _free_texts(value: object, depth: int = 0) -> Iterator[str]:
    items = value.values() if isinstance(value, Mapping) else value
    if isinstance(items, Iterable) and depth < _METADATA_DEPTH:
        for item in items:
            if isinstance(item, str):
                if " " in item and _FREE_TEXT.match(item) and not _IDENTIFIER.fullmatch(item):
                    yield item
            elif isinstance(item, dict | list | tuple):
                yield from _free_texts(item, depth + 1)


def _replace_texts(value: Any, changes: dict[str, str]) -> Any:
    if isinstance(value, Mapping):
        return {key: _replace_texts(item, changes) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replace_texts(item, changes) for item in value]
    return changes.get(value, value) if isinstance(value, str) else value


def _mask_turns(calls: list[Call], texts: list[str], counts: Counter[str]) -> None:
    rows: Sequence[int] = range(len(calls))
    while rows:
        unsettled = []
        for position, (text, candidates) in _scan(texts).items():
            spans, is_settled = _confirm(text, candidates)
            if spans:
                row = rows[position]
                calls[row] = _replace_spans(calls[row], spans)
                for span in spans:
                    counts[span.kind] += not span.continues
                if not is_settled:
                    unsettled.append(row)
        rows, texts = unsettled, [calls[row].text for row in unsettled]


def _scan(texts: list[str]) -> dict[int, tuple[str, list[list[int]]]]:
    """The folded text and the candidates of each text that has any, by its position."""
    folded = fold(CALL_END.join([*texts, ""]))
    found: dict[int, tuple[str, list[list[int]]]] = {}
    if len(candidates := find_candidates(folded)):
        offsets = offsets_of([len(text) + 1 for text in texts])
        positions = offsets.searchsorted(candidates[:, 1], side="right") - 1
        candidates[:, 1:] -= offsets[positions, np.newaxis]
        for position, candidate in zip(positions.tolist(), candidates.tolist(), strict=True):
            if position not in found:
                text = folded[offsets[position] : offsets[position + 1] - 1].decode().lower()
                found[position] = text + "\n", []
            found[position][1].append(candidate)
    return found


def _confirm(text: str, candidates: list[list[int]]) -> tuple[list[Span], bool]:
    """The disjoint spans to mask, and whether that settles the text.

    A placeholder changes the context of what is left around it. So the text must be scanned again
    unless each candidate was masked whole.
    """
    spans: list[Span] = []
    is_settled = True
    for kind, start, stop in candidates:
        if kind == EMAIL:
            found = list(find_email(text, start, stop))
        elif kind == IBAN:
            found = list(find_iban(text, start))
        else:
            found = find_numbers(text, start, stop, spans)
        is_number = len(found) == 1 and found[0].kind == "number"
        is_settled &= is_number and found[0].start <= start and found[0].stop == stop
        spans += found
    return spans if is_settled else _merge(spans), is_settled


def _merge(spans: list[Span]) -> list[Span]:
    """Join spans that overlap. The one that starts first, or else the longest, gives the kind."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.stop)):
        if not merged or span.start >= merged[-1].stop:
            merged.append(span)
        elif span.stop > merged[-1].stop:
            merged[-1] = merged[-1]._replace(stop=span.stop)
    return merged


def _replace_spans(call: Call, spans: list[Span]) -> Call:
    """Put placeholders in a call. The spans are positions in `call.text`."""
    turns = list(call.turns)
    offsets = list(accumulate([len(turn.text) + 1 for turn in turns], initial=0))
    for span in reversed(spans):
        row = bisect_right(offsets, span.start) - 1
        offset = offsets[row]
        turn = turns[row]
        before, after = turn.text[: span.start - offset], turn.text[span.stop - offset :]
        text = _join_words(_join_words(before, PLACEHOLDERS[span.kind]), after)
        turns[row] = Turn(turn.speaker, text, turn.start, turn.end)
    return replace(call, turns=turns)


def _join_words(left: str, right: str) -> str:
    """Concatenate, with a space if two words would otherwise become one."""
    touch = left and right and (left[-1] + right[0]).replace("_", "a").isalnum()
    return f"{left} {right}" if touch else left + right
