"""Write named arrays to an HDF5 file, and map them back into memory. Only this module uses h5py."""

import mmap
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64

from qindex.errors import IndexFileError
from qindex.runtime.arrays import U8, U64, offsets_of
from qindex.store.datasets import Datasets, StoredDataset, block_count, reporting_damage

FORMAT_VERSION = 2

# A file up to this size is read and verified whole, which takes a few milliseconds. Later changes
# to the file then cannot affect the open index.
READ_WHOLE_BYTES = 1 << 25
_CHECKSUMS = "checksums"
_ALIGNMENT = 64


class Header(NamedTuple):
    """The format version, and a hash of the file's contents."""

    version: int
    digest: int


class IndexFile(NamedTuple):
    """`mapping` is None if the file was read into memory."""

    header: Header
    datasets: Datasets
    mapping: mmap.mmap | None

    def release_pages(self) -> None:
        """Stop counting the mapped pages as this process's memory. They stay readable."""
        if self.mapping is not None:
            self.mapping.madvise(mmap.MADV_DONTNEED)


def write_file(file: IO[bytes], datasets: Datasets) -> int:
    """Write the datasets and their checksums, and return the file's digest."""
    arrays = {name: datasets[name].unverified for name in sorted(datasets)}
    checksums = np.concatenate([datasets[name].checksums() for name in arrays])
    digest = _digest(arrays, checksums)
    # From its format 1.10 on, HDF5 keeps checksums of its own structures.
    with h5py.File(file, "w", libver=("v110", "v110"), alignment_interval=_ALIGNMENT) as root:
        root.attrs["qindex_format"] = FORMAT_VERSION
        root.attrs["digest"] = np.uint64(digest)
        for name, array in (arrays | {_CHECKSUMS: checksums}).items():
            root.create_dataset(name, data=array)
    return digest


def read_header(path: Path) -> Header:
    with _opened(path) as (_, root):
        return _header(root)


def open_file(path: Path) -> IndexFile:
    """Open a file of the current format. For an older format, only the header is returned."""
    with _opened(path) as (file, root):
        header = _header(root)
        if header.version != FORMAT_VERSION:
            return IndexFile(header, {}, None)
        contents, mapping = _contents(file)
        arrays = {name: _view(contents, dataset) for name, dataset in _plain_datasets(root)}
        checksums = arrays.pop(_CHECKSUMS)
        arrays = dict(sorted(arrays.items()))
        bounds = offsets_of([block_count(array.nbytes) for array in arrays.values()])
        if _digest(arrays, checksums) != header.digest or checksums.shape != (bounds[-1],):
            raise ValueError("its datasets and checksums are not those that were saved")
        datasets = {
            name: StoredDataset(array, name, checksums[bounds[at] : bounds[at + 1]])
            for at, (name, array) in enumerate(arrays.items())
        }
        for dataset in datasets.values() if mapping is None else ():
            dataset.verified()
        return IndexFile(header, datasets, mapping)


class AttributedArray(NamedTuple):
    array: NDArray[Any]
    attributes: dict[str, Any]


def read_with_attributes(path: Path) -> tuple[Header, dict[str, AttributedArray]]:
    """Every dataset, unverified. Older formats keep their checksums in attributes."""
    with _opened(path) as (file, root):
        contents, _ = _contents(file)
        return _header(root), {
            name: AttributedArray(_view(contents, dataset), dict(dataset.attrs))
            for name, dataset in _plain_datasets(root)
        }


@contextmanager
def _opened(path: Path) -> Iterator[tuple[IO[bytes], Any]]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise IndexFileError(f"cannot open the index {path}: {error.strerror}") from None
    with file, reporting_damage(path), h5py.File(file, "r") as root:
        version = int(root.attrs.get("qindex_format", 0))
        if version < 1:
            raise ValueError("it has no format version")
        if version > FORMAT_VERSION:
            raise IndexFileError(
                f"{path} is in format {version}, newer than this qindex reads "
                f"({FORMAT_VERSION}); upgrade qindex"
            )
        yield file, root


def _header(root: Any) -> Header:
    return Header(int(root.attrs["qindex_format"]), int(root.attrs["digest"]))


def _contents(file: IO[bytes]) -> tuple[U8, mmap.mmap | None]:
    size = os.fstat(file.fileno()).st_size
    # Windows cannot replace a file that is mapped.
    if size <= READ_WHOLE_BYTES or os.name == "nt":
        file.seek(0)
        return np.fromfile(file, np.uint8), None
    mapping = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)
    return np.asarray(_NotMarkedReadOnly(mapping)), mapping


class _NotMarkedReadOnly:
    """Hides that a mapping is read-only, or numba would compile every kernel a second time."""

    def __init__(self, mapping: mmap.mmap) -> None:
        self._bytes = np.frombuffer(mapping, np.uint8)
        interface = self._bytes.__array_interface__
        self.__array_interface__ = interface | {"data": (interface["data"][0], False)}


def _view(contents: U8, dataset: Any) -> NDArray[Any]:
    start = dataset.id.get_offset() or 0  # None for an empty dataset
    array: NDArray[Any] = contents[start : start + dataset.nbytes].view(dataset.dtype)
    return array.reshape(tuple(dataset.shape))


def _plain_datasets(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield every dataset. Links and external storage are rejected: they can read other files."""
    for name in group:
        if not isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise ValueError(f"/{prefix}{name} is a link")
        item = group[name]
        if h5py.h5o.get_info(item.id).rc > 1:  # a second name could make a loop
            raise ValueError(f"/{prefix}{name} is a link")
        if isinstance(item, h5py.Group):
            yield from _plain_datasets(item, f"{prefix}{name}/")
        elif isinstance(item, h5py.Dataset) and _is_plain(item):
            yield prefix + name, item
        else:
            raise ValueError(f"/{prefix}{name} is not a plain array")


def _is_plain(dataset: Any) -> bool:
    layout = dataset.id.get_create_plist()
    return bool(
        layout.get_layout() == h5py.h5d.CONTIGUOUS
        and not layout.get_external_count()
        and dataset.dtype.kind in "buif"
        and dataset.ndim > 0
        and dataset.nbytes == dataset.id.get_storage_size()
    )


def _digest(arrays: Mapping[str, NDArray[Any]], checksums: U64) -> int:
    layout = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    digest = xxh3_64(repr(layout).encode())
    digest.update(checksums.tobytes())
    return digest.intdigest()
