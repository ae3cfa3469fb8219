"""Score many settings on the same held-out calls, reusing the work that they have in common."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

import msgspec
import numpy as np

from qindex.classify.classifier import Classifier, Queries
from qindex.classify.model import learn
from qindex.classify.multilabel import has_label, theme_table
from qindex.corpus import Corpus
from qindex.errors import InputError
from qindex.indexing.relabelling import respelled
from qindex.quaternions.counts import Quaternions
from qindex.runtime.arrays import F64, Bools
from qindex.runtime.progress import listening
from qindex.search.searcher import TopK
from qindex.settings import Settings
from qindex.splits import distinct_rows, leaking

Value = TypeVar("Value")

# Each stage is cached on every setting but those that it is known to ignore. A setting that is
# missing from these lists therefore costs some repeated work, and never gives a stale result.
_UNUSED = {"system", "recall", "target_accuracy", "review_rate", "auto"}
_VOTE = {"k", "vote", "ridge"}
_SCORER = {"scores", "blend", "tf_power", "gini_power", "cost"}
_DISTANCE = {"measure", "only_segment", "absent", "spread"}
_VOCABULARY = {"words_per_theme", "min_purity", "min_coverage"}

_MIN_DEPTH = 32  # a search for fewer neighbours saves little, and would serve fewer trials
_CACHED_SEARCHES = 3  # each holds a whole index in memory


@dataclass(frozen=True, eq=False)
class Split:
    """Calls to fit on, and labelled calls to score.

    `set_aside` counts the training calls that were dropped because they would give answers away.
    """

    training: Corpus
    held_out: Corpus
    set_aside: int = 0

    @classmethod
    def without_leaks(cls, training: Corpus, held_out: Corpus, name: str) -> "Split":
        """Keep each distinct labelled held-out text, and the training calls that leak none.

        Labels are spelled as an index of the training calls would spell them. `name` is what error
        messages call the held-out calls, such as "dev".
        """
        if not held_out.labelled.any():
            raise InputError(
                f"no {name} call has a label; give labelled calls, or use `labels=...`"
            )
        training = _respelled(training, [])
        held_out = held_out.take(np.flatnonzero(held_out.labelled))
        held_out = _respelled(held_out, themes_of(training))
        leaks = leaks_into(training, held_out)
        if not (training.labelled & ~leaks).any():
            raise InputError(f"there are no labelled training calls apart from the {name} calls")
        return cls(
            training.take(np.flatnonzero(~leaks)),
            held_out.take(distinct_rows(held_out.transcripts.digests)),
            int(leaks.sum()),
        )


def themes_of(calls: Corpus) -> list[str]:
    return sorted({name for names in _labels(calls) for name in names})


def _labels(calls: Corpus) -> list[tuple[str, ...]]:
    rows = zip(calls.labels, calls.other_labels, strict=True)
    return [() if label is None else (label, *others) for label, others in rows]


def _respelled(calls: Corpus, known: Iterable[str]) -> Corpus:
    rows = respelled(_labels(calls), known)
    labels = [names[0] if names else None for names in rows]
    return replace(calls, labels=labels, other_labels=[names[1:] for names in rows])


def leaks_into(calls: Corpus, held_out: Corpus) -> Bools:
    """Which of `calls` would give away the answer to a held-out call."""
    return leaking(calls.split_columns, held_out.transcripts.digests, held_out.group_hashes)


class TrialRunner:
    """Scores settings on one split. It caches the counts, searches, votes and theme scores."""

    def __init__(self, split: Split) -> None:
        self._split = split
        self._counts: dict[bytes, Quaternions] = {}
        self._searches = _Cache(self._search, _CACHED_SEARCHES)
        self._votes = _Cache(self._vote)
        self._scores = _Cache(self._score)

    def correct(self, settings: Settings) -> Bools:
        """Which held-out calls an index of the training calls gets right, by exact search."""
        with listening(None):
            classifier = self._searches.get(settings, ignoring=_VOTE | _SCORER).classifier
            voters, weights = self._votes.get(settings, ignoring=_SCORER)
            scores = None
            if settings.scores != "none":
                # Only centroid scores depend on the blend.
                blend = set() if settings.scores == "centroid" else {"blend"}
                ignored = _VOTE | _DISTANCE | {"segments"} | blend
                scores = self._scores.get(settings, ignoring=ignored)
        winners = classifier.decide(voters, weights, scores, settings.blend).winners
        return has_label(theme_table(self._split.held_out, classifier.model.themes), winners)

    def _search(self, settings: Settings) -> "_Search":
        key = _counts_key(settings)
        vote_only = settings.changed(scores="none")
        classifier = Classifier.fit(self._split.training, vote_only, self._counts.get(key))
        if not settings.chunks:  # chunks depend on the vocabulary, so their counts are not reused
            self._counts[key] = classifier.quaternions
        held_out = self._split.held_out
        return _Search(classifier, classifier.encode(held_out.transcripts, held_out.embeddings))

    def _vote(self, settings: Settings) -> "_WeightedVoters":
        search = self._searches.get(settings, ignoring=_VOTE | _SCORER)
        voters = search.voters(settings.k)
        return _WeightedVoters(voters, search.classifier.voter_weights(voters, settings))

    def _score(self, settings: Settings) -> F64 | None:
        model, _ = learn(self._split.training, settings, self._counts.get(_counts_key(settings)))
        held_out = self._split.held_out
        return Queries.encode(held_out.transcripts, model, held_out.embeddings).scores()


class _WeightedVoters(NamedTuple):
    voters: TopK
    weights: F64


@dataclass(eq=False)
class _Search:
    """A fitted classifier, the held-out queries, and their deepest top-k so far."""

    classifier: Classifier
    queries: Queries
    nearest: TopK | None = None
    depth: int = 0

    def voters(self, k: int) -> TopK:
        if self.nearest is None or k > self.depth:
            self.depth = max(k, _MIN_DEPTH)
            self.nearest = self.classifier.voters(self.queries, self.depth)
        return self.nearest.first(k)


class _Cache(Generic[Value]):
    """An LRU cache for a function of the settings."""

    def __init__(self, compute: Callable[[Settings], Value], max_size: int | None = None) -> None:
        self._compute = compute
        self._max_size = max_size
        self._values: dict[bytes, Value] = {}

    def get(self, settings: Settings, ignoring: set[str]) -> Value:
        key, values = _key(settings, ignoring), self._values
        value = values[key] = values.pop(key) if key in values else self._compute(settings)
        if self._max_size and len(values) > self._max_size:
            del values[next(iter(values))]
        return value


def _key(settings: Settings, ignoring: set[str]) -> bytes:
    names = (name for name in settings.__struct_fields__ if name not in ignoring | _UNUSED)
    return msgspec.json.encode({name: getattr(settings, name) for name in names})


def _counts_key(settings: Settings) -> bytes:
    return _key(settings, _VOTE | _SCORER | _DISTANCE | _VOCABULARY)
