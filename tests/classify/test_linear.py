"""The linear model's kernels agree with plain references, and it copes with hard data."""

import random
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

import qindex
from qindex import Call, Turn
from qindex.classify.linear import rare_theme_boosts
from qindex.classify.sampling import training_rows
from qindex.classify.vectorizer import Vectorizer
from qindex.sample import sample_calls
from qindex.text.terms import Terms
from qindex.text.transcripts import Transcripts

WEIGHTS = {"word": 0.6, "pair": 0.6, "skip": 0.4, "edge": 0.6, "quarter": 0.3, "opening": 0.5}


def pseudo_words(rng, count):
    syllables = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
    return ["".join(rng.choices(syllables, k=rng.randint(1, 4))) for _ in range(count)]


def themed_calls(sizes, seed, own_words=12, length=8):
    """Calls of theme i have `length` of its own words, and as many that every theme has."""
    words, rng = random.Random(0), random.Random(seed)
    common = pseudo_words(words, 200)
    calls = []
    for theme, size in enumerate(sizes):
        own = pseudo_words(words, own_words)
        for number in range(size):
            said = rng.choices(own, k=length) + rng.choices(common, k=length)
            turn = Turn("", " ".join(rng.sample(said, len(said))))
            calls.append(Call(f"{seed}-{theme}-{number}", f"theme {theme}", [turn]))
    return calls


def accuracy(index, calls):
    return np.mean([r.label == c.label for r, c in zip(index.query(calls), calls, strict=True)])


