"""Which new labels are refused as slips."""

import pytest

from qindex.errors import NewThemeError
from qindex.theme_names import check_new_themes

KNOWN = ["Hotels", "Restaurants", "lost card", "line 4", "plan A", "Flights_1", "1.2", "Itinéraire",
         "fastfood/orderpizzaintent", "transportation fares", "tier II", "予約",
         "lost and found"]  # fmt: skip


@pytest.mark.parametrize(
    ("label", "theme"),
    [
        ("Hotel", "Hotels"),
        ("Hotles", "Hotels"),
        ("Hotels?", "Hotels"),
        ("hotels - ok", "Hotels"),
        ("hotle", "Hotels"),
        ("hotels - check", "Hotels"),
        ("hotels (I guess)", "Hotels"),
        ("OK - hotels", "Hotels"),
        ("lost & found", "lost and found"),
        ("Lost/Found", "lost and found"),
        ("Resturents", "Restaurants"),
        ("lost_card", "lost card"),
        ("lostcard", "lost card"),
        ("card lost", "lost card"),
        ("lost crad", "lost card"),
        ("line4", "line 4"),
        ("line 04", "line 4"),
        ("lines 4", "line 4"),
        ("Flights", "Flights_1"),
        ("itineraire", "Itinéraire"),
        ("orderpizzaintent", "fastfood/orderpizzaintent"),
    ],
)
def test_a_typo_is_refused_with_the_theme_that_it_resembles(label, theme):
    with pytest.raises(NewThemeError) as caught:
        check_new_themes([label], KNOWN)
    assert f"{label!r} resembles {theme!r}" in str(caught.value)


@pytest.mark.parametrize(
    "label",
    ["?", "--", "✓", "ok", "OK!", "x", "not sure", "maybe billing", "billing?", "à vérifier",
     "no change",
     "the caller hung up before we could tell what it was"],
)  # fmt: skip
def test_a_note_is_refused(label):
    with pytest.raises(NewThemeError, match="looks like a note"):
        check_new_themes([label], KNOWN)


def test_a_number_is_a_note_unless_themes_are_numbers():
    with pytest.raises(NewThemeError, match="'1' looks like a note; '0' looks"):
        check_new_themes(["1", "0"], ["Hotels", "line 4"])
    check_new_themes(["1", "0"], ["2", "3"])
    check_new_themes(["1", "0"], [])


def test_distinct_themes_and_known_ones_pass():
    new = ["line 5", "line 44", "plan B", "Flights_2", "2.1", "7", "tier III", "Hostel beds",
           "lost luggage", "fastfood/ordersaladintent", "transportation times", "check balance",
           "no show", "other", "解約", "HOTELS ", "Hotels - refunds"]  # fmt: skip
    check_new_themes(new, KNOWN)
    check_new_themes(["ok"], ["OK"])
    with pytest.raises(NewThemeError, match=r": 'Refunds' resembles 'Refund'\."):
        check_new_themes([*new, "Refund", "Refunds"], KNOWN)
