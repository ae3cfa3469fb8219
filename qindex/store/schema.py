"""Format 2: the name and type of every dataset. docs/file-format.md describes their contents.

The keywords are Python attributes, and the strings are names in the file. Renaming an attribute
therefore changes only this module, and no stored index.
"""

from typing import Any

import msgspec
import numpy as np

from qindex.classify.centroids import Centroids
from qindex.classify.confidence import Confidence
from qindex.classify.dense_scorer import DenseScorer
from qindex.classify.familiarity import Familiarity
from qindex.classify.linear import LinearModel
from qindex.classify.model import Model
from qindex.classify.naive_bayes import NaiveBayes
from qindex.classify.vectorizer import Vectorizer
from qindex.quaternions.counts import Codebook
from qindex.quaternions.forward import ForwardIndex
from qindex.quaternions.vectors import Norms
from qindex.search.approximate import Sketches
from qindex.search.autotune import Trial
from qindex.search.inverted_index import Postings
from qindex.search.ivfpq import IvfPq
from qindex.search.projection import Projection
from qindex.semantic.embedder import Embedder
from qindex.settings import Settings
from qindex.store.codecs import Array, Codec, Group, Json, Optional, Unsigned
from qindex.store.columns import Column, Metadata
from qindex.store.texts import TextBlocks
from qindex.text.vocabulary import Vocabulary


def _column(name: str, value: Any) -> Group[Column]:
    return Group(name, Column, values=Json("values", list[value]), codes=Array("codes", np.int32))


# A shard: the root of its own file, or the group /shards/N of a one-file index.

IDS = Json("calls/ids", list[str])
ID_ORDER = Array("calls/id_order", np.uint32)
ID_HASHES = Array("calls/id_hashes", np.uint64)
DIGESTS = Array("calls/digests", np.uint64)
WORD_COUNTS = Array("calls/word_counts", np.uint32)
EMBEDDINGS = Optional(Array("calls/embeddings", np.float16, ndim=2))
LABELS = _column("calls/labels", str)
OTHER_LABELS = _column("calls/other_labels", list[str])
GROUPS = _column("calls/groups", str)
SOURCES = _column("calls/sources", str)
METADATA = Group(
    "calls/metadata",
    Metadata,
    names=Json("names", list[str]),
    values=Json("values", list[list[Any]]),
    codes=Array("codes", np.int32, ndim=2),
)
TEXTS = Group(
    "text",
    TextBlocks,
    data=Array("data", np.uint8, lazy=True),
    offsets=Array("offsets", np.int64),
    row_offsets=Array("row_offsets", np.int64),
)
TERMS = Json("terms", list[str])
FORWARD = Group(
    "forward",
    ForwardIndex,
    offsets=Array("offsets", np.int64),
    entries=Array("entries", np.uint32, lazy=True),
    code_offsets=Array("code_offsets", np.int64),
    codes=Array("codes", np.uint32),
    codebook=Group(
        "quaternions",
        Codebook,
        units=Array("units", np.float64, ndim=2),
        norms=Array("norms", np.float64),
        occurrences=Array("occurrences", np.int64),
    ),
)
POSTINGS = Group(
    "postings",
    Postings,
    frequencies=Array("frequencies", np.int64, stored_as=np.uint32),
    offsets=Array("offsets", np.int64),
    entries=Array("entries", np.uint32, lazy=True),
    dense_rows=Array("dense_rows", np.int64, stored_as=np.int32),
    dense=Array("dense", np.uint16, ndim=2, lazy=True),
    steps=Array("steps", np.float32),
)
SKETCHES = Optional(
    Group(
        "sketches",
        Sketches,
        projection=Group(
            "projection",
            Projection,
            terms=Json("terms", list[str]),
            matrix=Array("matrix", np.float32, ndim=3, stored_as=np.float16),
        ),
        ivfpq=Group(
            "ivfpq",
            IvfPq,
            centroids=Array("centroids", np.float32, ndim=2),
            codebook=Array("codebook", np.float32, ndim=3),
            lists=Array("lists", np.uint32),
            codes=Array("codes", np.uint8, ndim=2),
        ),
    )
)
SHARD: list[Codec[Any]] = [
    *(IDS, ID_ORDER, ID_HASHES, DIGESTS, SOURCES, WORD_COUNTS, EMBEDDINGS),
    *(LABELS, OTHER_LABELS, GROUPS, METADATA, TEXTS, TERMS, FORWARD, POSTINGS, SKETCHES),
]