def named_features(turns):
    """Every feature of a call, as (kind, ...) with its count."""
    words = [word for turn in turns for word in turn]
    found, position = Counter(), 0
    for at, word in enumerate(words):
        found.update([("word", word), ("quarter", word, (4 * at + 2) // len(words))])
        found.update(("opening", word, size) for size in (10, 40) if at < size)
        padded = f" {word} "
        found.update(
            ("ngram", padded[start : start + size])
            for size in range(2, 6)
            for start in range(len(padded) - size + 1)
        )
    for turn in turns:
        found.update([("edge", turn[0], "first"), ("edge", turn[-1], "last")])
        found.update(("pair", *pair) for pair in pairwise(turn))
        found.update(("junction", a[-2:], b[:2]) for a, b in pairwise(turn))
        skips = enumerate(zip(turn, turn[2:], strict=False), position)
        found.update(("skip", *pair) for at, pair in skips if at < 40)
        position += len(turn)
    for name, band in ("words", np.log2(len(words) + 1)), ("turns", 2 * np.log2(len(turns) + 1)):
        found.update(("length", name, shift, int(band + shift)) for shift in (0, 0.5))
    return found


@pytest.mark.parametrize(("most_turns", "min_count"), [(2, 1), (30, 2)])
def test_vectors_are_tf_idf_of_the_named_features(most_turns, min_count):
    rng = random.Random(0)
    lexicon = [*pseudo_words(rng, 60), "привет"]
    calls = [
        [rng.choices(lexicon, k=rng.randint(1, 9)) for _ in range(rng.randint(1, most_turns))]
        for _ in range(40)
    ]
    transcripts = Transcripts.from_turns([Turn("", " ".join(t)) for t in call] for call in calls)
    terms = Terms(transcripts.lexicon, transcripts.tokens[None])
    vectorizer, rows = Vectorizer.fit_transform(transcripts, terms)
    ours = csr_array((rows.values, rows.columns, rows.offsets))
    assert np.array_equal(vectorizer.transform(transcripts, terms).values, rows.values)

    features = list(map(named_features, calls))
    totals = sum(features, Counter())
    kept = [name for name, count in totals.items() if count >= min_count or name[0] == "word"]
    assert len(kept) == len(vectorizer.keys)

    def block(kinds, idf_power, norm):
        names = DictVectorizer(sparse=False, sort=False)
        names.fit([{name: 1 for name in kept if name[0] in kinds}])
        counts = names.transform(features)
        tf = TfidfTransformer(sublinear_tf=True, use_idf=False, norm=None).fit_transform(counts)
        idf = TfidfTransformer().fit(counts).idf_ ** idf_power
        weights = [WEIGHTS.get(name[0], 1) for name in names.feature_names_]
        return norm * normalize(tf.toarray() * idf * weights)

    expected = np.hstack(
        [
            block(WEIGHTS, 0.7, 0.66),
            block(("ngram", "junction"), 1, 0.73),
            block(["length"], 0, 0.17),
        ]
    )
    # The columns are in another order, which inner products do not depend on.
    assert (ours @ ours.T).toarray() == pytest.approx(expected @ expected.T, abs=0.005)


def test_a_misspelt_word_counts_toward_the_word_that_it_resembles():
    subjects = ["refund", "password", "delivery", "insurance"]
    calls = [
        Call(f"{subject}-{n}", subject, [Turn("", f"{opening} about my {subject}")])
        for subject in subjects
        for n, opening in enumerate(["hello", "hi there", "calling", "a question", "good day"])
    ]
    texts = [f"about my {word}" for word in ("refunded", "pasword", "deliveries", "insurence")]
    assert [result.label for result in qindex.build(calls).query(texts)] == subjects


def test_the_model_does_not_depend_on_the_order_of_the_calls():
    calls = list(sample_calls(40))
    one, other = (qindex.build(each).model.linear for each in (calls, calls[::-1]))
    assert np.array_equal(one.vectorizer.keys, other.vectorizer.keys)
    assert np.array_equal(one.levels, other.levels)


def test_a_rare_theme_is_not_swallowed():
    shape = {"own_words": 60, "length": 6}
    training, rare = themed_calls([300, 300, 5], 0, **shape), themed_calls([0, 0, 100], 1, **shape)
    index = qindex.build(training)
    assert accuracy(index, rare) > accuracy(qindex.build(training, "weighted"), rare) + 0.1
    assert accuracy(index, themed_calls([100, 100, 0], seed=1, **shape)) > 0.95


def test_with_many_themes_the_model_follows_the_calls():
    index = qindex.build(themed_calls([2] * 600, seed=0))
    linear = index.model.linear
    assert len(linear.levels) < len(linear.lengths) * 600 / 50
    results = index.query(themed_calls([1] * 100, seed=1))
    assert np.mean([r.label == f"theme {n}" for n, r in enumerate(results)]) > 0.95
    assert max(len(result.votes) for result in results) <= 10 + index.settings.k


def test_under_conditions_only_the_themes_of_matching_calls_can_win():
    calls = [
        replace(call, metadata={"desk": "b" if call.label == "theme 0" else "a"})
        for call in themed_calls([20] * 3, seed=0)
    ]
    results = qindex.build(calls).query(themed_calls([10], seed=1), where={"desk": "a"})
    assert {theme for result in results for theme in result.votes} == {"theme 1", "theme 2"}
    assert all(result.status == "review" for result in results)


def test_the_words_of_a_call_that_was_cut_short_overrule_its_length():
    """Theme 1's stored calls are twice as long as theme 0's, and its new ones are not."""

    def in_turns(call, count):
        return replace(call, turns=[Turn("", word) for word in call.text.split()[:count]])

    shape = {"own_words": 60, "length": 8}
    stored = themed_calls([150, 150], 0, **shape)
    index = qindex.build([in_turns(call, 16 if call.label == "theme 1" else 8) for call in stored])
    cut_short = [in_turns(call, 8) for call in themed_calls([0, 400], 1, **shape)]
    assert accuracy(index, cut_short) > 0.8


def test_a_theme_of_five_calls_is_boosted_beside_themes_of_sixty():
    boosts = rare_theme_boosts(np.array([60] * 20 + [20, 5]))
    assert boosts[:-1].max() == 0
    assert boosts[-1] > 0.5


def test_a_large_sample_is_bounded_and_keeps_every_rare_theme():
    rng = np.random.default_rng(0)
    themes = np.concatenate([rng.integers(-1, 3, 100_000), np.arange(3, 3003).repeat(3)])
    words, draws = np.full(len(themes), 400), rng.random(len(themes))
    rows = training_rows(themes, words, draws)
    assert words[rows].sum() <= 12_000_000
    assert (themes[rows] >= 0).all()
    assert (np.bincount(themes[rows])[3:] == 3).all()
    assert (np.diff(draws[rows]) >= 0).all()


def test_a_stored_call_is_not_answered_from_its_own_label():
    calls = themed_calls([20] * 2, seed=0)
    calls[0] = replace(calls[0], label="theme 1")
    by_neighbours = qindex.build(calls, "weighted", k=10).query_stored(calls[0].id)[0]
    result = qindex.build(calls).query_stored(calls[0].id)[0]
    assert result.label == "theme 0"
    assert result.votes == pytest.approx(by_neighbours.votes)


def test_a_large_batch_gets_the_same_scores_as_single_queries():
    index, calls = qindex.build(themed_calls([10] * 11, seed=0)), themed_calls([20] * 11, seed=1)
    singly = [index.query(call)[0].votes for call in calls[::20]]
    assert [result.votes for result in index.query(calls)[::20]] == singly
