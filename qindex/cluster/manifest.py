"""The file that makes many shards one index."""

import re
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from qindex.classify.confidence import Confidence
from qindex.classify.model import Model
from qindex.engine.snapshot import Upkeep
from qindex.search.autotune import Trial
from qindex.store.hdf5 import top_names

# Nothing else is read from the shards' folder or deleted from it, whatever a manifest says.
SHARD_NAME = re.compile(r"[0-9a-f]{32}\.h5")


class Shard(Struct, frozen=True):
    """A shard's file, and the digest that it must have.

    `trials` are the lines of its `Calibration` under the merged weights.
    """

    name: str
    digest: int
    calls: int
    trials: list[Trial]


@dataclass(frozen=True, eq=False)
class Manifest:
    """What was learnt from all the shards together. It holds their words, but no call."""

    shards: list[Shard]
    model: Model
    confidence: Confidence | None
    upkeep: Upkeep

    def is_valid(self) -> bool:
        return 0 < len({shard.name for shard in self.shards}) == len(self.shards) and all(
            SHARD_NAME.fullmatch(shard.name) and shard.calls > 0 and shard.trials
            for shard in self.shards
        )


def is_manifest(path: Path) -> bool:
    return "shards" in top_names(path)
