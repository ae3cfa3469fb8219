"""What an index holds, in brief."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from qindex.classify.confidence import Confidence
from qindex.classify.model import Model
from qindex.engine.snapshot import Snapshot, Upkeep
from qindex.quaternions.term_stats import count_term_stats
from qindex.settings import Settings
from qindex.store.hdf5 import FORMAT_VERSION
from qindex.text.chunks import words_in
from qindex.text.vocabulary import TermStats

_BEST = 8


@dataclass(frozen=True)
class ThemeSummary:
    calls: int
    words: list[str]
    chunks: list[str]


@dataclass(frozen=True)
class Summary:
    """`search` is what `auto` takes, and `held_out_accuracy` is from calibrating confidence."""

    format_version: int
    calls: int
    labelled: int
    added_since_fit: int
    words: int
    vocabulary: int
    quaternions: int
    search: str
    held_out_accuracy: float | None
    review_below: float | None
    settings: Settings
    themes: dict[str, ThemeSummary]
    trials: list[dict[str, Any]] = field(default_factory=list)
    shards: int = 0


def summarise(snapshot: Snapshot) -> Summary:
    summary = describe(
        count_term_stats(snapshot.quaternions, snapshot.calls.labels),
        snapshot.model,
        snapshot.confidence,
        snapshot.upkeep,
        tokens=len(snapshot.calls.transcripts.tokens),
        quaternions=len(snapshot.quaternions.norms),
        approximates=snapshot.plan(snapshot.model.settings.k, "auto") is not None,
    )
    return replace(summary, trials=snapshot.trials)


def describe(
    usage: TermStats,
    model: Model,
    confidence: Confidence | None,
    upkeep: Upkeep,
    *,
    tokens: int,
    quaternions: int,
    approximates: bool,
) -> Summary:
    """The model's vocabulary lists its terms as `usage` does."""
    settings, vocabulary = model.settings, model.vocabulary
    is_chunk = np.array([words_in(term) > 1 for term in usage.terms], np.bool_)
    words = usage.best_terms(_BEST, (vocabulary.weights > 0) & ~is_chunk)
    chunks = usage.best_terms(_BEST, (vocabulary.weights > 0) & is_chunk)
    targets = settings.target_accuracy, settings.review_rate
    return Summary(
        format_version=FORMAT_VERSION,
        calls=usage.size,
        labelled=usage.labelled,
        added_since_fit=usage.size - upkeep.fitted,
        words=tokens,
        vocabulary=vocabulary.size,
        quaternions=quaternions,
        search="approx" if approximates else "exact",
        held_out_accuracy=float(confidence.correct.mean()) if confidence else None,
        review_below=confidence.threshold(*targets) if confidence else None,
        settings=settings,
        themes={
            name: ThemeSummary(
                usage.themes[name].size,
                [usage.terms[term] for term in words[name]],
                [usage.terms[term] for term in chunks[name]],
            )
            for name in model.themes
        },
    )
