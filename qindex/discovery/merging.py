"""Agglomerative merging of small communities into themes.

No one Leiden resolution suits both six large themes and sixty small ones. So the graph is first
cut too finely, and the pieces are merged by how alike their words are.
"""

from dataclasses import dataclass

import numpy as np

from qindex.discovery.graph import CallGraph, membership, renumber
from qindex.runtime.arrays import F64, I64

# Groups at least this similar are one theme. Chosen on the train and dev splits of seven corpora.
_SAME_THEME = 0.24
_SIZE_RATIO_EXPONENT = 0.2
_LINK_POWER = 0.15
_LINK_SMOOTHING = 0.002
_MIN_COHESION = 1e-4


@dataclass(eq=False)
class GroupSums:
    """Sums over each group's calls, which add up when two groups merge.

    Attributes:
        sizes: the calls in each group.
        products: for two groups, the sum of the inner products of all pairs of their calls. The
            vectors are centred, so that what every call says counts for nothing. A call is not
            paired with itself.
        links: the weight of the graph's links between two groups.
    """

    sizes: F64
    products: F64
    links: F64

    @classmethod
    def from_graph(cls, graph: CallGraph, groups: I64) -> "GroupSums":
        members = membership(groups)
        sizes, totals = members.sum(axis=0), members.T @ graph.vectors
        products = (totals @ totals.T).toarray()
        squares = members.T @ graph.vectors.power(2).sum(axis=1)
        # Centre without making the vectors dense: ⟨x − m, y − m⟩ = ⟨x, y⟩ − ⟨x, m⟩ − ⟨y, m⟩ + |m|².
        with_mean = products.sum(axis=1) / len(groups)
        mean_square = with_mean.sum() / len(groups)
        products -= np.outer(with_mean, sizes) + np.outer(sizes, with_mean)
        products += mean_square * np.outer(sizes, sizes)
        products -= np.diag(squares - 2 * with_mean + mean_square * sizes)
        return cls(sizes, products, (members.T @ graph.links @ members).toarray())

    def similarities(self, group: int) -> F64:
        """How alike one group is to each group. It is -inf for itself and for merged-away ones.

        The main factor is the mean product between the groups over the mean product within them,
        which is 1 for two random halves of a theme. A weak second factor is the share of links
        that join them. It keeps apart themes that only share a style, such as one team's script.
        """
        sizes = np.maximum(self.sizes, 1)
        pairs = np.maximum(sizes * (sizes - 1), 1)
        cohesion = np.maximum(self.products.diagonal() / pairs, _MIN_COHESION)
        between = self.products[group] / (sizes * sizes[group])
        volumes = np.maximum(self.links.sum(axis=1), 1e-9)
        linked = self.links[group] / np.minimum(volumes, volumes[group]) + _LINK_SMOOTHING
        result: F64 = between / np.sqrt(cohesion * cohesion[group]) * linked**_LINK_POWER
        result[self.sizes == 0] = result[group] = -np.inf
        return result

    def merge(self, kept: int, absorbed: int) -> None:
        for table in (self.products, self.links):
            table[kept] += table[absorbed]
            table[:, kept] += table[:, absorbed]
            table[absorbed] = table[:, absorbed] = 0
        self.sizes[kept] += self.sizes[absorbed]
        self.sizes[absorbed] = 0


def merge_communities(graph: CallGraph, communities: I64, count: int | None, min_size: int) -> I64:
    """Merge the most similar pair until `count` groups are left, and return each call's group.

    Without a count, merging stops at a fixed similarity. A small group is then favoured to join
    a far larger one, as it is more often an offshoot than a theme. Before merging stops, each group
    of under `min_size` calls joins the one that is most like it.
    """
    sums, groups = GroupSums.from_graph(graph, communities), communities.copy()

    def similarities(group: int) -> F64:
        ratios = np.maximum(sums.sizes, 1) / sums.sizes[group]
        size_boost = np.maximum(ratios, 1 / ratios) ** (
            _SIZE_RATIO_EXPONENT if count is None else 0
        )
        boosted: F64 = sums.similarities(group) * size_boost
        return boosted

    table = np.array([similarities(group) for group in range(len(sums.sizes))])
    for left in range(len(table), count or 1, -1):
        kept, absorbed = divmod(int(table.argmax()), len(table))
        small = np.flatnonzero((sums.sizes > 0) & (sums.sizes < min_size))
        is_done = (
            table[kept, absorbed] < _SAME_THEME if count is None else left - len(small) <= count
        )
        if is_done:
            if not len(small):
                break
            absorbed = int(small[table[small].max(axis=1).argmax()])
            kept = int(table[absorbed].argmax())
        sums.merge(kept, absorbed)
        groups[groups == absorbed] = kept
        table[kept] = table[:, kept] = similarities(kept)
        table[absorbed] = table[:, absorbed] = -np.inf
    return renumber(groups)
