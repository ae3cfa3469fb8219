"""One whole, immutable state of an index. Its fields are the groups of the index file."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

from qindex.classify.classifier import Classifier, Queries
from qindex.classify.confidence import Confidence
from qindex.errors import UsageError
from qindex.quaternions.distance import Measure
from qindex.quaternions.feature_map import lift
from qindex.search.approximate import Effort, Shortlister, Sketches
from qindex.search.autotune import Calibration
from qindex.search.projection import DIMENSIONS
from qindex.search.row_filter import RowFilter
from qindex.search.searcher import TopK

Search = Literal["auto", "exact", "approx"]

# `auto` gives up exactness only for a clear saving.
_WORTH_APPROXIMATING = 0.8


@dataclass(frozen=True)
class Upkeep:
    """How many calls there were when the sketch was learnt, and when it was last calibrated."""

    fitted: int
    calibrated: int


@dataclass(frozen=True, eq=False)
class Snapshot(Classifier):
    """`trials` is what tuning tried, if the settings were tuned."""

    sketches: Sketches
    calibration: Calibration
    confidence: Confidence | None
    upkeep: Upkeep
    trials: list[dict[str, Any]] = field(default_factory=list)

    @cached_property
    def shortlister(self) -> Shortlister:
        return Shortlister(self.searcher, self.sketches)

    def plan(
        self, k: int, search: Search, recall: float | None = None, filtered: bool = False
    ) -> Effort | None:
        """The effort to make, or None to search exactly.

        Even `approx` is exact where no effort is known to reach the recall: under a filter, or
        for a target beyond what calibration could show.
        """
        target = self.model.settings.recall if recall is None else recall
        effort = effort_for(self.calibration, k, search, target)
        return None if filtered else effort

    def nearest(self, queries: Queries, k: int, effort: Effort | None, limits: RowFilter) -> TopK:
        if effort is None:
            return self.searcher.exact(queries.vectors, k, limits)
        return self.shortlister.search(queries.vectors, k, effort, limits)

    def is_valid(self) -> bool:
        projection = self.sketches.projection
        measure = Measure.of(self.model.settings, 1)
        axes = lift(self.quaternions.units[:0], self.model.settings.segments, measure).shape[1]
        return (
            super().is_valid()
            and len(self.sketches.cells.cell) == len(self.calls)
            and projection.matrix.shape == (len(projection.terms), axes, DIMENSIONS)
        )


def effort_for(calibration: Calibration, k: int, search: Search, recall: float) -> Effort | None:
    if search not in get_args(Search):
        raise UsageError(f"search must be auto, exact or approx, not {search!r}")
    if k < 1:
        raise UsageError(f"k must be 1 or more, not {k}")
    chosen = None if search == "exact" else calibration.choose(k, recall)
    if chosen is None or (search == "auto" and chosen[1] > _WORTH_APPROXIMATING):
        return None
    return chosen[0]
