"""The options of a query, validated once."""

from typing import Literal, TypedDict, get_args

from msgspec import Struct

from qindex.errors import UsageError
from qindex.filters.conditions import Where
from qindex.settings import Settings

Search = Literal["auto", "exact", "approx"]
_SEARCHES = get_args(Search)


class QueryKeywords(TypedDict, total=False):
    """The keyword arguments of `Index.query`."""

    top: int
    search: Search
    where: Where | None
    max_distance: float | None
    explain: bool
    spans: bool
    partial: bool
    k: int | None
    vote: str | None
    recall: float | None
    target_accuracy: float | None
    review_rate: float | None


class QueryOptions(Struct, frozen=True, kw_only=True):
    """`Index.query` describes the fields. None leaves one of the index's settings as it is."""

    top: int = 5
    search: Search = "auto"
    where: Where | None = None
    max_distance: float | None = None
    explain: bool = False
    spans: bool = False
    partial: bool = False
    k: int | None = None
    vote: str | None = None
    recall: float | None = None
    target_accuracy: float | None = None
    review_rate: float | None = None

    def __post_init__(self) -> None:
        if self.search not in _SEARCHES:
            raise UsageError(f"search must be auto, exact or approx, not {self.search!r}")
        if self.top < 0 or not (self.max_distance is None or self.max_distance >= 0):
            raise UsageError("top and max_distance must be 0 or more")

    def settings(self, stored: Settings) -> Settings:
        """The index's settings, with the changes for this query."""
        names = "k", "vote", "recall", "target_accuracy", "review_rate"
        changes = {name: value for name in names if (value := getattr(self, name)) is not None}
        if changes.keys() & {"target_accuracy", "review_rate"}:
            changes = {"target_accuracy": None, "review_rate": None} | changes
        return stored.changed(**changes) if changes else stored
