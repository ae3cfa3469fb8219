"""A query's options, checked once."""

from dataclasses import dataclass
from typing import Any

from qindex.engine.filters import Where
from qindex.engine.snapshot import Search
from qindex.errors import UsageError
from qindex.settings import Settings

_QUERY_SETTINGS = {"k", "vote", "recall", "target_accuracy", "review_rate"}


@dataclass(frozen=True)
class Options:
    """`settings` are the index's `stored` ones, with what was changed for this query.

    `voters` is how many labelled neighbours are needed, for the query's vote and the index's own.
    """

    stored: Settings
    settings: Settings
    top: int
    voters: int
    search: Search
    where: Where | None
    max_distance: float | None
    explain: bool

    @classmethod
    def of(
        cls,
        stored: Settings,
        *,
        top: int = 5,
        search: Search = "auto",
        where: Where | None = None,
        max_distance: float | None = None,
        explain: bool = False,
        **changes: Any,
    ) -> "Options":
        for name in changes.keys() - _QUERY_SETTINGS:
            raise UsageError(f"a query has no option {name!r}")
        if top < 0 or not (max_distance is None or max_distance >= 0):
            raise UsageError("top and max_distance must be 0 or more")
        changes = {name: value for name, value in changes.items() if value is not None}
        if changes.keys() & {"target_accuracy", "review_rate"}:
            changes = {"target_accuracy": None, "review_rate": None} | changes
        settings = stored.changed(**changes) if changes else stored
        voters = max(settings.k, stored.k)
        return cls(stored, settings, top, voters, search, where, max_distance, explain)

    @property
    def depth(self) -> int:
        return max(self.voters, self.top)
