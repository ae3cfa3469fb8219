"""An array with a checksum for each block, so that only what is read has to be verified."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from qindex.errors import IndexFileError
from qindex.runtime.arrays import U64

BLOCK_BYTES = 1 << 17


class Dataset:
    """An array made in this process. It needs no verification."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.unverified = np.ascontiguousarray(array)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self.verified(),)

    def verified(self) -> NDArray[Any]:
        self.verify(0, self.unverified.size)
        return self.unverified

    def verify(self, start: int, stop: int) -> None:
        """Raise ValueError unless items start:stop of the flattened array are intact."""

    def checksums(self) -> U64:
        blocks = block_count(self.unverified.nbytes)
        return np.fromiter(map(self._checksum, range(blocks)), np.uint64, blocks)

    def _checksum(self, block: int) -> int:
        data = self.unverified.reshape(-1).view(np.uint8)
        return xxh3_64_intdigest(data[block * BLOCK_BYTES : (block + 1) * BLOCK_BYTES].data)


class StoredDataset(Dataset):
    """An array from a file. Each block is verified the first time that it is needed."""

    def __init__(self, array: NDArray[Any], name: str, checksums: U64) -> None:
        super().__init__(array)
        self._name, self._checksums = name, checksums
        self._pending = set(range(len(checksums)))

    def verify(self, start: int, stop: int) -> None:
        if not self._pending:
            return
        size = self.unverified.itemsize
        for block in range(start * size // BLOCK_BYTES, block_count(stop * size)):
            if block in self._pending:
                if self._checksum(block) != self._checksums[block]:
                    raise ValueError(f"/{self._name} fails its checksum")
                self._pending.discard(block)

    def checksums(self) -> U64:
        """The saved checksums, so that a copy of a damaged array still fails them."""
        return self._checksums


Datasets = Mapping[str, Dataset]


def block_count(size: int) -> int:
    return -(-int(size) // BLOCK_BYTES)


def under(prefix: str, datasets: Datasets) -> dict[str, Dataset]:
    """The datasets whose names start with `prefix`, with that prefix removed."""
    return {
        name.removeprefix(prefix): dataset
        for name, dataset in datasets.items()
        if name.startswith(prefix)
    }


@contextmanager
def reporting_damage(path: Path | None) -> Iterator[None]:
    """Turn whatever a damaged file can raise into one clear error."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, OverflowError) as error:
        if path is None:
            raise
        cause = " ".join(str(error).split())
        raise IndexFileError(
            f"{path} is damaged or is not a qindex index ({cause}); restore it or build it again"
        ) from None
