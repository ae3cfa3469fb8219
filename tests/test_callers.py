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
        ("Hello, this is Mrs. Okafor calling", {"okafor"}),
        ("I'm Mr. O'Brien", {"o'brien"}),
        ("My name is Mr John Paul Okafor", {"john", "paul", "okafor"}),
        ("this is mr john okafor about my taxi", {"john", "okafor"}),
        ("my name is uh john um okafor", {"john", "okafor"}),
        ("my name is, uh, John F. Okafor", {"john", "okafor"}),
        ("my name is [noise] okafor", {"okafor"}),
        ("Mr. Okafor's account", {"okafor"}),
        ("thank you miss okafor", {"okafor"}),
        ("I want to speak to Miss Okafor", {"okafor"}),
        ("Your full name, please?\nJohn Okafor.\nThanks", {"john", "okafor"}),
        ("can i have your name\nyes it's uh okafor", {"okafor"}),
        ("Your name? My name is Sue.\nJohn Okafor here", {"sue", "john", "okafor"}),
        ("Your name, please?\nCancel my taxi first", set()),
        ("Is the card in your name?\nCorrect.", set()),
        ("I AM LOOKING FOR A TAXI, THIS IS URGENT", set()),
        ("THIS IS MRS OKAFOR CALLING", {"okafor"}),
        ("I don't want to miss flight connections", set()),
        ("WE'LL MISS FLIGHT TWO", set()),
    ],
)
def test_names_follow_a_title_or_an_introduction(text, names):
    assert likely_names(text) == names


def test_a_long_hesitation_takes_no_long_search():
    assert likely_names("my name is " + "uh, " * 1000) == set()


def test_a_name_is_removed_wherever_it_occurs():
    assert without_names("Mr Lee? Yes, Lee here.") == "Mr [name]? Yes, [name] here."
    assert without_names("This is Mrs. Lee, on Lee's card") == "This is Mrs. [name], on [name] card"


def test_a_column_of_brands_names_no_callers():
    metadata = [{"client": row % 2, "Customer ID": row // 2} for row in range(100)]
    assert len(set(number_callers(metadata))) == 50
    assert len(set(number_callers([{"client": row % 2} for row in range(30)]))) == 30


@pytest.mark.parametrize(
    "others", [[None] * 4, [""] * 200, ["unknown"] * 4, ["nrth", "sales", "tset", "vip"]]
)
@pytest.mark.parametrize("teams", [["north", "south"], ["north", "south", "east"]])
def test_blanks_and_rare_values_do_not_turn_teams_into_callers(teams, others):
    metadata = [{"group": team} for team in teams * 50 + others]
    assert number_callers(metadata) == list(range(len(metadata)))


@pytest.mark.parametrize("hidden", ["anonymous", "Withheld", "UNKNOWN", "n/a", "-", "0000000000"])
def test_a_placeholder_is_not_one_caller(hidden):
    phones = [hidden, "555 0101", hidden, "555 0101", hidden]
    assert number_callers([{"phone": phone} for phone in phones]) == [0, 1, 2, 1, 4]
