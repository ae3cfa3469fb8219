"""Choose how much the sentence embeddings count, on calls that are held out from training."""

from collections import defaultdict
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from qindex.classify.classifier import Classifier
from qindex.classify.dense_scorer import DenseScorer
from qindex.classify.held_out import tuning_folds
from qindex.classify.logistic import sigmoid
from qindex.classify.model import Model, number_themes
from qindex.corpus import Corpus
from qindex.runtime.arrays import F16, F64, I64
from qindex.runtime.progress import listening, step
from qindex.search.dense import nearest_embeddings
from qindex.search.hybrid import dense_similarity
from qindex.semantic import spreading
from qindex.settings import Settings

# Label spreading is tried with at most so many labelled calls, and this sample of unlabelled ones.
FEW_LABELS, UNLABELLED_SAMPLE = 3_000, 8_000

DENSE_WEIGHTS = (0.05, 0.15, 0.3, 0.5, 0.7, 0.9)
_BLENDS = (0.2, 0.5, 0.8)
_MIN_HELD_OUT = 30  # with fewer answers, the settings stay as the system gives them
_SHARPNESS = 8.0
_TIE = 0.0005  # in accuracy


class _Choice(NamedTuple):
    """The settings that can be listed in the setting `auto`."""

    dense_weight: float
    blend: float
    spreading: bool


def choose_weights(settings: Settings, calls: Corpus, unlabelled: F16 | None = None) -> Settings:
    """The settings, with the best values for those that `settings.auto` lists.

    Args:
        calls: have embeddings. Only the labelled ones are used.
        unlabelled: the embeddings of other calls, for label spreading.
    """
    if not (settings.encoder and settings.auto):
        return settings
    auto = settings.auto
    weights = DENSE_WEIGHTS if "dense_weight" in auto else (settings.dense_weight,)
    blends = sorted({*(_BLENDS if "blend" in auto else ()), settings.blend})
    spreadings = [False, True] if "spreading" in auto else [settings.spreading]
    margins: dict[_Choice, list[F64]] = defaultdict(list)
    with step("Weighing words and embeddings"), listening(None):
        for training, held in tuning_folds(calls):
            classifier, held_out = Classifier.fit(calls.take(training), settings), calls.take(held)
            model = classifier.model
            queries = classifier.encode(held_out.transcripts, held_out.embeddings)
            assert queries.dense is not None
            truth = number_themes(held_out.labels, model.themes)
            word_scores = model.scores(queries.transcripts, queries.quaternions)
            models = {False: model}
            if unlabelled is not None and True in spreadings:
                models[True] = with_spreading(model, classifier.calls, unlabelled)
            for weight in weights:
                dense = queries.dense._replace(weight=weight)
                voters = classifier.voters(replace(queries, dense=dense), settings.k)
                votes = classifier.voter_weights(voters, settings.changed(dense_weight=weight))
                for spread, blend in product(spreadings, blends):
                    scores = models.get(spread, model).with_dense_scores(word_scores, dense)
                    totals = classifier.decide(voters, votes, scores, blend).totals
                    margins[_Choice(weight, blend, spread)].append(_margins(totals, truth))

    pooled = {choice: np.concatenate(parts) for choice, parts in margins.items()}
    if min(map(len, pooled.values()), default=0) < _MIN_HELD_OUT:
        return settings
    accuracy = {choice: _smoothed_accuracy(pooled[choice]) for choice in pooled}
    # Held-out calls say things as the stored ones do, and new calls may not. So where words do no
    # better than embeddings, the embeddings get the weight.
    tied = [choice for choice in pooled if accuracy[choice] >= max(accuracy.values()) - _TIE]
    best = max(tied, key=lambda choice: (choice.dense_weight, accuracy[choice]))
    return settings.changed(**best._asdict(), auto=auto)


def with_spreading(model: Model, labelled: Corpus, unlabelled: F16) -> Model:
    """The model, with its dense scorer fitted also on the calls that label spreading reaches."""
    assert labelled.embeddings is not None
    order = labelled.by_id
    embeddings = np.concatenate([labelled.embeddings[order], unlabelled])
    themes = np.full(len(embeddings), -1)
    themes[: len(order)] = number_themes(labelled.labels, model.themes)[order]
    k = min(spreading.NEIGHBOURS + 1, len(embeddings))
    neighbours, cosines = nearest_embeddings(embeddings, embeddings, k, np.zeros(0, np.bool_))
    graph = spreading.normalised_graph(neighbours, dense_similarity(cosines.astype(np.float64)))
    themes = spreading.spread_labels(graph, themes, len(model.themes))
    return replace(model, dense=DenseScorer.fit(embeddings, themes, len(model.themes)))


def _margins(totals: F64, truth: I64) -> F64:
    """The true theme's lead over the best other, for the calls whose theme was in training."""
    if totals.shape[1] < 2:
        return np.zeros(0)
    totals, truth = totals[truth >= 0], truth[truth >= 0]
    is_true = truth[:, None] == np.arange(totals.shape[1])
    return np.asarray(totals[is_true] - np.where(is_true, -np.inf, totals).max(axis=1))


def _smoothed_accuracy(margins: F64) -> float:
    """Accuracy, with a near miss or a near hit counting about half. It is much less noisy."""
    return float(sigmoid(_SHARPNESS * margins / (margins.std() + 1e-12)).mean())
