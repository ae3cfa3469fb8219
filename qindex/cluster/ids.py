"""Keep ids unique across pieces. Only the calls whose ids share a hash are looked at."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from qindex.cluster.choosing import dropping
from qindex.cluster.pieces import Piece
from qindex.cluster.workers import Workers
from qindex.corpus import Corpus, repeated_id
from qindex.engine.changes import already_stored
from qindex.readers.reading import unique_id
from qindex.runtime.arrays import U64
from qindex.text.transcripts import hash_texts


class _Claim(NamedTuple):
    row: int
    id: str
    stem: str
    place: str


def number_derived(pieces: Sequence[Piece], repeated: U64, workers: Workers) -> list[Piece]:
    """Number the ids derived from equal calls as one reader would have, from first to last."""
    uses = Counter[str]()
    numbered = []
    for piece, claims in zip(pieces, workers.map(_claims, pieces, repeated), strict=True):
        ids = {claim: unique_id(claim.stem, uses) for claim in claims if claim.stem}
        changed = {claim.row: id_ for claim, id_ in ids.items() if id_ != claim.id}
        numbered.append(piece.edited(partial(_with_ids, changed)) if changed else piece)
    return numbered


def drop_replaced(
    pieces: Sequence[Piece], repeated: U64, replacing: bool, workers: Workers
) -> list[Piece]:
    """Refuse an id that two drafts have, and one that a shard has too, unless `replacing`."""
    places: dict[str, str] = {}
    stored: list[Collection[_Claim]] = []
    for piece, claims in zip(pieces, workers.map(_claims, pieces, repeated), strict=True):
        stored.append(() if piece.is_draft else claims)
        for claim in claims if piece.is_draft else ():
            if claim.id in places:
                raise repeated_id(claim.id, claim.place, places[claim.id])
            places[claim.id] = claim.place
    replaced = [[claim for claim in claims if claim.id in places] for claims in stored]
    if not replacing and any(replaced):
        raise already_stored([claim.id for claims in replaced for claim in claims])
    rows = [np.array([claim.row for claim in claims], np.int64) for claims in replaced]
    return dropping(pieces, rows)


def _claims(piece: Piece, repeated: U64) -> list[_Claim]:
    if piece.is_draft:
        draft = piece.draft()
        ids, stems, places = draft.calls.ids, draft.stems, draft.places
    else:
        ids = piece.calls().ids
        stems = places = [""] * len(ids)
    rows = np.flatnonzero(np.isin([hash_texts(ids), hash_texts(stems)], repeated).any(axis=0))
    return [_Claim(row, ids[row], stems[row], places[row] or "a call") for row in rows.tolist()]


def _with_ids(ids: Mapping[int, str], calls: Corpus) -> Corpus:
    return replace(calls, ids=[ids.get(row, id_) for row, id_ in enumerate(calls.ids)])
