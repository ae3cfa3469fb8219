"""Read the calls and settings out of an index of format 1. Everything else is fitted again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64, xxh3_64_intdigest

from qindex.calls import Call, Turn
from qindex.errors import IndexFileError
from qindex.runtime.arrays import offsets_of
from qindex.settings import Settings
from qindex.store.datasets import reporting_damage
from qindex.store.hdf5 import AttributedArray, read_with_attributes


class Format1Shard(msgspec.Struct, frozen=True):
    name: str
    digest: int
    calls: int


@dataclass(frozen=True, eq=False)
class Format1:
    """One file of format 1. It holds either calls, or a list of the shards that hold them."""

    path: Path
    digest: int
    arrays: Mapping[str, AttributedArray]

    @property
    def settings(self) -> Settings:
        """Format 1 did not mask. Masking its calls now would change them, so it stays off."""
        with reporting_damage(self.path):
            return msgspec.convert(self._json("model/settings") | {"mask": False}, Settings)

    @property
    def tuning_trials(self) -> list[dict[str, Any]]:
        return self._json("trials", list[dict[str, Any]]) if "trials" in self.arrays else []

    @property
    def shards(self) -> list[Format1Shard]:
        return self._json("shards", list[Format1Shard]) if "shards" in self.arrays else []

    def calls(self, folder: Path) -> Iterator[Call]:
        """Format 1 kept only the words of a turn, so its text is those words, joined by spaces."""
        if not self.shards:
            with reporting_damage(self.path):
                yield from self._own_calls()
        for shard in self.shards:
            file = read_format_1(folder / Path(shard.name).name)
            if file.digest != shard.digest:
                raise IndexFileError(
                    f"{file.path} is not the shard that its manifest names; restore it"
                )
            yield from file.calls(folder)

    def _own_calls(self) -> Iterator[Call]:
        lexicon = np.array(self._json("calls/transcripts/lexicon", list[str]), object)
        speakers = np.array(self._json("calls/transcripts/speakers", list[str]), object)
        tokens, starts, turn_speakers, turn_lengths, turn_starts = (
            self._array(f"calls/transcripts/{name}")
            for name in ("tokens", "starts", "turn_speakers", "turn_lengths", "turn_starts")
        )
        columns = (self._json(f"calls/{name}") for name in ("ids", "labels", "metadata", "groups"))
        for row, (id_, label, metadata, group) in enumerate(zip(*columns, strict=True)):
            words = lexicon[tokens[starts[row] : starts[row + 1]]].tolist()
            own = slice(turn_starts[row], turn_starts[row + 1])
            bounds = pairwise(offsets_of(turn_lengths[own]).tolist())
            texts = (" ".join(words[start:stop]) for start, stop in bounds)
            turns = list(map(Turn, speakers[turn_speakers[own]], texts))
            yield Call(id_, label, turns, metadata, group)

    def _array(self, name: str) -> NDArray[Any]:
        array, attributes = self.arrays[name]
        array = array.astype(np.uint32) if array.dtype == np.uint16 else array
        checksum = xxh3_64(f"{array.dtype.str}{array.shape}".encode())
        checksum.update(array.reshape(-1).view(np.uint8).data)
        if checksum.intdigest() != attributes["xxh3"]:
            raise ValueError(f"/{name} fails its checksum")
        return array

    def _json(self, name: str, kind: Any = Any) -> Any:
        with reporting_damage(self.path):
            return msgspec.json.decode(self._array(name).data, type=kind)


def read_format_1(path: Path) -> Format1:
    header, arrays = read_with_attributes(path)
    with reporting_damage(path):
        checksums = sorted((name, int(each.attributes["xxh3"])) for name, each in arrays.items())
        if xxh3_64_intdigest(repr(checksums).encode()) != header.digest:
            raise ValueError("its datasets are not those that were saved")
    return Format1(path, header.digest, arrays)
