"""Confidence is calibrated, sets the review threshold, and doubts what is off the subject."""

from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from reference import Reference

import qindex
from qindex.classify.classifier import Classifier
from qindex.classify.confidence_features import ConfidenceFeatures, confidence_features
from qindex.corpus import Corpus
from qindex.evaluation.metrics import calibration_error
from qindex.sample import sample_calls


@pytest.fixture(scope="module")
def answered(make_calls):
    """An index, and fresh calls of its kind."""
    return qindex.build(make_calls(1500, seed=3), "weighted", k=9), make_calls(1500, seed=4)


@pytest.fixture(scope="module", params=["weighted", "ssq", "words", "fused"])
def transit(request):
    return qindex.build(sample_calls(500, seed=0), request.param)


def correct(results, calls):
    return np.array([r.label == call.label for r, call in zip(results, calls, strict=True)])


def test_evidence_is_what_its_names_say(train, dev):
    index = qindex.build(train, "weighted", k=12)
    stored = {call.id: call.text.split() for call in train}
    reference = Reference([(c.id, c.label, stored[c.id]) for c in train], index.settings)
    texts = [f"{call.text} unheard" for call in dev[:8]]
    queries = index.encode(texts)
    classifier = Classifier.fit(Corpus.to_store(index.calls()), index.settings)
    queries = classifier.encode(queries.transcripts)
    table = confidence_features(classifier, queries, classifier.classify(queries))
    for text, result, line in zip(texts, index.query(texts, top=9), table, strict=True):
        seen, words = ConfidenceFeatures(*line), text.split()
        winners_voters = [set(stored[n.id]) for n in result.neighbors if n.label == result.label]
        witnesses = Counter(word for backer in winners_voters for word in backer)
        idf_gini = {w: reference.idf(w) * float(reference.gini(w, smoothed=True)) for w in words}
        support = sum(merit * min(witnesses[w] / 2, 1) for w, merit in idf_gini.items())
        assert seen.share == pytest.approx(result.votes[result.label])
        assert seen.overlap == pytest.approx(1 - result.neighbors[0].distance / np.pi)
        assert seen.support == pytest.approx(support / sum(idf_gini.values()))
        assert seen.words == len(words)
        assert seen.rarity == pytest.approx(np.mean([reference.idf(word) for word in idf_gini]))


def test_confidence_is_calibrated(answered):
    index, calls = answered
    results = index.query(calls)
    assert calibration_error([r.confidence for r in results], correct(results, calls)) < 0.05


def test_a_target_accuracy_is_met_by_sending_calls_to_review(answered):
    index, calls = answered
    results = index.query(calls, target_accuracy=0.9)
    accepted, right = np.array([r.status == "accepted" for r in results]), correct(results, calls)
    assert right.mean() < 0.85
    assert right[accepted].mean() > 0.88
    assert accepted.mean() > 0.15


def test_a_review_rate_is_met(answered):
    index, calls = answered
    statuses = [result.status for result in index.query(calls, review_rate=0.1)]
    assert statuses.count("review") / len(calls) == pytest.approx(0.1, abs=0.03)


def test_too_few_labels_give_no_confidence(train):
    result = qindex.build(train[:20]).query(train[30])[0]
    assert (result.confidence, result.status) == (None, "review")


def test_the_calls_of_one_group_do_not_vouch_for_each_other(train):
    labels = np.random.default_rng(0).choice(["a", "b"], len(train)).tolist()
    twins = [
        replace(call, id=f"{call.id}-{n}", label=label, group=call.id, turns=call.turns * n)
        for call, label in zip(train, labels, strict=True)
        for n in (1, 2)
    ]
    assert qindex.build(twins, k=1).info().held_out_accuracy < 0.65


def test_a_short_text_on_the_subject_is_accepted(transit):
    text = "Hello, I left my bag on the bus this morning. Has anyone handed it in?"
    result = transit.query(text)[0]
    assert "lost" in result.label
    assert result.confidence > 0.7


def test_short_unrelated_texts_are_not_accepted(transit):
    texts = [
        "The mitochondria is the powerhouse of the cell and produces energy.",
        "Preheat the oven, whisk two eggs with sugar and fold in the flour.",
        "My cat has been sleeping on the sofa all day and I love her.",
    ]
    assert all(result.status != "accepted" for result in transit.query(texts))


@pytest.mark.parametrize("corpus", ["selfdialogue", "squad-trs"])
def test_another_corpus_gets_no_confident_theme(transit, corpora, corpus):
    results = transit.query(islice(qindex.read(corpora / corpus / "dev.jsonl.gz"), 100))
    assert max(result.confidence or 0 for result in results) < 0.5


@pytest.mark.parametrize("change", [{"k": 1}, {"k": 3, "vote": "count"}, {"k": 80}])
def test_confidence_holds_under_another_vote(change):
    index, calls = qindex.build(sample_calls(1500)), list(sample_calls(600, seed=1))
    results = index.query(calls, target_accuracy=0.95, **change)
    right = np.array([r.label == call.label for r, call in zip(results, calls, strict=True)])
    accepted = np.array([result.status == "accepted" for result in results])
    assert calibration_error([result.confidence for result in results], right) < 0.05
    assert accepted.mean() > 0.5
    assert right[accepted].mean() > 0.93
