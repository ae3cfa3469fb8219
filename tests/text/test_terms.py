"""Word classes, exclusions and chunks, against slow versions that work on lists of words."""

from collections import Counter, defaultdict

import pytest

import qindex
from qindex import Call, Settings, Turn
from qindex.errors import UsageError
from qindex.text.chunks import ChunkFinder
from qindex.text.terms import word_terms
from qindex.text.transcripts import Transcripts


def spelt(terms, layer):
    return [terms.texts[term] for term in terms.layers[layer]]


def tokenize(calls):
    return Transcripts.from_turns([call.turns for call in calls])


def replaced(words, phrases):
    if not words:
        return []
    for size in range(len(words), 0, -1):
        if (term := phrases.get(" ".join(words[:size]))) is not None:
            return [term, *[""] * (size - 1), *replaced(words[size:], phrases)]
    return [words[0], *replaced(words[1:], phrases)]


def test_classes_and_exclusions_take_the_leftmost_longest_phrase_within_a_turn(train):
    classes = {"bus stop": ["W0 w1", "w0 w1 w2", "w5"], "line": ["w1 w2", "lost1", "never said"]}
    settings = Settings().changed(classes=classes, exclude=["w7", "w2 w3"])
    phrases = {"w0 w1": "<bus_stop>", "w0 w1 w2": "<bus_stop>", "w5": "<bus_stop>"}
    phrases |= {"w1 w2": "<line>", "lost1": "<line>", "w7": "", "w2 w3": ""}
    turns = [turn.text.split() for call in train for turn in call.turns]
    expected = [term for words in turns for term in replaced(words, phrases)]
    assert spelt(word_terms(tokenize(train), settings), 0) == expected


def test_a_word_cannot_be_in_two_classes(train):
    with pytest.raises(UsageError, match="keep it in one"):
        qindex.build(train, classes={"a": ["w1"], "b": ["W1"]})


@pytest.mark.parametrize("system", ["weighted", "ssq", "keywords", "fused"])
def test_a_member_never_seen_in_training_is_known_by_its_class(train, system):
    classes = {"object": [*(f"lost{n}" for n in range(6)), "umbrella"]}
    index = qindex.build(train, system, classes=classes)
    assert index.query("umbrella")[0].label == "lost"
    assert "<object>" in index.info().themes["lost"].words


def test_an_excluded_word_matches_nothing_and_is_no_best_word(train):
    best = qindex.build(train).info().themes["lost"].words[0]
    index = qindex.build(train, exclude=[best])
    assert index.query(best)[0].status == "no-match"
    assert best not in index.info().themes["lost"].words


def slow_chunks(calls, settings):
    holders = defaultdict(set)
    for call in calls:
        for turn in call.turns:
            words = [word for word in turn.text.split() if word != "um"]
            for start in range(len(words)):
                for stop in range(start + 1, min(start + 5, len(words)) + 1):
                    holders[tuple(words[start:stop])].add((call.id, call.label))

    def purity(run):
        themes = Counter(label for _, label in holders[run])
        return sum(count**2 for count in themes.values()) / themes.total() ** 2

    kept = {run for run in holders if len(run) == 1 and purity(run) >= settings.min_purity}
    for run in sorted(holders, key=len):
        seeds = [purity(part) for part in (run[:-1], run[1:]) if part in kept]
        gain = purity(run) - min(seeds, default=1)
        if gain >= settings.chunk_gain and len(holders[run]) >= settings.chunk_calls:
            kept.add(run)
    ranked = sorted((-len(run), -purity(run), " ".join(run)) for run in kept if len(run) > 1)
    return [text for _, _, text in ranked]


@pytest.mark.parametrize(("gain", "calls", "purity"), [(0.05, 4, 0.08), (0.02, 2, 0.35)])
def test_chunks_grow_as_the_paper_says(train, gain, calls, purity):
    index = qindex.build(train, "chunks", chunk_gain=gain, chunk_calls=calls, min_purity=purity)
    expected = slow_chunks(train, index.settings)
    assert any(chunk.count(" ") > 1 for chunk in expected)
    assert index.model.chunks == expected


def slow_marks(words, chunks):
    fluent = [at for at, word in enumerate(words) if word != "um"]
    found = []
    for rank, chunk in enumerate(map(str.split, chunks)):
        for start in range(len(fluent) - len(chunk) + 1):
            span = fluent[start : start + len(chunk)]
            heard = [at for at, word in zip(span, chunk, strict=True) if words[at] == word]
            if len(heard) >= len(chunk) - 1 and {span[0], span[-1]} <= set(heard):
                found.append((-len(heard), rank, span, heard))
    marks, taken = [""] * len(words), set()
    for _, rank, span, heard in sorted(found):
        if taken.isdisjoint(span):
            taken.update(span)
            for at in heard:
                marks[at] = chunks[rank]
    return marks


def marks_of(calls, chunks):
    transcripts = tokenize(calls)
    return spelt(
        ChunkFinder(chunks).mark(transcripts, word_terms(transcripts, Settings()), Settings()), 1
    )


def test_partial_and_overlapping_chunks_are_found_as_by_a_slow_scan(train, dev):
    chunks = slow_chunks(train, Settings(chunk_calls=3))
    turns = [turn.text.split() for call in dev for turn in call.turns]
    assert marks_of(dev, chunks) == [mark for words in turns for mark in slow_marks(words, chunks)]


@pytest.mark.parametrize(
    ("turns", "heard"),
    [
        (["lost um my uh bag"], [1, 0, 1, 0, 1]),
        (["lost the bag"], [1, 0, 1]),
        (["lost my", "bag"], [0, 0, 0]),
        (["found my bag"], [0, 0, 0]),
    ],
)
def test_a_chunk_skips_disfluencies_and_one_wrong_word_but_no_turn(turns, heard):
    call = Call("1", None, [Turn("", text) for text in turns])
    assert marks_of([call], ["lost my bag"]) == ["lost my bag" * flag for flag in heard]


def test_chunks_can_be_terms_of_a_quaternion_index(train):
    index = qindex.build(train, "ssq", chunks=True)
    shown = [chunk for theme in index.info().themes.values() for chunk in theme.chunks]
    assert shown
    assert set(shown) <= set(index.model.chunks)
    assert index.query(train[0])[0].neighbors[0].distance == pytest.approx(0, abs=1e-6)


def test_speaker_segments_are_each_sides_halves(train):
    call = Call("1", None, [Turn("customer", "c d"), Turn("agent", "a b"), Turn("customer", "c d")])
    counted = qindex.build(train, segments="speaker").encode(call).quaternions
    patterns = (counted.units[counted.code] > 0).astype(int).tolist()
    found = dict(zip((counted.terms[term] for term in counted.term), patterns, strict=True))
    assert found == {"a": [1, 0, 0, 0], "b": [0, 1, 0, 0], "c": [0, 0, 1, 1], "d": [0, 0, 1, 1]}
