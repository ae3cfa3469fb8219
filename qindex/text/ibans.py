"""Recognise IBANs in folded text (see `masking_scan.fold`)."""

import re
from collections.abc import Iterator

from qindex.text.personal_data import Span

_IBAN_START = re.compile(r"[a-z]{2}\d\d[a-z\d]*")
_IBAN_GROUP = re.compile(r"[ -]([a-z\d]+)")
_IBAN_LENGTHS = range(15, 35)


def find_iban(text: str, start: int) -> Iterator[Span]:
    """Find the IBAN that begins at `start`, if there is one.

    Its checksum tells where it ends. One that was mistyped ends with its last group of digits.
    """
    if not (first := _IBAN_START.match(text, start)):
        return
    compact, stop = first[0], first.end()
    prefixes = {compact: stop}
    while len(compact) < _IBAN_LENGTHS.stop and (group := _IBAN_GROUP.match(text, stop)):
        compact, stop = compact + group[1], group.end()
        prefixes[compact] = stop
    possible = [iban for iban in prefixes if len(iban) in _IBAN_LENGTHS]
    ibans = [iban for iban in possible if _has_iban_checksum(iban) and _digits_in(iban) >= 8]
    ibans = ibans or [
        iban for iban in possible if iban[-1].isdigit() and len(iban) - _digits_in(iban) <= 7
    ]
    if ibans:
        yield Span(start, prefixes[ibans[-1]], "iban")


def _has_iban_checksum(iban: str) -> bool:
    return int("".join(str(int(character, 36)) for character in iban[4:] + iban[:4])) % 97 == 1


def _digits_in(text: str) -> int:
    return sum(map(str.isdigit, text))
