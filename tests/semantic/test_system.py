"""The semantic system, with a toy encoder."""

import math
import subprocess
import sys
from dataclasses import replace

import h5py
import numpy as np
import pytest

import qindex
from qindex import Call, Turn
from qindex.errors import EncoderError, UsageError

QUERIES = ["mislaid", "tariff w3", "timetable", "scarf w1 w2 w30", "w7 w8", "price late"]


@pytest.fixture(scope="module")
def index(calls, toy):
    return qindex.build(calls, "semantic", encoder=toy())


def reference_similarities(calls, encoder, weight):
    """For each query, every call's similarity: by brute force, from an index of words alone."""
    by_words = qindex.build(calls, "weighted").search(QUERIES, len(calls), "exact")
    stored, asked = (
        np.array(encoder.encode(texts)) for texts in ([call.text for call in calls], QUERIES)
    )
    cosines = asked @ stored.T / np.outer(*(np.linalg.norm(v, axis=1) for v in (asked, stored)))
    for ids, distances, row in zip(by_words.ids, by_words.distances, cosines, strict=True):
        words = {id_: 1 - distance / math.pi for id_, distance in zip(ids, distances, strict=True)}
        yield {
            call.id: (1 - weight) * words.get(call.id, 0) + weight * max(cosine, 0) ** 3
            for call, cosine in zip(calls, row, strict=True)
        }


@pytest.mark.parametrize("weight", [0.05, 0.5, 1.0])
def test_search_agrees_with_brute_force(calls, toy, weight):
    index = qindex.build(calls, "semantic", encoder=toy(), dense_weight=weight, blend=0.5)
    assert index.settings.dense_weight == weight
    expected = list(reference_similarities(calls, toy(), weight))
    for k, where in [(1, None), (3, None), (10, "line=2"), (40, None)]:
        allowed = [call.id for call in calls if not where or call.metadata["line"] == 2]
        found = index.search(QUERIES, k, "exact", where=where)
        for ids, distances, truth in zip(found.ids, found.distances, expected, strict=True):
            similarities = 1 - np.array(distances) / math.pi
            best = sorted((truth[id_] for id_ in allowed if truth[id_] > 0), reverse=True)[:k]
            assert similarities == pytest.approx(best, abs=1e-3)
            assert similarities == pytest.approx([truth[id_] for id_ in ids], abs=1e-3)


def test_a_synonym_that_no_call_says_gets_its_theme(calls, index):
    synonyms = ["mislaid", "tariff", "timetable"]
    assert [result.label for result in qindex.build(calls).query(synonyms)] == [None] * 3
    assert [result.label for result in index.query(synonyms)] == ["lost", "fares", "times"]


def test_a_text_without_words_matches_nothing(index):
    assert [result.status for result in index.query(["", "[noise] ..."])] == ["no-match"] * 2


def test_a_stored_call_is_not_its_own_neighbour(index):
    (result,) = index.query_stored(["c001"])
    assert len(result.neighbors) == 5
    assert "c001" not in [neighbour.id for neighbour in result.neighbors]


def test_copies_tie_by_id(toy):
    copies = [Call(f"c{n:02}", None, [Turn("", "my bag")]) for n in reversed(range(60))]
    found = qindex.build(copies, "semantic", encoder=toy()).search(["my bag"], 3)
    assert found.ids == [["c00", "c01", "c02"]]
    assert found.distances[0] == pytest.approx([0, 0, 0], abs=1e-6)


def test_shards_answer_as_one_file_does(calls, toy, index, tmp_path):
    qindex.build_sharded(calls[::-1], tmp_path / "s.h5", "semantic", shard_calls=60, encoder=toy())
    sharded = qindex.load(tmp_path / "s.h5")
    for one, other in zip(index.query(QUERIES), sharded.query(QUERIES), strict=True):
        assert (one.label, one.neighbors) == (other.label, other.neighbors)
        assert one.votes == pytest.approx(other.votes, abs=1e-5)


def test_changes_embed_only_new_text(calls, toy):
    encoder = toy()
    index = qindex.build(calls, "semantic", encoder=encoder)
    encoder.seen.clear()
    index.add(Call("new", "lost", [Turn("", "Bag, card 5500 0055 5555 5559")]))
    index.relabel({"c001": "lost", "c000": "lost"})
    index.remove(["c002"])
    index.refit(k=9)
    qindex.audit(index)
    assert encoder.seen == ["Bag, card MASKED_NUMBER"]


def test_erasure_removes_the_embedding(calls, toy, tmp_path):
    path = tmp_path / "calls.h5"
    qindex.build(calls, "semantic", encoder=toy()).save(path)
    with h5py.File(path) as file:
        embedding = file["shards/0/calls/embeddings"][7].tobytes()
    assert embedding in path.read_bytes()
    with qindex.editing(path) as index:
        index.remove("c007")
    assert embedding not in path.read_bytes()


