"""What masking hides, and what it leaves."""
# ruff: noqa: E501, SIM905

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qindex import Call, Turn
from qindex.errors import InputError
from qindex.text.masking import PLACEHOLDERS, mask_calls, mask_text
from qindex.text.masking_scan import fold
from qindex.text.number_words import digit_groups
from qindex.text.personal_data import find_numbers
from qindex.text.tokenizer import words_of

SECRETS = {
    "number": [
        "5500005555555559",
        "5500 0055 5555 5559",
        "5500-0055-5555-5559",
        "5500, 0055, 5555, 5559",
        "5500. 0055. 5555. 5559",
        "5500\u00a00055\u202f5555\u20095559",
        "5500–0055–5555–5559",
        "5500 uh 0055 [noise] 5555 and then 5559",
        "５５００００５５５５５５５５５９",
        "٠٥٠١٢٣٤٥٦٧",
        "5 5 5 0 1 2 3",
        "555-0123",
        "555.0123",
        "415.824.1335",
        "(415) 824-1335",
        "+33 (0)6 12 34 56 78",
        "06.12.34.56.78",
        "06 12 03 20 24",
        "01/23/45/67/89",
        "078-05-1120",
        "20240305",
        "four one five eight two four one",
        "Four, one, five, eight, two, four, one",
        "oh seven seven double oh nine double five",
        "triple five oh one two three",
        "one eight hundred five five five twelve twelve",
        "forty-one eleven twenty-two thirty",
        "four one five to two for six one three nine",
        "415 eight two four 1335",
        "zéro six douze trente-quatre cinquante-six soixante-dix-huit",
        "ze\u0301ro six quatre-vingt-dix-neuf vingt et un euh soixante et onze",
        "zéro un quarante-cinq septante-deux nonante",
    ],
    "iban": [
        "GB82 WEST 1234 5698 7654 32",
        "gb82west12345698765432",
        "FR14 2004 1010 0505 0001 3M02 606",
        "BE68 5390 0754 7034",
        "MT84 MALT 0110 0001 2345 MTLC AST0 01S",
        "DE00 3704 0044 0532 0130 00",
    ],
    "email": [
        "john.smith+bank@example.co.uk",
        "JOHN_1984@EXAMPLE.MUSEUM",
        "hélène.o'neil@société.fr",
        "ｊｏｈｎ＠ｅｘａｍｐｌｅ．ｃｏｍ",
        "5551234567@example.com",
        "john @ example.com",
        "john dot smith at gmail dot com",
        "john underscore smith eighty four at example dot co dot uk",
        "j s m i t h at hotmail.com",
        "john(at)example(dot)org",
        "jsmith at gmail",
        "jsmith gmail com",
        "jean point dupont arobase orange point fr",
    ],
}


def call_of(*texts):
    return Call("c", None, [Turn("AB"[row % 2], text) for row, text in enumerate(texts)])


@pytest.mark.parametrize(
    ("kind", "secret"), [(kind, secret) for kind, secrets in SECRETS.items() for secret in secrets]
)
def test_a_secret_becomes_one_placeholder(kind, secret):
    counts = Counter()
    [call] = mask_calls([call_of(f"Voilà, use {secret} when you can", secret + ".")], counts)
    assert call.turns[0].text == f"Voilà, use {PLACEHOLDERS[kind]} when you can"
    assert call.turns[1].text == f"{PLACEHOLDERS[kind]}."
    assert counts == {kind: 2}


