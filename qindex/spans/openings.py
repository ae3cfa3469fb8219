"""A model for calls in progress, fitted on the openings of stored calls.

It is fitted when it is first needed and is never stored. So it costs builds and files nothing, and
an erased call can leave no trace in it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from msgspec import structs

from qindex.classify.classifier import Classifier
from qindex.classify.confidence import MIN_ANSWERS, Confidence
from qindex.classify.confidence_features import confidence_features
from qindex.classify.linear import LinearModel
from qindex.classify.model import Model
from qindex.classify.multilabel import has_label, one_row_per_label, theme_table
from qindex.classify.sampling import TRAINING_SEED
from qindex.classify.scorers import TrainingSet
from qindex.corpus import Corpus
from qindex.quaternions.counts import Quaternions, count_terms
from qindex.runtime.arrays import F64, I64, Bools, offsets_of, rows_of
from qindex.runtime.progress import listening, step
from qindex.settings import Settings
from qindex.spans.windows import ranges
from qindex.splits import folds
from qindex.text.terms import BLANK, Terms
from qindex.text.transcripts import Transcripts
from qindex.text.vocabulary import TermStats, ThemeStats

# The lengths of the openings, in turns. These and the blend were chosen on the development splits.
_TRAINING_TURNS = (2, 3, 5, 30)
_CALIBRATION_TURNS = (1, 2, 3, 5, 8, 30)
_BLEND = 0.65
_TURN_WORDS = 10  # what counts as a turn in a transcript that has none
_MAX_TRAINING_CALLS, _ENOUGH_ANSWERS = 16_000, 2_000


@dataclass(frozen=True, eq=False)
class _UnfinishedModel(Model):
    """Places a call's words as if it will go on to the typical length of a stored call."""

    typical_words: int = 0

    def count(self, transcripts: Transcripts) -> Quaternions:
        # Blanks stand for the words to come. They hold a place, and are not counted.
        terms, lengths = self.terms(transcripts), np.diff(transcripts.offsets)
        missing = np.where(lengths > 0, np.maximum(self.typical_words - lengths, 0), 0)
        texts = terms.texts if BLANK in terms.texts else [*terms.texts, BLANK]
        offsets = offsets_of(lengths + missing)
        layers = np.full((len(terms.layers), offsets[-1]), texts.index(BLANK), np.uint32)
        layers[:, ranges(offsets[:-1], lengths)] = terms.layers
        turn_lengths = transcripts.turn_lengths.astype(np.int64)
        turn_lengths[transcripts.turn_offsets[1:][missing > 0] - 1] += missing[missing > 0]
        padded = replace(transcripts, offsets=offsets, turn_lengths=turn_lengths.astype(np.uint32))
        return count_terms(padded, Terms(texts, layers), self.settings.segments)


class Openings(NamedTuple):
    """What answers calls in progress. The model keeps the index's vocabulary and themes."""

    model: Model
    confidence: Confidence | None


def fit_openings(model: Model, sample: Corpus) -> Openings:
    """Fit a linear model and confidence on the openings of `sample`, the training sample."""
    if not model.themes:
        return Openings(model, None)
    with step("Learning from the openings of calls"), listening(None):
        settings = structs.replace(model.settings, scores="none", encoder="", blend=_BLEND)
        sample = sample.take(sample.sample(len(sample), TRAINING_SEED))
        answers = list(_held_out_answers(sample, settings))
        confidence = None
        if answers and len(sample) >= MIN_ANSWERS:
            table, agrees = map(np.concatenate, zip(*answers, strict=True))
            sizes = np.bincount(one_row_per_label(sample, model.themes)[1])
            confidence = Confidence.fit(table, agrees, np.ones_like(agrees), sizes)
        return Openings(_for_openings(replace(model, settings=settings), sample), confidence)


def _for_openings(model: Model, sample: Corpus) -> Model:
    calls = sample.transcripts
    examples, themes = one_row_per_label(sample, model.themes)
    chosen, sizes = _opening_sizes(calls, examples, _TRAINING_TURNS)
    openings = _first_words(calls, examples[chosen], sizes)
    stats = _theme_sizes(themes, model.themes)
    training = TrainingSet(
        model.settings, stats, model.vocabulary, openings, model.terms(openings), themes[chosen]
    )
    return _UnfinishedModel(
        structs.replace(model.settings, scores="linear"),
        model.themes,
        model.chunks,
        model.vocabulary,
        model.naive_bayes,
        linear=LinearModel.fit(training),
        typical_words=int(np.median(np.diff(calls.offsets))),
    )


def _theme_sizes(themes: I64, names: list[str]) -> TermStats:
    """Statistics without terms. The linear model reads only each theme's size from them."""
    none, sizes = np.zeros(0, np.int64), np.bincount(themes, minlength=len(names)).clip(1).tolist()
    by_name = {name: ThemeStats(sizes[at], none, none, none) for at, name in enumerate(names)}
    return TermStats([], len(themes), none, by_name)


def _held_out_answers(sample: Corpus, settings: Settings) -> Iterator[tuple[F64, Bools]]:
    """For each fold, the confidence features of its openings, and whether each answer is right."""
    for fold in folds(sample, TRAINING_SEED, _MAX_TRAINING_CALLS, _ENOUGH_ANSWERS):
        training, held_out = sample.take(fold.training), sample.take(fold.held_out)
        whole = Classifier.fit(training, settings)
        classifier = Classifier(training, whole.quaternions, _for_openings(whole.model, training))
        rows, sizes = _opening_sizes(
            held_out.transcripts, np.arange(len(held_out)), _CALIBRATION_TURNS
        )
        queries = classifier.encode(_first_words(held_out.transcripts, rows, sizes))
        vote = classifier.classify(queries)
        agrees = has_label(theme_table(held_out, whole.model.themes)[rows], vote.winners)
        answered = vote.winners >= 0
        yield confidence_features(classifier, queries, vote)[answered], agrees[answered]


def _opening_sizes(calls: Transcripts, rows: I64, turns: Sequence[int]) -> tuple[I64, I64]:
    """The distinct openings of so many turns: each one's position in `rows`, and its words."""
    first_turns, turn_counts = (
        calls.turn_offsets[rows, None],
        np.diff(calls.turn_offsets)[rows, None],
    )
    ends = offsets_of(calls.turn_lengths)[first_turns + np.minimum(turns, turn_counts)]
    sizes = ends - calls.offsets[rows, None]
    sizes = np.where(turn_counts > 1, sizes, np.minimum(sizes, np.multiply(turns, _TURN_WORDS)))
    chosen, columns = np.nonzero(np.diff(sizes, prepend=0))
    return chosen, sizes[chosen, columns]


def _first_words(calls: Transcripts, rows: I64, sizes: I64) -> Transcripts:
    """For each row, its first so many words in their turns. Every size is at least 1."""
    turn_starts, starts = offsets_of(calls.turn_lengths), calls.offsets[rows]
    first_turns = calls.turn_offsets[rows]
    turn_counts = np.searchsorted(turn_starts, starts + sizes) - first_turns
    turns, turn_offsets = ranges(first_turns, turn_counts), offsets_of(turn_counts)
    ends = np.minimum(turn_starts[turns + 1], (starts + sizes)[rows_of(turn_offsets)])
    return replace(
        calls,
        tokens=calls.tokens[ranges(starts, sizes)],
        offsets=offsets_of(sizes),
        turn_speakers=calls.turn_speakers[turns],
        turn_lengths=(ends - turn_starts[turns]).astype(np.uint32),
        turn_offsets=turn_offsets,
    )
