"""Named arrays ↔ one HDF5 file, with a format version and a checksum on every dataset."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64, xxh3_64_intdigest

from qindex.errors import IndexFileError
from qindex.runtime.threads import in_parallel
from qindex.store.records import Arrays

FORMAT_VERSION = 2


def write_arrays(file: IO[bytes], arrays: Arrays) -> int:
    """Returns the file's digest, which differs for any other contents."""
    checksums = dict(zip(arrays, in_parallel(_checksum, arrays.values()), strict=True))
    digest = _digest(checksums)
    # From format 1.10 on, HDF5 keeps checksums of its own structures.
    with h5py.File(file, "w", libver=("v110", "v110")) as root:
        root.attrs["qindex_format"] = FORMAT_VERSION
        root.attrs["digest"] = np.uint64(digest)
        for name, array in arrays.items():
            # Most files halve this way. Kernels still get one type, as reading widens it again.
            is_small = array.dtype == np.uint32 and array.max(initial=0) < 1 << 16
            dataset = root.create_dataset(name, data=array, dtype=np.uint16 if is_small else None)
            dataset.attrs["xxh3"] = np.uint64(checksums[name])
    return digest


def read_arrays(path: Path) -> tuple[Arrays, int]:
    """The file's arrays, verified, and its digest."""
    with _opened(path) as root:
        datasets = dict(_datasets(root))
        checksums = {name: int(dataset.attrs["xxh3"]) for name, dataset in datasets.items()}
        digest = int(root.attrs["digest"])
        if _digest(checksums) != digest:
            raise ValueError("its datasets are not those that were saved")

        def read(name: str) -> tuple[str, NDArray[Any]]:
            dataset = datasets[name]
            array = (dataset.astype(np.uint32) if dataset.dtype == np.uint16 else dataset)[()]
            if _checksum(array) != checksums[name]:
                raise ValueError(f"/{name} fails its checksum")
            return name, array

        return dict(in_parallel(read, datasets)), digest


def read_digest(path: Path) -> int:
    with _opened(path) as root:
        return int(root.attrs["digest"])


def top_names(path: Path) -> list[str]:
    """The names at a file's top level, which tell what kind of record it holds."""
    with _opened(path) as root:
        return list(root)


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, OverflowError) as error:
        cause = " ".join(str(error).split())
        raise IndexFileError(
            f"{path} is damaged or is not a qindex index ({cause}); restore it or build it again"
        ) from None


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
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
        yield root


def _datasets(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dataset, refusing each way that HDF5 has of reaching outside the file."""
    for name in group:
        if not isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise ValueError(f"/{prefix}{name} is a link")
        item = group[name]
        if h5py.h5o.get_info(item.id).rc > 1:  # a second name could make a loop
            raise ValueError(f"/{prefix}{name} is a link")
        if isinstance(item, h5py.Group):
            yield from _datasets(item, f"{prefix}{name}/")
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
        and dataset.nbytes == dataset.id.get_storage_size() <= dataset.file.id.get_filesize()
    )


def _checksum(array: NDArray[Any]) -> int:
    checksum = xxh3_64(f"{array.dtype.str}{array.shape}".encode())
    checksum.update(array.reshape(-1).view(np.uint8).data)
    return checksum.intdigest()


def _digest(checksums: Mapping[str, int]) -> int:
    return xxh3_64_intdigest(repr(sorted(checksums.items())).encode())