def test_another_encoder_is_refused_until_a_refit(calls, toy, index, tmp_path):
    index.save(tmp_path / "calls.h5")
    with pytest.raises(EncoderError, match="not the one that the index was built with"):
        qindex.load(tmp_path / "calls.h5", encoder=toy("other"))
    loaded = qindex.load(tmp_path / "calls.h5", encoder=toy())
    assert loaded.query(QUERIES) == index.query(QUERIES)

    loaded.refit(encoder=toy("other"))
    fresh = qindex.build(calls, "semantic", encoder=toy("other"))
    assert loaded.search(QUERIES) == fresh.search(QUERIES) != index.search(QUERIES)
    loaded.refit("weighted")
    assert loaded.query("mislaid")[0].status == "no-match"


def test_opening_loads_no_encoder_and_a_query_says_what_is_missing(index, tmp_path):
    index.save(tmp_path / "calls.h5")
    script = """
import sys, qindex
index = qindex.load(sys.argv[1])
assert not {"onnxruntime", "tokenizers", "huggingface_hub"} & set(sys.modules)
try:
    index.model.embedder.cosines(["bag"], None)
except qindex.QindexError as error:
    print(error)
"""
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "calls.h5"])
    assert b"pass it to qindex.load" in printed


def test_an_explanation_adds_up_and_credits_meaning(index):
    synonym, mixed = (result.explanation for result in index.query(QUERIES[::3], explain=True))
    for why in (synonym, mixed):
        words = sum(reason.share for reason in why.words) + why.other_words
        assert words + why.baseline == pytest.approx(why.score)
    assert synonym.meaning > synonym.score / 2
    assert all("w" not in snippet for snippet in synonym.snippets.values())  # the caller's turn
    assert mixed.words[0].word == "scarf"


def test_spans_have_the_theme_that_meaning_gave(index):
    call = Call("", None, [Turn("agent", "w1 w2"), Turn("caller", "tariff")])
    (result,) = index.query(call, spans=True)
    assert result.label == result.themes[0].label == "fares"


def test_the_default_system_imports_no_encoder():
    script = """
import sys, qindex.index, qindex.text_search, qindex.writer
assert not {"onnxruntime", "tokenizers", "huggingface_hub"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_search_quotes_the_passage_with_the_same_meaning(calls, index):
    matches = qindex.search_text(index, "tariff", where="line=1")
    assert len(matches) == 10
    for match in matches:
        assert int(match.id[1:]) % 12 == 1  # fares, on line 1
        assert match.passage.speaker == "caller"


def test_an_encoder_that_knows_nothing_gets_little_weight(calls):
    class Noise:
        def encode(self, texts):
            return [np.random.default_rng(list(text.encode())).normal(size=8) for text in texts]

    index = qindex.build(calls, "semantic", encoder=Noise())
    assert index.settings.dense_weight <= 0.3


def test_label_spreading_is_chosen_where_it_helps():
    """Calls lie on a line, in runs. Only the unlabelled calls show where each run ends."""

    class Line:
        def encode(self, texts):
            angles = np.array([float(text[1:]) if text[1:].isdigit() else 0 for text in texts])
            return np.exp(-(((angles[:, None] - np.arange(0, 1300, 4)) / 6) ** 2)) + 1e-9

    def spreading(themes):
        calls = [
            Call(f"c{at}", themes(at) if at % 100 in (2, 30, 58) else None, [Turn("", f"p{at}")])
            for at in range(0, 1200, 2)
            if at % 100 < 62
        ]
        return qindex.build(calls, "semantic", encoder=Line()).settings.spreading

    assert spreading(lambda at: f"theme {at // 100}")
    assert not spreading(lambda at: f"theme {at % 100}")


def test_compare_tune_and_discover(calls, toy, tmp_path):
    def with_synonyms(some):
        words = {"lost": "mislaid", "fares": "tariff", "times": "timetable"}
        return [replace(c, turns=[c.turns[0], Turn("", words[c.label])]) for c in some if c.label]

    name = qindex.Settings().changed(encoder=toy()).encoder
    (tmp_path / "mine.toml").write_text(f'encoder = "{name}"\ndense_weight = 0.9')
    dev, test = with_synonyms(calls[90:120]), with_synonyms(calls[120:])
    compared = qindex.compare(calls[:90], dev, test, [tmp_path / "mine.toml"], tune=False)
    assert compared.conditions[0].best == "mine"

    tuned = qindex.tune(calls[:90], dev, encoder=toy())
    assert tuned.settings.system == "semantic"
    assert qindex.evaluate(tuned, test).exact.accuracy > 0.9  # words alone can only guess

    found = qindex.discover(calls, groups=3, system="semantic", encoder=toy())
    assert [len({int(id_[1:]) % 3 for id_ in group.ids}) for group in found.groups] == [1, 1, 1]


@pytest.mark.parametrize("returned", [None, [[1.0]] * 999, [[math.nan]], "text"])
def test_a_bad_encoder_is_refused(calls, returned):
    class Bad:
        def encode(self, texts):
            return returned

    with pytest.raises(EncoderError, match="one row of finite numbers"):
        qindex.build(calls, "semantic", encoder=Bad())
    with pytest.raises(UsageError, match="an encode method"):
        qindex.build(calls, "semantic", encoder=3)
