"""Votes, centroids and the linear model against slow references, and every preset end to end."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from reference import Reference

import qindex
from qindex import Call, Turn
from qindex.settings import system_names


def reference_for(calls, index):
    return Reference([(call.id, call.label, call.text.split()) for call in calls], index.settings)


def scores_of(index, calls):
    queries = index.encode(calls)
    return index.model.scores(queries.transcripts, queries.quaternions)


@pytest.mark.parametrize("system", system_names(extras=False))
def test_every_system_saves_loads_and_beats_chance(system, train, test, tmp_path):
    index = qindex.build(train, system)
    index.save(tmp_path / "calls.h5")
    results = index.query(test)
    assert qindex.load(tmp_path / "calls.h5").query(test) == results
    assert np.mean([r.label == call.label for r, call in zip(results, test, strict=True)]) > 0.45


@pytest.mark.parametrize("vote", ["count", "similarity", "ridge"])
def test_votes(vote, train, dev):
    index = qindex.build(train[:60], "weighted", k=5, vote=vote)
    reference = reference_for(train[:60], index)
    for call, result in zip(dev[:3], index.query(dev[:3], search="exact"), strict=True):
        assert result.votes == pytest.approx(reference.votes(call.text.split()), abs=1e-5)


def test_copies_of_a_call_share_one_say_in_the_ridge_vote():
    copies = [Call(f"copy-{n}", "copied", [Turn("", "a b x y")]) for n in range(3)]
    others = [Call(text, "varied", [Turn("", text)]) for text in ("a c p q", "r b s d")]
    index = qindex.build(copies + others, "tfidf")
    assert index.query("a b c d", vote="count")[0].label == "copied"
    assert index.query("a b c d", vote="ridge")[0].label == "varied"


@pytest.mark.parametrize(("a", "b", "purity"), [(1, 1, 0), (0.5, 2, 0), (1, 1, 0.37)])
def test_centroid_cosines(a, b, purity, train, dev):
    index = qindex.build(train, "words", tf_power=a, gini_power=b, min_purity=purity)
    reference = reference_for(train, index)
    gini = {word: float(reference.gini(word)) for word in reference.df}

    def unit(calls):
        said = Counter(word for call in calls for word in call.text.split())
        vector = np.array([said[w] ** a * g**b * (g >= purity) for w, g in gini.items()])
        return vector / (np.linalg.norm(vector) or 1)

    pooled = np.array([unit(c for c in train if c.label == theme) for theme in index.themes])
    expected = np.array([pooled @ unit([call]) for call in dev])
    assert scores_of(index, dev) == pytest.approx(expected, abs=1e-5)
    labels = [index.themes[line.argmax()] if line.any() else None for line in expected]
    assert [result.label for result in index.query(dev)] == labels


def test_a_partly_heard_chunk_scores_by_the_words_found(train):
    index = qindex.build(train, "chunks")
    model = index.model
    chunk = next(chunk for chunk in model.chunks if chunk.count(" ") == 2)
    first, _, last = chunk.split()
    only = replace(model, chunks=[chunk])

    def beside_its_first_word(text):
        counted = only.count(index.encode(text).transcripts)
        vector = model.centroids.features(counted, model.vocabulary, model.settings).toarray()[0]
        return vector[model.vocabulary.numbers[chunk]] / vector[model.vocabulary.numbers[first]]

    assert chunk.split().count(first) == 1
    whole, partial = beside_its_first_word(chunk), beside_its_first_word(f"{first} noise {last}")
    assert partial / whole == pytest.approx(2 / 3)


def test_fused_blends_the_vote_with_the_linear_scores(train, dev):
    index, voting = qindex.build(train, "fused", blend=0.3), qindex.build(train, "weighted", k=10)
    answers = index.query(dev, search="exact"), voting.query(dev, search="exact")
    for fused, voted, scores in zip(*answers, scores_of(index, dev), strict=True):
        totals = {
            theme: 0.7 * voted.votes.get(theme, 0) + 0.3 * score
            for theme, score in zip(index.themes, scores, strict=True)
        }
        whole = math.fsum(max(total, 0) for total in totals.values())
        assert fused.votes == pytest.approx({t: v / whole for t, v in totals.items() if v > 0})


@pytest.mark.parametrize("system", ["fused", "chunks"])
def test_renaming_themes_and_reordering_calls_changes_no_answer(system, train, dev):
    names = {"fares": "z", "lost": "y", "routes": "x"}
    renamed = [replace(call, label=names[call.label]) for call in reversed(train)]
    before, after = (qindex.build(c, system).query(dev, search="exact") for c in (train, renamed))
    assert [names[result.label] for result in before] == [result.label for result in after]


@pytest.mark.parametrize("system", ["fused", "chunks"])
@pytest.mark.parametrize("label", ["only", None])
def test_one_theme_or_none(system, label, train):
    index = qindex.build([replace(call, label=label) for call in train[:40]], system)
    assert index.query(train[0])[0].label == label


def test_a_second_theme_that_is_discussed_is_reported(train):
    index = qindex.build(train)
    parts = (" ".join(f"{theme}{n % 6}" for n in range(12)) for theme in ("lost", "fares"))
    mixed = index.query(" ".join(parts))[0]
    assert {mixed.label, mixed.second} == {"lost", "fares"}
    assert index.query("lost0 lost1 lost2 lost3 lost4 lost5")[0].second is None
