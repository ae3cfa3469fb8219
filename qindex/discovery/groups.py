"""What `discover` returns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from qindex.discovery.graph import Matrix
from qindex.errors import UsageError
from qindex.labels import commonest_spellings
from qindex.runtime.arrays import I64

_MAP_DIMENSIONS = 50
_MAP_PERPLEXITY = 20.0
_MIN_MAP_CALLS = 10


class Group(Struct, frozen=True):
    """Calls that seem to share a theme.

    Attributes:
        number: counts from 1, from the largest group.
        name: a suggestion, made of the group's first words.
        words, phrases: those that best tell the group from other calls, the best first.
        examples: masked passages of the most typical calls, which `example_ids` names.
        ids: all its calls, in the order of the input.
        edge: those of `ids` whose neighbours are largely in other groups. They get no label.
    """

    number: int
    name: str
    size: int
    words: list[str]
    phrases: list[str]
    examples: list[str]
    example_ids: list[str]
    ids: list[str]
    edge: list[str]

    @property
    def core(self) -> list[str]:
        """The ids that are not on the edge."""
        edge = set(self.edge)
        return [id_ for id_ in self.ids if id_ not in edge]


class MapPoint(NamedTuple):
    """A call on the map. `group` is its group's number, or 0 for a call of a known theme."""

    x: float
    y: float
    group: int


class MapSample(NamedTuple):
    """The calls to draw: their term weights, and their groups as in `MapPoint`."""

    vectors: Matrix
    groups: I64


@dataclass(frozen=True, eq=False)
class Discovery:
    """The groups found in some calls, largest first.

    Attributes:
        calls: how many calls were given.
        empty: the ids of those without a word, which are in no group.
        only_new: whether the groups are only those that an index has not seen.
    """

    groups: list[Group]
    calls: int
    empty: list[str]
    only_new: bool
    _map_sample: MapSample | None = field(default=None, repr=False)

    def labels(self, names: Mapping[int, str] | None = None) -> dict[str, str]:
        """Each call's label by its id, leaving out the edges and the groups without a name.

        Args:
            names: a name for each group's number. Groups with the same name become one theme.
                By default every group has its suggested name.

        Raises:
            UsageError: no group has one of the numbers.
        """
        by_number = {group.number: group for group in self.groups}
        if names is None:
            names = {group.number: group.name for group in self.groups}
        if unknown := names.keys() - by_number.keys():
            raise UsageError(f"there is no group {min(unknown)!r}; there are {len(by_number)}")
        given = {number: name.strip() for number, name in names.items() if name.strip()}
        spelling = commonest_spellings(Counter(given.values()))
        return {
            id_: spelling[name] for number, name in given.items() for id_ in by_number[number].core
        }

    def map(self) -> list[MapPoint]:
        """A t-SNE layout of a sample of the calls. It is empty if they are too few to draw."""
        if self._map_sample is None or min(self._map_sample.vectors.shape) < _MIN_MAP_CALLS:
            return []
        from sklearn.manifold import TSNE
        from sklearn.preprocessing import normalize
        from sklearn.utils.extmath import randomized_svd

        vectors, groups = self._map_sample
        left, scales, _ = randomized_svd(vectors, _MAP_DIMENSIONS, random_state=0)
        # Jitter parts identical calls, which t-SNE cannot start from.
        jitter = np.random.default_rng(0).normal(scale=1e-4, size=left.shape)
        layout = TSNE(
            perplexity=min(_MAP_PERPLEXITY, len(groups) / 3), max_iter=400, random_state=0
        )
        points = layout.fit_transform(normalize(left * scales) + jitter).tolist()
        return [
            MapPoint(x, y, group) for (x, y), group in zip(points, groups.tolist(), strict=True)
        ]
