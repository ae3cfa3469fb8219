import math

import pytest
from qindex.cli.views.results import show_results
from rich.cells import cell_len

import qindex
from qindex import Call, Turn
from qindex.settings import system_names


def call(id_, label, text):
    return Call(id_, label, [Turn("", text)])


@pytest.mark.parametrize(
    ("system", "settings"),
    [
        *((name, {}) for name in system_names(extras=False)),
        ("ssq", {"absent": "agree"}),
        ("weighted", {"scores": "centroid", "classes": {"thing": ["bag", "mobile phone"]}}),
    ],
)
def test_shares_add_up_to_the_lead_in_the_vote(training, night, system, settings):
    index = qindex.build(training[:120], system, **settings)
    results = index.query(night[:8], explain=True)
    assert [r.votes for r in results] == [r.votes for r in index.query(night[:8])]
    for result in results:
        why = result.explanation
        assert why.score == pytest.approx(
            result.votes[result.label] - result.votes.get(why.rival, 0)
        )
        total = sum(reason.share for reason in why.words) + why.other_words + why.baseline
        assert total == pytest.approx(why.score, abs=1e-5)
        assert why.baseline == 0 or index.settings.scores == "linear"
        assert all(reason.places for reason in why.words)
        assert list(why.snippets) == [neighbor.id for neighbor in result.neighbors]


def test_words_take_their_parts_of_each_vote():
    stored = [call("a", "lost", "bag x y coat"), call("b", "fare", "u v price w")]
    index = qindex.build(stored, "ssq", vote="similarity", spread=0.5)
    (result,) = index.query("bag coat price z", explain=True)
    # "bag" is in the same quarter (1), and "coat" in the opposite one (1 - spread).
    lost, fare = result.votes["lost"], result.votes["fare"]
    why = result.explanation
    assert (result.label, why.rival) == ("lost", "fare")
    assert {reason.word: reason.share for reason in why.words} == pytest.approx(
        {"bag": lost * 2 / 3, "coat": lost / 3, "price": -fare}
    )
    coat = next(reason for reason in why.words if reason.word == "coat")
    assert (coat.places, coat.neighbor, coat.neighbor_places) == ([0.375], "a", [0.875])
    assert why.words[-1].neighbor == "b"


def test_a_snippet_is_the_passage_that_the_calls_share():
    filler = " ".join(f"w{number}" for number in range(40))
    index = qindex.build([call("a", None, f"{filler} red umbrella {filler}")])
    (result,) = index.query("my red umbrella", explain=True)
    assert "w39 red umbrella w0" in result.explanation.snippets["a"]
    assert result.explanation.words == []


def test_a_voter_at_the_greatest_distance_is_explained():
    index = qindex.build([call("a", "lost", "bag b c d"), call("b", "fare", "e")], "ssq")
    (result,) = index.query("x y bag z", explain=True)
    assert result.neighbors[0].distance == pytest.approx(math.pi)
    assert [(r.word, r.share) for r in result.explanation.words] == [("bag", pytest.approx(1))]


def test_there_is_nothing_to_explain_without_a_neighbour(index):
    assert [r.explanation for r in index.query(["zzz", ""], explain=True)] == [None, None]


def test_it_fits_80_columns_and_keeps_text_as_text(capfd):
    word = "一" + "long" * 20
    stored = [
        call("[/b]\x1b[2J" + "i" * 24, "[red]lost", f"{word} bag"),
        call("b", "f" * 30, "bag"),
    ]
    show_results(qindex.build(stored).query(f"{word} bag", explain=True))
    printed = capfd.readouterr().out
    assert max(map(cell_len, printed.splitlines())) <= 80
    assert "[red]lost" in printed
    assert "●" in printed
    assert "\x1b" not in printed