@pytest.mark.parametrize(
    "text",
    [
        "It costs $3,400,000, or 1 250 000 euros, or €1234567, or 1.250.000,50 €",
        "12345.67 and 1,250,000 and 1 500 000",
        "between 1500 and 2500, from 1000-2000, or 100, 200, 300",
        "$1250 $1300, 19.99 24.99",
        "on 12/03/2024, 2024-03-12, 12.03.2024 14:30, 03-12-2024 or 12 03 2024",
        "2024-03-12T14:30:00.123456+01:00",
        "March 12, 2024 10:30, le 12 mars 2024 14h30",
        "01/03/2024-15/03/2024",
        "open 09:00-17:30, 0900-1730, 9.30-10.30 and 10:15, 10:45, 11:15",
        "in 1998, 1999, 2000 and 2019-2023",
        "lines 12, 14, 38, 96 and bus 38 91 62 27",
        "order 123456 on line 4",
        "Oh, 123456, one moment",
        "two thousand three hundred and forty five dollars",
        "one million two hundred fifty thousand",
        "le douze mars mille neuf cent quatre-vingt-dix-neuf à quatorze heures trente",
        "twelve oh three nineteen eighty five",
        "I lost my PIN in 2019 on line 104 at 10:30 and paid 250 euros or two hundred dollars",
        "a new PIN takes three to five days",
        "zip code 94110, error code 404",
        "visit us at example dot com, meet @ 5.30, at that point it was fine",
        "flight BA2490 leaves from gate 12 on the 5th",
        "250-1000, on 5 March 2024 10 30",
        "It is 2500\n2500?",
        "they meet at some point in the season, on the portal at ABC.com",
        "between twelve thirty five and twelve forty five, 29,000-24,000, 1899-1900",
        "on 2024 03 12",
        "lines 101 and 102 and 103 and 104 and 105, in 1998 and 1999 and 2000",
        "1500 and 2500 and 3500, or 12500 okay 12500, or 1250 yes 1250",
        "1 250 000 € 2 500 000 €, or 1234567 euros 50",
        "123456\nHow much?\n5000\nWhich year?\n2019",
        "I use gmail com and gmail.com",
    ],
)
def test_public_numbers_stay(text):
    call = call_of(text)
    assert mask_text(text) == text
    assert mask_calls([call])[0] is call


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("my PIN is 1234.", "my PIN is C."),
        ("CVV: 123, cvv2 456, CVC789", "CVV: C, cvv2 C, CVC C"),
        ("the c v v is one two three", "the c v v is C"),
        ("pin nineteen eighty four", "pin C"),
        ("my pin is either 0314 or 3100", "my pin is either C or C"),
        ("mon code secret est douze trente-quatre", "mon code secret est C"),
        ("the three digits on the back are 737", "the three digits on the back are C"),
        ("card 4111 1111 1111 1111 12/26 cvv 123", "card N 12/26 cvv C"),
        ("4111111111111111 20 euros on 12/03/2024 5550123", "N 20 euros on 12/03/2024 N"),
        ("ma ligne 06 12 34 56 78, line 415 824 1335", "ma ligne N, line N"),
        ("check my balance 12345678, or 555 0123 er", "check my balance N, or N er"),
        ("the security code: 123. Code de ma carte 4567", "the security code: C. Code de ma carte C"),
        ("1234 is my PIN", "C is my PIN"),
        ("mon code c'est 4821", "mon code c'est C"),
        ("4111 1111 1111 1111, 12/26, 123", "N, 12/26, C"),
        ("<b>5500</b> <b>0055</b>_5555", "<b>N"),
        ("john dot smith|at example dot travel", "MASKED_EMAIL|MASKED_EMAIL"),
        ("account AB1234567X", "account AB N X"),
        ("Oh, 415-824-1335, one moment", "Oh, N, one moment"),
        ("電話は０９０ー１２３４ー５６７８です", "電話は N です"),
        # A bar ends a turn.
        ("Your PIN, please?|Hold on.|Of course.|It's 7402|7402, thanks", "Your PIN, please?|Hold on.|Of course.|It's C|C, thanks"),
        ("PIN?|7402|Thank you for that. Your current balance is 1910", "PIN?|C|Thank you for that. Your current balance is 1910"),
        ("it's 5500|mm-hm|0055|okay, go ahead|5555|5555|5559 thanks", "it's N|mm-hm|N|okay, go ahead|N|N|N thanks"),
        ("zéro six|oui|douze trente-quatre|d'accord|cinquante-six", "N|oui|N|d'accord|N"),
        ("call 415-824-1335|Oh, thanks", "call N|Oh, thanks"),
        ("PIN?|7402|Your balance is 1910", "PIN?|C|Your balance is 1910"),
        ("PIN?|one|two|three|four", "PIN?|C|C|C|C"),
        ("1250|Which year?|2019", "1250|Which year?|2019"),
        ("5500|Okay, I'm listening.|0055|I'm with you|5555|Sorry?|5559", "N|Okay, I'm listening.|N|I'm with you|N|Sorry?|N"),
        ("Card 5500 0055|Next four numbers please|5555|And the final 4 numbers?|it's 2019", "Card N|Next four numbers please|N|And the final 4 numbers?|it's N"),
        ("my number is 07700|I'm with you|900123", "my number is N|I'm with you|N"),
        ("four one five|say again?|five five five|mhm|zero one two three", "N|say again?|N|mhm|N"),
        ("five five zero zero okay zero zero five five okay five five five five", "N okay N okay N"),
        ("07700 okay 900123, or 07700 yeah 900 123", "N okay N, or N yeah N"),
        ("94110|And the card?|5500|I see|0055|I see|5555|I see|5559|Anything else?|250", "94110|And the card?|N|I see|N|I see|N|I see|N|Anything else?|250"),
        ("5500 and 0055 and 5555 and 5559", "N and N and N and N"),
        ("account 12345678 USD 500, pay 500 EUR 87654321", "account N USD 500, pay 500 EUR N"),
        ("Your PIN?|1200|Sorry, the line is bad, could you please say that one more time?|1200", "Your PIN?|C|Sorry, the line is bad, could you please say that one more time?|C"),
        ("my old PIN is 1234 and I would like you to change it so that the new one is 5678", "my old PIN is C and I would like you to change it so that the new one is C"),
        ("PIN?|1234|Thank you very much. How much would you like to send?|1500", "PIN?|C|Thank you very much. How much would you like to send?|1500"),
        ("I forgot my CVV.|For the card ending 4821? Let me look it up for you right now, please hold.|Ok it is 773", "I forgot my CVV.|For the card ending 4821? Let me look it up for you right now, please hold.|Ok it is C"),
        ("card 5500 0055 5555 5559, expiry date 12/26, 123", "card N, expiry date 12/26, C"),
        ("5500005555555559|Expiry?|12/26|and the three digits?|123", "N|Expiry?|12/26|and the three digits?|C"),
    ],
)  # fmt: skip
def test_context_decides(text, expected):
    [call] = mask_calls([call_of(*text.split("|"))])
    shown = "|".join(turn.text for turn in call.turns)
    assert shown.replace("MASKED_NUMBER", "N").replace("MASKED_CODE", "C") == expected


