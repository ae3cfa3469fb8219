"""Add up a query's terms into a score for every call."""

from typing import Any, NamedTuple

import numpy as np

from qindex.quaternions.distance import AGREE, UNION, UNIT_LENGTH, similarity
from qindex.quaternions.quantisation import GRADE_BITS, GRADES
from qindex.runtime.arrays import F32, I64, LINE, U8, Bools, aligned_floats
from qindex.runtime.kernels import inline, prefetch, simd_inline
from qindex.search.inverted_index import COMMON_SHARE, InvertedIndex
from qindex.search.rerank import Probe
from qindex.search.select import FOLDS, Scores

_TOGETHER = 4  # common terms added in one pass over the sums
_LINES_AHEAD = 8  # of the next term's postings; the processor fetches the rest by itself


class Tally(NamedTuple):
    """For each call, its sum so far and (if the measure needs it) how many terms that took.

    Both are all 0 between queries.
    """

    sums: F32
    shared: F32


def make_tally(space: InvertedIndex) -> Tally:
    calls, counts_shared = len(space.ranks), space.measure.finish in (UNION, AGREE)
    return Tally(aligned_floats(calls), aligned_floats(calls * counts_shared))


@inline
def cost_of(space: InvertedIndex, term: int) -> float:
    """The work of scanning a term, in postings."""
    if space.postings.lines[term] >= 0:
        return COMMON_SHARE * len(space.ranks)
    return float(space.postings.frequencies[term])


@simd_inline
def scan(space: InvertedIndex, probe: Probe, places: I64, tally: Tally) -> None:
    """Add the loaded query's terms at these places, each at its ceiling. Overwrites `places`."""
    offsets, entries, common = space.postings.offsets, space.postings.entries, 0
    for place in places:
        prefetch(entries, offsets[probe.terms[place]])
    for at, place in enumerate(places):
        following = offsets[probe.terms[places[min(at + 1, len(places) - 1)]]]
        for line in range(1, _LINES_AHEAD):
            prefetch(entries, following + LINE * line)
        term, weight = probe.terms[place], probe.rough_weights[place]
        ceilings = space.ceilings[probe.grades[place]]
        calls = entries[offsets[term] : offsets[term + 1]]
        for call in calls:
            tally.sums[np.uint64(call >> GRADE_BITS)] += weight * ceilings[np.uint64(call % GRADES)]
        if len(tally.shared):
            for call in calls:
                tally.shared[np.uint64(call >> GRADE_BITS)] += np.float32(1)
        places[common] = place
        common += space.postings.lines[term] >= 0
    for first in range(0, common, _TOGETHER):
        _add_common(space, probe, places[first:common], tally.sums)


@simd_inline
def _add_common(space: InvertedIndex, probe: Probe, places: I64, sums: F32) -> None:
    a, a_sizes = _common_line(space, probe, places, 0)
    b, b_sizes = _common_line(space, probe, places, 1)
    c, c_sizes = _common_line(space, probe, places, 2)
    d, d_sizes = _common_line(space, probe, places, 3)
    for row in range(len(sums)):
        sums[row] += a * a_sizes[row] + b * b_sizes[row] + c * c_sizes[row] + d * d_sizes[row]


@inline
def _common_line(space: InvertedIndex, probe: Probe, places: I64, at: int) -> tuple[np.float32, U8]:
    """A term's weight for a step of size, and its sizes. Past the last place, the weight is 0."""
    place = places[min(at, len(places) - 1)]
    weight = probe.rough_weights[place] * space.postings.step * (at < len(places))
    return np.float32(weight), space.postings.common[space.postings.lines[probe.terms[place]]]


@simd_inline
def finish(
    space: InvertedIndex, query_terms: float, tally: Tally, allowed: Bools, scores: Scores
) -> None:
    """Turn the sums into similarities, 0 for a call not reached or not allowed, and find peaks."""
    measure, width = space.measure, len(scores.peaks)
    peaks = scores.peaks.view(np.int32)  # scores are not negative, so their bits sort as they do
    peaks[:] = 0
    vocabulary: Any = np.float32(measure.vocabulary_size)
    for row in range(len(allowed)):
        tally.sums[row] *= np.float32(allowed[row])
    for fold in range(FOLDS):
        rows = slice(fold * width, fold * width + width)
        sums, scales, bits = (
            tally.sums[rows],
            space.postings.scales[rows],
            scores.of_rows[rows].view(np.int32),
        )
        if measure.finish == UNIT_LENGTH:
            for at in range(len(sums)):
                bits[at] = score = np.float32(sums[at] * scales[at]).view(np.int32)
                peaks[at] = max(peaks[at], score)
            continue
        terms, shared = space.calls.term_counts[rows], tally.shared[rows]
        for at in range(len(sums)):
            both: Any = shared[at] if len(shared) else np.float32(0)
            all_terms = np.float32(query_terms) + terms[at]
            alike = similarity(measure.finish, sums[at], both, all_terms, vocabulary)
            bits[at] = score = np.float32(alike if sums[at] > 0 else 0).view(np.int32)
            peaks[at] = max(peaks[at], score)


@simd_inline
def clear(tally: Tally) -> None:
    for sums in tally:
        for row in range(len(sums)):
            sums[row] = 0