# The lazy datasets, which are verified a part at a time.
TEXT_DATA = "text/data"
FORWARD_ENTRIES = "forward/entries"
POSTING_ENTRIES = "postings/entries"
DENSE_POSTINGS = "postings/dense"


# The root of an index.


class ShardEntry(msgspec.Struct, frozen=True):
    """`file` is the shard's name in the index's folder, or None if it is inside this file."""

    calls: int
    file: str | None
    digest: int | None


class Manifest(msgspec.Struct, frozen=True):
    """This is stored as JSON, so its field names are part of the format."""

    shards: list[ShardEntry]
    shard_calls: int | None
    fitted_calls: int
    changes_since_calibration: int
    tuning_trials: list[dict[str, Any]]


MANIFEST = Json("manifest", Manifest)
MODEL = Group(
    "model",
    Model,
    settings=Json("settings", Settings),
    themes=Json("themes", list[str]),
    chunks=Json("chunks", list[str]),
    vocabulary=Group(
        "vocabulary",
        Vocabulary,
        terms=Json("terms", list[str]),
        weights=Array("weights", np.float64),
        unknown_weight=Json("unknown_weight", float),
        idf=Array("idf", np.float64),
        idf_gini=Array("idf_gini", np.float64),
    ),
    naive_bayes=Group(
        "naive_bayes",
        NaiveBayes,
        offsets=Array("offsets", np.uint32),
        themes=Array("themes", np.uint32),
        levels=Array("levels", np.uint8),
    ),
    embedder=Optional(Json("encoder", Embedder)),
    dense=Optional(
        Group(
            "dense",
            DenseScorer,
            coefficients=Array("coefficients", np.float32, ndim=2),
            intercepts=Array("intercepts", np.float32),
        )
    ),
    centroids=Optional(
        Group(
            "centroids",
            Centroids,
            factors=Array("factors", np.float64),
            vectors=Array("vectors", np.float32, ndim=2),
        )
    ),
    linear=Optional(
        Group(
            "linear",
            LinearModel,
            vectorizer=Group(
                "features", Vectorizer, keys=Array("keys", np.uint32), idf=Array("idf", np.uint8)
            ),
            lengths=Unsigned("lengths"),
            themes=Unsigned("themes"),
            levels=Array("levels", np.uint8),
            scale=Json("scale", float),
            boosts=Array("boosts", np.float32),
        )
    ),
)
CONFIDENCE = Optional(
    Group(
        "confidence",
        Confidence,
        typical_words=Json("typical_words", float),
        coefficients=Array("coefficients", np.float64),
        intercept=Json("intercept", float),
        familiarity=Group(
            "familiarity",
            Familiarity,
            log_words=Array("log_words", np.float64),
            centres=Array("centres", np.float64, ndim=2),
            spreads=Array("spreads", np.float64, ndim=2),
        ),
        label_noise=Json("label_noise", float),
        held_out=Array("held_out", np.float64),
        correct=Array("correct", np.float64),
    )
)
ROOT: list[Codec[Any]] = [MANIFEST, MODEL, CONFIDENCE]


# The group /weights/N: the data about shard N that depends on the model.

TERM_NUMBERS = Array("term_numbers", np.int64, stored_as=np.int32)
NORMS = Group(
    "norms", Norms, scales=Array("scales", np.float64), term_counts=Array("term_counts", np.float32)
)
RECALL_TRIALS = Json("recall_trials", tuple[Trial, ...])
WEIGHTS: list[Codec[Any]] = [TERM_NUMBERS, NORMS, RECALL_TRIALS]