@pytest.mark.parametrize(
    ("spoken", "digits"),
    [
        ("oh double five twenty one", "0 55 21"),
        ("two thousand three hundred forty five six", "2345 6"),
        ("quatre vingt dix sept soixante douze quatre", "97 72 4"),
        ("mille neuf cent quatre vingt", "1980"),
    ],
)
def test_number_words_are_read_as_digits(spoken, digits):
    assert digit_groups(spoken.split()) == digits.split()


def test_a_number_over_several_turns_counts_once_and_keeps_the_times():
    turns = [Turn("A", "5500 0055", 1.0, 2.0), Turn("A", "5555 5559", 2.0, 3.5)]
    counts = Counter()
    [call] = mask_calls([Call("c", "cards", turns, {"customer": 5550123})], counts)
    hidden = [Turn("A", "MASKED_NUMBER", 1.0, 2.0), Turn("A", "MASKED_NUMBER", 2.0, 3.5)]
    assert call == Call("c", "cards", hidden, {"customer": 5550123})
    assert counts == {"number": 1}


def test_speakers_named_by_a_number_are_masked_and_stay_distinct():
    names = ["+44 7700 900123", "Speaker 1", "+44 7700 900456", "+44 7700 900123", "a@b.org"]
    [call] = mask_calls([Call("c", None, [Turn(name, "hello") for name in names])])
    assert [turn.speaker for turn in call.turns] == [
        "MASKED_NUMBER_1", "Speaker 1", "MASKED_NUMBER_2", "MASKED_NUMBER_1", "MASKED_EMAIL_3"
    ]  # fmt: skip
    assert mask_calls([call])[0] is call


def test_free_text_in_metadata_is_masked_and_identifiers_are_not():
    kept = {
        "phone": "+44 7700 900123",
        "email": "john@example.com",
        "customer": "ACME 12345678",
        "account": 5500005555555559,
        "date": "Tue Mar 05 2024 10:30:00 GMT+0100",
        "iban": "GB82 WEST 1234 5698 7654 32",
        "reference": "Customer ID: 12345678",
        "desk": "020 7946 0018 ext 12",
        "contact": "Ann Lee <ann@example.com>",
        "start": "2024-03-12 10:30:00 UTC",
    }
    notes = {"summary": "card 5500 0055 5555 5559", "log": [{"note": "Ring back on 555-0123."}]}
    [call] = mask_calls([Call("c", None, [], kept | notes)])
    assert call.metadata == kept | {
        "summary": "card MASKED_NUMBER",
        "log": [{"note": "Ring back on MASKED_NUMBER."}],
    }
    assert mask_calls([call])[0] is call


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("5500005555555559 declined", "MASKED_NUMBER declined"),
        ("card#5500005555555559 declined", "card#MASKED_NUMBER declined"),
        ("VISA 5500005555555559", "VISA MASKED_NUMBER"),
        ("cvv 123 pin 4821", "cvv MASKED_CODE pin MASKED_CODE"),
        ("PIN 4821", "PIN MASKED_CODE"),
        ("Callback 07700900123", "Callback MASKED_NUMBER"),
        ("call back john@example.com", "call back MASKED_EMAIL"),
    ],
)
def test_a_short_note_is_masked(note, expected):
    assert mask_calls([Call("c", None, [], {"note": note})])[0].metadata == {"note": expected}


def test_calls_do_not_affect_each_other():
    calls = [call_of("my pin"), call_of("1234"), call_of(), call_of("5678"), call_of("é 5550123")]
    masked = mask_calls(calls * 100)
    assert masked == [*calls[:4], call_of("é MASKED_NUMBER")] * 100


def test_each_placeholder_is_one_term():
    assert all(words_of(text) == [text.lower()] for text in PLACEHOLDERS.values())


def test_bad_turns_are_refused():
    with pytest.raises(InputError, match="the turns must be"):
        mask_calls([Call("x", None, ["hello"])])


PIECES = st.sampled_from(
    "1 12 123 2024 5550123 one oh double twenty cent quatre vingt and to uh okay then pin cvv at "
    "dot com @ john GB82 $ euros line march [noise] é . , - / : \n \0".split(" ")
)
TEXTS = st.lists(st.tuples(PIECES, st.sampled_from(["", " ", " "])).map("".join)).map("".join)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(TEXTS)
def test_masking_is_idempotent_and_the_scan_misses_no_number(text):
    masked = mask_text(text)
    assert mask_text(masked) == masked
    for part in masked.split("\0"):
        folded = fold(part).lower().decode() + "\n"
        assert list(find_numbers(folded, 0, len(part), [])) == []
