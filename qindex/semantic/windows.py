"""Cut a call into windows that are short enough for a sentence encoder to read whole."""

import math
import re
from collections.abc import Iterable, Iterator

# About 100 tokens of English. Sentence encoders are trained on 128 or fewer. Counting UTF-8 bytes
# instead of words keeps that true of scripts that are written without spaces.
WINDOW_BYTES = 400

_WORD = re.compile(r"\S{1,100}\s?")


def split_windows(turns: Iterable[str]) -> list[str]:
    """Pack consecutive turns into windows. A turn is split only if it is longer than a window.

    Every character other than white space is in exactly one window.
    """
    pieces = (piece for turn in turns for piece in _split_turn(" ".join(turn.split())))
    return list(_pack(pieces, WINDOW_BYTES))


def _split_turn(turn: str) -> Iterator[str]:
    size = len(turn.encode())
    if size <= WINDOW_BYTES:
        return iter([f"{turn} "] if turn else [])
    # Pieces of about equal size, so that the last is not a few words without their context.
    even_size = size // math.ceil(size / WINDOW_BYTES) + 20
    return (f"{piece} " for piece in _pack(_WORD.findall(turn), min(even_size, WINDOW_BYTES)))


def _pack(pieces: Iterable[str], limit: int) -> Iterator[str]:
    window, size = "", 0
    for piece in pieces:
        piece_size = len(piece.encode())
        if window and size + piece_size > limit:
            yield window.rstrip()
            window, size = "", 0
        window, size = window + piece, size + piece_size
    if window:
        yield window.rstrip()
