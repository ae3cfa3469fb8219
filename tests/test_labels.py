import pytest

from qindex.labels import commonest_spellings, label_key


@pytest.mark.parametrize(
    ("one", "other"),
    [("Fares", " FARES "), ("lost  bag", "Lost\xa0bag"), ("1.0", "1"), ("İPTAL", "iptal")],
)
def test_spellings_of_one_theme(one, other):
    assert label_key(one) == label_key(other)


@pytest.mark.parametrize(("one", "other"), [("1.1", "11"), ("1.10", "1.1"), ("01", "1")])
def test_different_themes(one, other):
    assert label_key(one) != label_key(other)


def test_the_commonest_spelling_wins_in_any_order():
    counts = {"FARES": 1, "fares": 3, "LOST": 2, "Lost": 2}
    expected = {"FARES": "fares", "fares": "fares", "LOST": "Lost", "Lost": "Lost"}
    assert commonest_spellings(counts) == expected
    assert commonest_spellings(dict(reversed(counts.items()))) == expected
