"""A commit: one whole, immutable state of an index."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from qindex.classify.confidence import Confidence
from qindex.classify.model import Model
from qindex.quaternions.vectors import Norms
from qindex.runtime.arrays import I64
from qindex.search.autotune import Trial
from qindex.store.hdf5 import FORMAT_VERSION
from qindex.store.shard import Shard


class ShardRef(NamedTuple):
    """A shard, and the numbers about it that depend on the model.

    Attributes:
        term_numbers: for each of the shard's terms, its number in the vocabulary, or -1.
        trials: the recall that each effort of approximate search was measured to reach.
    """

    shard: Shard
    term_numbers: I64
    norms: Norms
    trials: tuple[Trial, ...]


@dataclass(frozen=True, eq=False)
class Commit:
    """A model and its shards.

    Attributes:
        shard_calls: the most calls in a shard's file, or None if the index is one file.
        fitted_calls: how many of the leading calls were present at the last full fit.
        changes_since_calibration: calls added or relabelled since confidence and recall were
            measured.
        tuning_trials: what tuning tried, if the settings were tuned.
        format_version: the format of the file that this commit was read from.
    """

    shards: list[ShardRef]
    model: Model
    confidence: Confidence | None
    shard_calls: int | None
    fitted_calls: int
    changes_since_calibration: int = 0
    tuning_trials: list[dict[str, Any]] = field(default_factory=list)
    format_version: int = FORMAT_VERSION

    def __len__(self) -> int:
        return sum(len(ref.shard) for ref in self.shards)
