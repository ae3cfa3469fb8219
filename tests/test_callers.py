import pytest

from qindex.callers import likely_names, number_callers, without_names


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Thank you, Mrs. Okafor-Brown, goodbye", {"okafor", "brown"}),
        ("my name is jan kowalczyk and my bill is wrong", {"jan", "kowalczyk"}),
        ("oui je m'appelle dupont et j'ai perdu ma carte", {"dupont"}),
        ("Hello, this is Ana Silva speaking", {"ana", "silva"}),
        ("this is urgent, i miss my train and i am stuck", set()),
    ],
)
def test_names_follow_a_title_or_an_introduction(text, names):
    assert likely_names(text) == names


def test_a_name_is_removed_wherever_it_occurs():
    assert without_names("Mr Lee? Yes, Lee here.") == "Mr [name]? Yes, [name] here."


def test_a_column_of_brands_names_no_callers():
    metadata = [{"client": row % 2, "Customer ID": row // 2} for row in range(100)]
    assert len(set(number_callers(metadata))) == 50
    assert len(set(number_callers([{"client": row % 2} for row in range(30)]))) == 30
