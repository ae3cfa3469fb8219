"""The calls' original text, in blocks that are compressed one by one.

A block is a Zstandard frame of JSON lines, one for each call. Whether a call ends its block depends
on that call alone. Erasing a call therefore rewrites only the blocks beside it, and leaves the
same bytes as if it had never been stored.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import zstandard

from qindex.calls import Turn
from qindex.runtime.arrays import I64, U8, U64, Growing, is_ragged

_MEAN_BLOCK_BYTES = 1 << 17
_LEVEL = 2

# Checks the bytes start:stop of the compressed data before they are read.
Verify = Callable[[int, int], object]


class _Line(msgspec.Struct, array_like=True, gc=False):
    """One call. Its times are empty lists if no turn has any."""

    speakers: list[str]
    texts: list[str]
    starts: list[float | None]
    ends: list[float | None]


_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder(_Line).decode


class TextBlocks(NamedTuple):
    """Block b is data[offsets[b]:offsets[b + 1]]. Its first call is row row_offsets[b]."""

    data: U8
    offsets: I64
    row_offsets: I64

    def turns(self, rows: I64, verify: Verify) -> Iterator[list[Turn]]:
        """The turns of each row. Ascending rows are the fastest."""
        for block, positions in self.runs(rows):
            lines = self.lines(block, verify)
            for line in (_decode(lines[position]) for position in positions.tolist()):
                times = (line.starts, line.ends) if line.starts else ()
                yield list(map(Turn, line.speakers, line.texts, *times))

    def runs(self, rows: I64) -> Iterator[tuple[int, I64]]:
        """Each run of rows that lie in one block: the block, and their positions in it."""
        blocks = np.searchsorted(self.row_offsets, rows, side="right") - 1
        starts = np.flatnonzero(np.diff(blocks, prepend=-1))
        positions = np.split(rows - self.row_offsets[blocks], starts[1:])
        return zip(blocks[starts].tolist(), positions, strict=False)

    def frame(self, block: int, verify: Verify) -> U8:
        start, stop = self.offsets[block : block + 2].tolist()
        verify(start, stop)
        return self.data[start:stop]

    def lines(self, block: int, verify: Verify) -> list[bytes]:
        try:
            return zstandard.decompress(self.frame(block, verify).data).split(b"\n")
        except zstandard.ZstdError as error:
            raise ValueError(f"a block of text cannot be decompressed: {error}") from None

    def has_rows(self, rows: int) -> bool:
        blocks = len(self.offsets) - 1
        return is_ragged(self.offsets, blocks, len(self.data)) and is_ragged(
            self.row_offsets, blocks, rows
        )


class TextWriter:
    """Appends calls to `TextBlocks`. Each call comes with the hash of its id."""

    def __init__(self) -> None:
        self._data, self._offsets, self._row_offsets = Growing(np.uint8), [0], [0]
        self._lines: list[bytes] = []
        self._compress = zstandard.ZstdCompressor(_LEVEL).compress

    def add(self, turns: Sequence[Turn], id_hash: int) -> None:
        starts, ends = [turn.start for turn in turns], [turn.end for turn in turns]
        if starts.count(None) + ends.count(None) == 2 * len(turns):
            starts = ends = []
        line = _Line([turn.speaker for turn in turns], [turn.text for turn in turns], starts, ends)
        try:
            self._add_line(_encode(line), id_hash)
        except (UnicodeEncodeError, TypeError):
            self.add(list(map(_plain, turns)), id_hash)

    def copy(self, blocks: TextBlocks, rows: I64, id_hashes: U64, verify: Verify) -> None:
        """Append some ascending rows of other blocks. `id_hashes` covers all their rows."""
        for block, positions in blocks.runs(rows):
            first, stop = blocks.row_offsets[block : block + 2].tolist()
            # The last block may have been cut short by the end of the input, so never copy it.
            is_whole = len(positions) == stop - first and block < len(blocks.offsets) - 2
            if is_whole and not self._lines:
                self._add_block(blocks.frame(block, verify), len(positions))
                continue
            lines = blocks.lines(block, verify)
            for position in positions.tolist():
                self._add_line(lines[position], int(id_hashes[first + position]))

    def finish(self) -> TextBlocks:
        self._end_block()
        return TextBlocks(self._data.array(), np.array(self._offsets), np.array(self._row_offsets))

    def _add_line(self, line: bytes, id_hash: int) -> None:
        self._lines.append(line)
        if id_hash % _MEAN_BLOCK_BYTES < len(line):
            self._end_block()

    def _end_block(self) -> None:
        if self._lines:
            frame = self._compress(b"\n".join(self._lines))
            self._add_block(np.frombuffer(frame, np.uint8), len(self._lines))
            self._lines = []

    def _add_block(self, frame: U8, rows: int) -> None:
        self._data.extend(frame)
        self._offsets.append(self._offsets[-1] + len(frame))
        self._row_offsets.append(self._row_offsets[-1] + rows)


def _plain(turn: Turn) -> Turn:
    """The turn without numpy's types, and with lone surrogates in its text replaced."""
    start, end = (None if time is None else float(time) for time in (turn.start, turn.end))
    return Turn("".join(turn.speaker), turn.text.encode(errors="replace").decode(), start, end)
