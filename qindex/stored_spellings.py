"""Find how the stored calls write some terms.

An index stores folded terms only. Spellings are read from a few calls' text when they are shown, so
erasing a call leaves none of its spellings behind.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from qindex.quaternions.quantisation import LEVEL_BITS
from qindex.reader import IndexReader
from qindex.runtime.arrays import rows_of
from qindex.store.shard import Shard
from qindex.text.folding import Spellings
from qindex.text.transcripts import Transcripts

_CALLS_PER_WORD = 3
_CALLS_AT_ONCE = 1024


def stored_spellings(reader: IndexReader, terms: Iterable[str]) -> Spellings:
    """The spellings of these words and chunks.

    For each word, the calls with the lowest id hashes are read. The choice therefore does not
    depend on how the calls are sharded.
    """
    terms = set(terms)
    users = defaultdict(list)
    for found, first_row in zip(
        reader.map(_first_users, shared=(terms,)), reader.offsets.tolist(), strict=False
    ):
        for term, id_hash, row in found:
            users[term].append((id_hash, first_row + row))
    rows = {row for each in users.values() for _, row in sorted(each)[:_CALLS_PER_WORD]}
    calls = reader.calls(np.array(sorted(rows), np.int64))
    return Transcripts.from_turns(call.turns for call in calls).spellings


def _first_users(shard: Shard, terms: set[str]) -> list[tuple[str, int, int]]:
    """(term, id hash, row) for the calls with the lowest id hashes that have each term."""
    wanted = np.array([term in terms for term in shard.terms], np.int64) * _CALLS_PER_WORD
    by_hash = shard.live_rows[np.argsort(shard.id_hashes[shard.live_rows])]
    found = []
    for start in range(0, len(by_hash), _CALLS_AT_ONCE):
        if not wanted.any():
            break
        rows = by_hash[start : start + _CALLS_AT_ONCE]
        taken = shard.forward.take(rows, np.where(wanted > 0, np.arange(len(wanted)), -1))
        entries = (taken.entries >> LEVEL_BITS).tolist(), rows[rows_of(taken.offsets)].tolist()
        for term, row in zip(*entries, strict=True):
            if wanted[term]:
                wanted[term] -= 1
                found.append((shard.terms[term], int(shard.id_hashes[row]), row))
    return found
