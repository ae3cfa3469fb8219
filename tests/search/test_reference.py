"""Every system, on seeded random corpora, against the slow reference."""

import random

import pytest
from reference import Reference

import qindex
from qindex import Call, Turn

SYSTEMS = [
    ("weighted", {}),
    ("weighted", {"segments": "left-right", "spread": 1.0}),
    ("weighted", {"words_per_theme": 6, "spread": 0.0}),
    *[
        (system, {"absent": absent, "words_per_theme": 12})
        for system in ("ssq", "lrq")
        for absent in ("union", "far", "agree")
    ],
    ("ssq", {"words_per_theme": 0}),
    *[(system, {"words_per_theme": 12}) for system in ("tfidf", "m4d", "ts1", "ts2", "ts3", "ts4")],
    ("tfidf", {"words_per_theme": 0}),
]


def random_calls(rng, count, words=80):
    """Zipf-like words, calls from empty to long, some copies, and some without a label."""
    calls = []
    for _ in range(count):
        theme = rng.randrange(4)
        said = [
            f"w{(int(words ** rng.random()) + 7 * theme * rng.randrange(2)) % words}"
            for _ in range(rng.choice([0, 1, 2, 5, 12, 30, 60, 400]))
        ]
        if calls and rng.random() < 0.1:
            said = rng.choice(calls)[2]
        label = f"theme {theme}" if rng.random() < 0.9 else None
        calls.append((f"{rng.getrandbits(40):x}", label, said))
    return calls


def build(calls, system, **settings):
    stored = [Call(id_, label, [Turn("", " ".join(words))]) for id_, label, words in calls]
    return qindex.build(stored, system, **settings)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(("system", "settings"), SYSTEMS, ids=str)
def test_searches_agree_with_the_formulas(system, settings, seed):
    rng = random.Random(seed)
    calls = random_calls(rng, 70)
    asked = [words for _, _, words in random_calls(rng, 8, words=100) + calls[:2]]
    index = build(calls, system, **settings, recall=0.8)
    reference = Reference(calls, index.settings)
    truths = [reference.neighbours(words) for words in asked]
    queries = index.encode([" ".join(words) for words in asked])

    for k in (1, 7, 1000):
        found = index.search(queries, k, "exact")
        assert found.ids == [[id_ for _, id_ in truth[:k]] for truth in truths]
    for search in ("exact", "approx"):
        found = index.search(queries, 7, search)
        assert found.search == search
        for ids, distances, truth in zip(found.ids, found.distances, truths, strict=True):
            true = {id_: distance for distance, id_ in truth}
            assert distances == pytest.approx([true[id_] for id_ in ids], abs=1e-6)
            assert distances == sorted(distances)
            assert len(set(ids)) == len(ids)


@pytest.mark.parametrize("vote", ["count", "similarity", "ridge"])
@pytest.mark.parametrize("system", ["weighted", "ssq", "m4d"])
def test_votes_agree_with_the_formulas(system, vote):
    rng = random.Random(2)
    calls = random_calls(rng, 50)
    asked = [words for _, _, words in random_calls(rng, 12) if len(words) > 4][:5]
    index = build(calls, system, vote=vote, k=6)
    reference = Reference(calls, index.settings)
    results = index.query([" ".join(words) for words in asked], search="exact")
    for words, result in zip(asked, results, strict=True):
        assert result.votes == pytest.approx(reference.votes(words), abs=1e-5)
        assert result.votes[result.label] == pytest.approx(max(result.votes.values()))


@pytest.mark.parametrize("system", ["weighted", "ssq", "tfidf"])
def test_order_of_input_and_names_of_themes_change_no_exact_answer(system):
    rng = random.Random(3)
    calls = random_calls(rng, 300)
    asked = [" ".join(words) for _, _, words in random_calls(rng, 60)]
    names = {"theme 0": "z", "theme 1": "y", "theme 2": "x", "theme 3": "w", None: None}
    shuffled = [(id_, names[label], words) for id_, label, words in rng.sample(calls, len(calls))]
    before = build(calls, system).query(asked, search="exact", top=20)
    after = build(shuffled, system).query(asked, search="exact", top=20)
    for one, other in zip(before, after, strict=True):
        assert names[one.label] == other.label
        assert [(n.id, n.distance) for n in one.neighbors] == [
            (n.id, n.distance) for n in other.neighbors
        ]


def test_more_quaternions_than_sixteen_bits_hold():
    rng = random.Random(4)
    calls = []
    for number in range(90):
        words = [f"w{w}" for w in range(950) for _ in range(rng.randrange(10, 70))]
        rng.shuffle(words)
        calls.append((f"call {number}", f"theme {number % 2}", words))
    index = build(calls, "lrq", words_per_theme=0)
    assert index.info().quaternions > 1 << 16
    (result,) = index.query(" ".join(calls[-1][2]), top=2, search="exact")
    itself, other = result.neighbors
    expected = Reference(calls, index.settings).distance(calls[-1][2], calls[int(other.id[5:])][2])
    assert (itself.id, itself.distance) == ("call 89", 0)
    assert other.distance == pytest.approx(expected, abs=1e-6)
