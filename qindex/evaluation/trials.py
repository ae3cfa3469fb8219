"""Answer the same held-out calls under many settings, doing no piece of work twice."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec
import numpy as np

from qindex.classify.classifier import Classifier, Queries
from qindex.classify.model import learn
from qindex.corpus import Corpus
from qindex.errors import InputError
from qindex.quaternions.counts import Quaternions
from qindex.runtime.arrays import F64, Bools
from qindex.runtime.progress import listening
from qindex.search.searcher import TopK
from qindex.settings import Settings
from qindex.splits import distinct_rows, leaking

Work = TypeVar("Work")

# The settings that each piece of work depends on.
_WORDS = ("exclude", "classes")
_TERMS = (*_WORDS, "chunks", "chunk_gain", "chunk_calls", "disfluencies")
_KEYWORDS = ("min_purity", "min_coverage")
_VOCABULARY = (*_TERMS, *_KEYWORDS, "words_per_theme")
_SEARCH = (*_VOCABULARY, "measure", "segments", "only_segment", "absent", "spread")
_SAYS = (*_SEARCH, "k", "vote", "ridge")
_SCORES = {
    "linear": (*_TERMS, *_KEYWORDS, "scores", "cost"),
    "centroid": (*_VOCABULARY, "scores", "tf_power", "gini_power", "blend"),
}
_LEAST_DEPTH = 32  # a search for fewer neighbours saves little, and could serve fewer trials
_SEARCHES_KEPT = 3  # each holds a whole index


@dataclass(frozen=True, eq=False)
class Split:
    """Calls to fit on, and labelled calls to score.

    `set_aside` counts the training calls that were dropped because they would give answers away.
    """

    training: Corpus
    held: Corpus
    set_aside: int = 0

    @classmethod
    def apart(cls, training: Corpus, held: Corpus, name: str) -> "Split":
        """Keep each distinct labelled held-out text, and the training calls that leak none."""
        if not held.labelled.any():
            raise InputError(
                f"no {name} call has a label; give labelled calls, or use `labels=...`"
            )
        held = held.take(np.flatnonzero(held.labelled))
        leaks = leaking(training.split_columns, held.transcripts.digests, held.group_hashes)
        if not (training.labelled & ~leaks).any():
            raise InputError(f"there are no labelled training calls apart from the {name} calls")
        return cls(
            training.take(np.flatnonzero(~leaks)),
            held.take(distinct_rows(held.transcripts.digests)),
            int(leaks.sum()),
        )


@dataclass(eq=False)
class _Search:
    classifier: Classifier
    queries: Queries
    nearest: TopK | None = None
    depth: int = 0

    def voters(self, k: int) -> TopK:
        if self.nearest is None or k > self.depth:
            self.depth = max(k, _LEAST_DEPTH)
            self.nearest = self.classifier.voters(self.queries, self.depth)
        return self.nearest.first(k)


@dataclass(frozen=True, eq=False)
class Bench:
    """One split, and the counts, neighbours, says and scores of the trials on it so far."""

    split: Split
    _counts: dict[bytes, Quaternions] = field(default_factory=dict)
    _searches: dict[bytes, _Search] = field(default_factory=dict)
    _says: dict[bytes, tuple[TopK, F64]] = field(default_factory=dict)
    _scores: dict[bytes, F64 | None] = field(default_factory=dict)

    def correct(self, settings: Settings) -> Bools:
        """Which held calls an index of the training calls gets right, by exact search."""
        with listening(None):
            search = _recall(self._searches, _SEARCH, settings, self._search, _SEARCHES_KEPT)
            classifier = search.classifier

            def vote(settings: Settings) -> tuple[TopK, F64]:
                voters = search.voters(settings.k)
                return voters, classifier.says(voters, settings)

            voters, says = _recall(self._says, _SAYS, settings, vote)
            scores = None
            if settings.scores != "none":
                scores = _recall(self._scores, _SCORES[settings.scores], settings, self._score)
        labels = classifier.labels(classifier.decide(voters, says, scores, settings.blend))
        return np.asarray(np.array(labels, object) == self.split.held.labels)

    def _search(self, settings: Settings) -> _Search:
        key = _key((*_WORDS, "segments"), settings)
        voting = settings.changed(scores="none")
        classifier = Classifier.fit(self.split.training, voting, self._counts.get(key))
        if not settings.chunks:
            self._counts[key] = classifier.quaternions
        return _Search(classifier, classifier.encode(self.split.held.transcripts))

    def _score(self, settings: Settings) -> F64 | None:
        counted = self._counts.get(_key((*_WORDS, "segments"), settings))
        model, transcripts = (
            learn(self.split.training, settings, counted)[0],
            self.split.held.transcripts,
        )
        return model.scores(transcripts, model.count(transcripts))


def _key(names: tuple[str, ...], settings: Settings) -> bytes:
    return msgspec.json.encode([getattr(settings, name) for name in names])


def _recall(
    done: dict[bytes, Any],
    names: tuple[str, ...],
    settings: Settings,
    work: Callable[[Settings], Work],
    kept: int | None = None,
) -> Work:
    """Do the work unless it was done under the same named settings. Keep the latest used."""
    key = _key(names, settings)
    outcome: Work = done.pop(key) if key in done else work(settings)
    done[key] = outcome
    if kept and len(done) > kept:
        del done[next(iter(done))]
    return outcome
