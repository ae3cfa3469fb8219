"""The ways to get an `Index`: build one, or open a saved one."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qindex.distributed.executor import executor_for
from qindex.encoders import EncoderSource, encoder_name
from qindex.errors import UsageError
from qindex.index import Index
from qindex.inputs import NewCalls, as_new_calls
from qindex.persistence import cluster_name, new_writer, read_index, write_index
from qindex.runtime.threads import using_threads
from qindex.settings import DEFAULT_SYSTEM, System, settings_of
from qindex.store.atomic import locked
from qindex.store.folder import check_vacant, clean_up, writing
from qindex.store.hdf5 import read_header

if TYPE_CHECKING:
    from distributed import Client

    from qindex.writer import Tuner

SHARD_CALLS = 100_000


def build(
    calls: NewCalls,
    system: System = DEFAULT_SYSTEM,
    *,
    threads: int | None = None,
    tuner: "Tuner | None" = None,
    **settings: Any,
) -> Index:
    """Index calls in memory. `Index.save` then writes them to one file.

    Args:
        calls: `Call` objects, such as `read` gives, or a data frame.
        system: the name of a built-in system, a TOML file, or a `Settings`.
        threads: how many threads to use. All cores by default.
        tuner: chooses the settings on a sample of the calls. `tune` gives one.
        **settings: fields of `Settings` to change.

    Raises:
        InputError: there are no calls, one cannot be stored, or two have the same id.
        UsageError: the system or a setting is not valid.
    """
    chosen = settings_of(system, settings)
    with using_threads(threads):
        return Index(new_writer(None).build(as_new_calls(calls), chosen, tuner))


def build_sharded(
    calls: NewCalls,
    path: str | PathLike[str],
    system: System = DEFAULT_SYSTEM,
    *,
    cluster: "Client | None" = None,
    shard_calls: int = SHARD_CALLS,
    overwrite: bool = False,
    tuner: "Tuner | None" = None,
    **settings: Any,
) -> Index:
    """Like `build`, but write the calls to shard files in a folder beside `path`.

    Args:
        cluster: a Dask client. Given `read` of some files, its workers each read a part of them.
        shard_calls: the most calls in one shard.
        overwrite: replace an index that is at `path`.

    Raises:
        IndexFileError: `path` exists, or cannot be written.
        ClusterError: the cluster cannot finish the work.
    """
    path, chosen, executor = Path(path), settings_of(system, settings), executor_for(cluster)
    if shard_calls < 1:
        raise UsageError(f"a shard must hold 1 call or more, not {shard_calls}")
    with locked(path):
        if not overwrite:
            check_vacant(path)
        with writing(path, sharded=True) as staging:
            writer = new_writer(shard_calls, executor, staging.write)
            saved = write_index(writer.build(as_new_calls(calls), chosen, tuner), path, staging)
    executor.forget(cluster_name(path))
    return Index(*saved, path, executor)


def load(
    path: str | PathLike[str],
    *,
    cluster: "Client | None" = None,
    encoder: EncoderSource | None = None,
) -> Index:
    """Open an index. A large one is memory-mapped, and each part is verified when it is first read.

    Args:
        cluster: a Dask client, whose workers then hold and search the shards.
        encoder: where the index's sentence encoder is now, if it is a Python object or has moved.

    Raises:
        EncoderError: `encoder` is not the one that the index was built with.
        IndexFileError: the file is missing, damaged, or from a newer version of qindex.
    """
    path = Path(path)
    clean_up(path)
    commit, digest = read_index(path)
    if encoder is not None:
        if commit.model.embedder is None:
            raise UsageError(f"{path} was built without an encoder, so it takes none")
        commit.model.embedder.use(encoder_name(encoder))
    if commit.shard_calls is not None:
        return Index(commit, digest, path, executor_for(cluster))
    if cluster is not None:
        raise UsageError(f"{path} is one file, which needs no cluster; build with one to shard it")
    return Index(commit, digest, loaded_from=path)


@contextmanager
def editing(
    path: str | PathLike[str],
    *,
    cluster: "Client | None" = None,
    encoder: EncoderSource | None = None,
) -> Iterator[Index]:
    """Open an index to change it, while other writers wait. The arguments are those of `load`.

    A one-file index is saved if the block ends without an error. A sharded one saves each change.
    """
    read_header(Path(path))  # reject a wrong path before creating a lock file beside it
    with locked(Path(path)):
        index = load(path, cluster=cluster, encoder=encoder)
        loaded = index.commit
        yield index
        if index.commit is not loaded or index.review_changes:
            index.save(path)
