"""One whole, immutable state of a sharded index, and its way to and from the disk."""

from dataclasses import dataclass
from pathlib import Path

from qindex.classify.confidence import Confidence
from qindex.classify.model import Model
from qindex.cluster.folder import Staging, folder_of
from qindex.cluster.manifest import Manifest, Shard
from qindex.cluster.pieces import Piece
from qindex.cluster.workers import Workers
from qindex.engine.snapshot import Upkeep
from qindex.errors import IndexFileError
from qindex.runtime.progress import track
from qindex.search.autotune import Calibration
from qindex.store.files import load_record, save_record
from qindex.store.hdf5 import read_digest


@dataclass(frozen=True, eq=False)
class Edition:
    """`digest` is that of the manifest, or None for an edition that is not on disk."""

    pieces: list[Piece]
    model: Model
    confidence: Confidence | None
    upkeep: Upkeep
    digest: int | None = None

    def __len__(self) -> int:
        return sum(piece.size for piece in self.pieces)


def read_edition(path: Path) -> Edition:
    while True:
        manifest, digest = load_record(Manifest, path)
        edition = _edition_of(manifest, digest, folder_of(path))
        missing = [piece.path for piece in edition.pieces if not piece.path.is_file()]
        if not missing:
            return edition
        if read_digest(path) == digest:  # or else a writer has just replaced them
            raise IndexFileError(
                f"{path} lacks {len(missing):,} of its {len(edition.pieces):,} shards, such as "
                f"{missing[0]}; restore the folder or build the index again"
            )


def write_edition(edition: Edition, path: Path, staged: Staging, workers: Workers) -> Edition:
    """Write the shards that are new or edited, and then the manifest that makes them the index."""
    due = [piece for piece in edition.pieces if piece.calibration is None]
    outcomes = workers.map(_finish, due, workers.share(edition.model), staged)
    finished = dict(zip(due, track(outcomes, "Writing shards", len(due)), strict=True))
    staged.deliver(shard.name for piece, shard in finished.items() if not piece.is_stored)
    shards = [
        _listed(piece, piece.calibration) if piece.calibration else finished[piece]
        for piece in edition.pieces
    ]
    manifest = Manifest(shards, edition.model, edition.confidence, edition.upkeep)
    return _edition_of(manifest, save_record(manifest, path, overwrite=True), folder_of(path))


def _finish(piece: Piece, model: Model, staged: Staging) -> Shard:
    if piece.is_stored:
        return _listed(piece, piece.snapshot(model).calibration)
    snapshot = piece.own_snapshot(model)
    return _listed(Piece(*staged.save(snapshot), piece.size), snapshot.calibration)


def _listed(piece: Piece, calibration: Calibration) -> Shard:
    return Shard(piece.path.name, piece.digest, piece.size, calibration.trials)


def _edition_of(manifest: Manifest, digest: int, folder: Path) -> Edition:
    pieces = [
        Piece(
            folder / shard.name, shard.digest, shard.calls, calibration=Calibration.of(shard.trials)
        )
        for shard in manifest.shards
    ]
    return Edition(pieces, manifest.model, manifest.confidence, manifest.upkeep, digest)
