"""Write a commit to its files, and read it back."""

from dataclasses import replace
from pathlib import Path

from qindex.errors import IndexFileError
from qindex.runtime.progress import step
from qindex.store import schema
from qindex.store.atomic import replacing
from qindex.store.commit import Commit, ShardRef
from qindex.store.datasets import Dataset, reporting_damage
from qindex.store.folder import SHARD_NAME, Staging, folder_of
from qindex.store.hdf5 import FORMAT_VERSION, IndexFile, read_header, write_file
from qindex.store.shard import Shard, ShardFile


def write_commit(commit: Commit, path: Path, staging: Staging) -> tuple[Commit, int]:
    """Publish any new shards and replace the index file. Returns the commit and the digest."""
    with step("Saving"):
        if commit.shard_calls is not None:
            shards = staging.publish([ref.shard for ref in commit.shards])
            refs = [ref._replace(shard=new) for ref, new in zip(commit.shards, shards, strict=True)]
            commit = replace(commit, shards=refs)
        with replacing(path) as file:
            digest = write_file(file, encode_commit(commit))
    return replace(commit, format_version=FORMAT_VERSION), digest


def encode_commit(commit: Commit) -> dict[str, Dataset]:
    """The datasets of the index file. A shard with a file of its own is only named."""
    entries, datasets = [], schema.MODEL.encode(commit.model)
    for number, (shard, term_numbers, norms, trials) in enumerate(commit.shards):
        if shard.file:
            entries.append(schema.ShardEntry(shard.size, shard.file.path.name, shard.file.digest))
        else:
            entries.append(schema.ShardEntry(shard.size, None, None))
            datasets |= {f"shards/{number}/{name}": each for name, each in shard.datasets.items()}
        group = f"weights/{number}/"
        datasets |= schema.TERM_NUMBERS.encode(term_numbers, group)
        datasets |= schema.NORMS.encode(norms, group) | schema.RECALL_TRIALS.encode(trials, group)
    manifest = schema.Manifest(
        entries,
        commit.shard_calls,
        commit.fitted_calls,
        commit.changes_since_calibration,
        commit.tuning_trials,
    )
    return datasets | schema.MANIFEST.encode(manifest) | schema.CONFIDENCE.encode(commit.confidence)


def decode_commit(path: Path, file: IndexFile) -> Commit:
    """Decode an index file. Shards that have their own files are opened later, on first use."""
    if schema.IDS.name in file.datasets:
        raise IndexFileError(f"{path} is one shard of an index; open the file beside its folder")
    with reporting_damage(path):
        manifest, model = schema.MANIFEST.decode(file.datasets), schema.MODEL.decode(file.datasets)
        if not manifest.shards:
            raise ValueError("it lists no shards")
        terms = len(model.vocabulary.terms)
        return Commit(
            [_shard_ref(path, file, *numbered, terms) for numbered in enumerate(manifest.shards)],
            model,
            schema.CONFIDENCE.decode(file.datasets),
            manifest.shard_calls,
            manifest.fitted_calls,
            manifest.changes_since_calibration,
            manifest.tuning_trials,
        )


def is_complete(commit: Commit, path: Path, digest: int) -> bool:
    """Whether every shard's file is there. False if a writer has just replaced them.

    Raises:
        IndexFileError: a shard is missing for any other reason.
    """
    files = [ref.shard.file.path for ref in commit.shards if ref.shard.file]
    missing = [file for file in files if not file.is_file()]
    if missing and read_header(path).digest == digest:
        raise IndexFileError(
            f"{path} lacks {len(missing):,} of its {len(files):,} shards, such as {missing[0]}; "
            "restore the folder or build the index again"
        )
    return not missing


def _shard_ref(
    path: Path, file: IndexFile, number: int, entry: schema.ShardEntry, terms: int
) -> ShardRef:
    if entry.file is None:
        shard = Shard.inside(entry.calls, path, file, f"shards/{number}/")
    elif SHARD_NAME.fullmatch(entry.file) and entry.digest is not None:
        shard = Shard(entry.calls, ShardFile(folder_of(path) / entry.file, entry.digest))
    else:
        raise ValueError(f"{entry.file!r} is not the name of a shard")
    group = f"weights/{number}/"
    numbers = schema.TERM_NUMBERS.decode(file.datasets, group)
    norms = schema.NORMS.decode(file.datasets, group)
    in_range = numbers.min(initial=0) >= -1 and numbers.max(initial=-1) < terms
    if not (in_range and len(norms.scales) == len(norms.term_counts) == entry.calls > 0):
        raise ValueError(f"/{group} does not fit its shard")
    return ShardRef(shard, numbers, norms, schema.RECALL_TRIALS.decode(file.datasets, group))
