"""The patterns that recognise long numbers and codes. docs/privacy.md lists the rules.

They run on folded text (see `masking_scan.fold`), which is lower-case ASCII with a line for each
turn. Every currency sign is "$", and every other letter beyond ASCII is "_".
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from qindex.text.number_words import REPEATS, VALUES, digit_groups

NUMBER_DIGITS = 7  # a card, account or phone number has at least this many
CODE_DIGITS = 3  # and a PIN or a security code this many
DICTATED_DIGITS = 10  # and a number whose pieces have other words between them this many
_CARD_DIGITS = 15
PIECE_REACH = 48  # characters from one of those pieces to the next
CUE_REACH = 200  # characters from a cue such as "PIN" to its digits
_REPEAT_REACH = 40  # characters from a code to its repetition or correction
_CONTEXT = 24  # characters around a number that can show it to be a price or a date


class Span(NamedTuple):
    """text[start:stop] is personal data.

    `continues` is true for its later parts. `digits` has those of the whole number or code.
    """

    start: int
    stop: int
    kind: str
    continues: bool = False
    digits: str = ""


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words that may come between the digits of one number.
_FILLERS = word_set(
    "uh uhm um er erm ah eh hm hmm mm euh heu dash hyphen tiret dot space sorry nbsp _"
)
_SEQUENCERS = word_set("then followed by puis ensuite")
_CONJUNCTIONS = word_set("and et")
_HOMOPHONES = word_set("to too for won ate")  # how a recogniser may write a digit
# Words that may come between the pieces of a long number that is being dictated.
NODS = word_set("ok okay yes yeah yep yup right alright mhm mhmm huh oui ouais")
# Words that may come between digits where the number goes on in a later turn.
_ACKNOWLEDGEMENTS = word_set(
    "all sure good great fine perfect correct "
    "mmhmm hum aha go ahead on carry continue keep going got it s that is i have thanks thank you "
    "please so the next last rest digits after finally d accord tres bien bon voila "
    "merci allez y je vous ecoute continuez la suite c est note parfait alors apres "
    "what comes could can give me group part ready agent caller customer client conseiller"
)
LINKS = _FILLERS | _SEQUENCERS | _CONJUNCTIONS | _HOMOPHONES
TURN_LINKS = LINKS | NODS | _ACKNOWLEDGEMENTS
_ORDINARY_TOO = word_set("oh o one un cent cents neuf") | REPEATS.keys()

_TOKEN = re.compile(r"\d+|\[[a-z_]+\]|</?[a-z_]+>|[a-z_]+")
_PLAIN_DIGITS = re.compile(r"\d\d++(?:[ \n]\d\d++)*+")
TURN = re.compile(r".+")
_PUNCTUATION = re.compile(r"[ .,/()+-]*")

_MONTH = (
    r"(?:jan(?:uary|vier)?|feb(?:ruary)?|fevrier|mar(?:ch|s)?|apr(?:il)?|avril|ma[yi]|june?|juin"
    r"|july?|juillet|aug(?:ust)?|aout|sep(?:tember|tembre)?|oct(?:ober|obre)?"
    r"|nov(?:ember|embre)?|dec(?:ember|embre)?)"
)
_DAY, _MONTH_NUMBER, _YEAR = r"(?:[12]\d|3[01]|0?[1-9])", r"(?:1[0-2]|0?[1-9])", r"(?:19|20)\d\d"
_HOUR = r"(?:[01]?\d|2[0-4])"
_CURRENCY = r"(?:\$|(?:euros?|eur|dollars?|usd|pounds?|gbp|bucks|quid|francs?|chf|rupees|yen)\b)"
# A currency after an amount. In "12345678 USD 500" it belongs to the 500.
_CURRENCY_AFTER = (
    r"\ ?(?!(?:\$|eur|usd|gbp|chf)\ ?\d{1,6}+(?:[.,]\d+)*+"
    rf"(?![ -]?(?:\d|{_CURRENCY}))){_CURRENCY}"
)
_AMOUNT = r"(?:[1-9]\d{0,2}(?:[ ,.']\d{3}){1,3}|[1-9]\d{0,8}|0)(?:[.,]\d\d?)?"
_PRICE = r"(?:balance|price|total|costs?|amount|fee|paid|solde|prix|montant|coute)"
_UNIT = r"(?:(?:st|nd|rd|th|er|eme|[ap]m)\b|\ ?(?:%|(?:km|kg|[mg]b|miles|minutes|days|jours)\b))"
_LINES = r"(?:lines|lignes|bus(?:es)?|routes?|trams?|trains?|metros?|platforms?|quais?)"
_LINE_NUMBER = r"[1-9]\d{0,2}"
_LINE = rf"(?:line|ligne|flight|vol|room|gate|{_LINES})(?:\ number|\ numero)?"

# Digits that their form or their neighbours show to be something else. A match never starts or
# ends inside a longer chain such as 06.12.34.56.78.
_PUBLIC = re.compile(
    rf"""
    (?: \$\ ?{_AMOUNT}(?:-{_AMOUNT})?
      | \b(?=[a-z]++\.?(?:\ [a-z]++){{0,2}}\ ?\d)  # a quick test for a word before digits
        (?: (?:eur|usd|gbp|chf|rs)\ ?{_AMOUNT}
          | {_PRICE}(?:(?:\ (?:is|was|of|est|de)){{1,2}}\ {_AMOUNT}|\ \d{{1,6}})(?![ ,.]*\d)
          | {_MONTH}\.?\ (?:{_DAY}(?:st|nd|rd|th)?,?\ )?{_YEAR}
          | (?:in|since|en|depuis)\ {_YEAR}(?!\ \d)
          | {_LINE}\ (?:[1-9]\d{{0,3}}|{_LINE_NUMBER}(?:,\ ?{_LINE_NUMBER})+)(?![ ,.]*\d)
          | {_LINES}(?:(?:\ and|\ et)?\ {_LINE_NUMBER})+(?![ ,.]*\d)
          | (?:card|account|carte)\ (?:ending(?:\ in|\ with)?|finissant\ par)\ \d{{4}}(?![ ,.]*\d)
          | cv[vc]?2
        )
      | (?=\d)(?<!\d)(?<!\d[.,/-])
        (?: (?:{_AMOUNT}-)?{_AMOUNT}{_CURRENCY_AFTER}(?!\d)
          | {_DAY}(?P<a>[./-]){_DAY}(?P=a)(?:{_YEAR}|\d\d)(?:-{_DAY}[./]{_DAY}[./]\d{{2,4}})?
          | {_YEAR}(?P<b>[./-]){_MONTH_NUMBER}(?P=b){_DAY}
          | {_DAY}/(?:{_YEAR}|\d\d)(?:-{_DAY}/\d\d)?
          | {_DAY}\ {_MONTH}\b(?:\ {_YEAR})?
          | (?:-?{_HOUR}[:h.][0-5]\d(?::[0-5]\d(?:\.\d+)?)?){{1,2}}
          | (?:1[89]|20)\d\d[/-]{_YEAR}
          | [1-9]\d{{0,3}}[05]0-[1-9]\d{{0,3}}00
          | (?:[01]\d|2[0-3])[03]0-(?:[01]\d|2[0-3])[03]0
          | (?:\d{{1,3}},\d{{3}}-)?[1-9]\d{{0,2}}(?:,\d{{3}}){{1,2}}(?:\.\d\d?)?
          | [1-9]\d{{0,2}}(?:\.\d{{3}})?\.000
          | \d{{1,7}}[.,]\d\d?
          | \d{{1,4}}{_UNIT}
          | {_HOUR}\ [ap]\.?m\b
        )
    )
    (?!\d|[.,/-]\d)
    """,
    re.VERBOSE,
)
# The same for a whole number, given as its groups of digits with spaces between them.
_PUBLIC_GROUPS = re.compile(
    rf"""
      (?:0\ )?{_DAY}\ (?:0\ )?{_DAY}\ (?:19|20)\ ?\d\d     # a date
    | {_YEAR}\ {_MONTH_NUMBER}\ {_DAY}
    | (?:19|20)\ ?\d\d(?:\ (?:19|20)\ ?\d\d)+               # years
    | [1-9]\d{{0,3}}[05]0(?:\ [1-9]\d{{0,3}}[05]0){{2,}}    # a list of round amounts
    | [1-9]\d?\ \d00\ 000                                   # round millions
    """,
    re.VERBOSE,
)
# The commonest ways to write a card or a phone number. They are masked in any context.
_ALWAYS_MASKED = re.compile(
    r"\d{10,}|\d{3}[ -]\d{3}[ -]\d{4}|[3-6]\d{3}(?: \d{4}){3}|0\d(?: \d\d){4}"
    r"|(?<=\+)(?:\d ?){10,15}"
)
_CURRENCY_FOLLOWS = re.compile(_CURRENCY_AFTER)
# A piece of a dictated number: less than a phone number, or three of a card's groups.
_PIECE = re.compile(r"(?!.*\d{7})\d(?: ?\d){2,8}|\d{4} \d{4} \d{4}")
_MOST_PIECES = 8
_NUMBER_IN_GAP = re.compile(r"\d\d|masked_")
# The groups of such pieces, where they make a card, account or phone number and not a list.
_DICTATED = re.compile(
    rf"""
      \d(?:\ ?\d){{15}} | \d{{4}}\ \d{{6}}\ \d{{5}}   # a card
    | \d{{4}}(?:\ \d{{4}}){{4,}}                    # with groups said twice
    | 0(?:\ ?\d){{9,10}}                            # a phone number
    | (?:1\ )?\d{{3}}\ \d{{3}}\ \d\d\ ?\d\d
    | \d\d?(?:\ \d\d?){{7,}}                        # digit by digit
    | (?!.*{_YEAR})\d{{4}}\ \d{{4}}\ \d{{4}}
    """,
    re.VERBOSE,
)
_EXPIRY = re.compile(rf"\D{{0,48}}(?:\d\d/(?:20)?|{_MONTH} 20)\d\d")

# Each cue has one of CUE_WORDS in it, or two of CUE_PARTS within CUE_LENGTH characters.
CUE_WORDS = word_set("pin pins nip cvv cvc ccv csc cv otp passcode cryptogramme code")
CUE_PARTS = word_set("p n c v digit digits number numbers chiffres back dos")
CUE_LENGTH = 32
_CUE = re.compile(
    r"""
    \b(?: pins?|nip|cvv|cvc|ccv|csc|cv(?=2)|otp|passcode|cryptogramme
        | p[ .-]+i[ .-]+n | c[ .-]+v[ .-]+[vc]
        | (?:security|verification|secret|access|pass|card|digit|time)[ -]code
        | code\ (?:secret|confidentiel|de\ securite|de\ verification)
        | code\ (?:de\ (?:\w+\ )?carte|a\ \w+\ chiffres)
        | (?:my|your|the|mon|votre|le)\ code(?=\ (?:is|est|c'est)\b|\ ?[?:,]|\ \d)
        | (?:digits?|numbers?|chiffres|code)\ (?:\w+\ ){1,3}(?:back|dos)
    )(?:2\b)?(?![a-z_])
    | (?P<masked>masked_code)
    """,
    re.VERBOSE,
)
# Every cue has one of these in it. They are much faster to search for.
_CUE_HINT = re.compile(r"pin|nip|cv|csc|otp|cod|cry|back|dos|p[ .-]+i|c[ .-]+v")
_CUE_LINK = re.compile(r",? (?:is|was|that'?s|c'est|est) (?:my|the|mon|le)(?: code)? ")


def find_numbers(text: str, start: int, stop: int, earlier: list[Span]) -> list[Span]:
    """Find the long numbers and the codes in text[start:stop].

    `earlier` holds what has been found before `start`, in order.
    """
    if _ALWAYS_MASKED.fullmatch(text, start, stop):
        digits = text[start:stop].replace(" ", "")
        return [Span(_phone_start(text, start, stop), stop, "number", False, digits)]
    spans: list[Span] = []
    for number in _join_pieces(text, _read_numbers(text, start, stop)):
        digits = number.groups.replace(" ", "")
        if len(digits) >= NUMBER_DIGITS:
            kind, is_secret = "number", not _PUBLIC_GROUPS.fullmatch(number.groups)
        else:
            begin, end = number.parts[0][0], number.parts[-1][1]
            before = [span for span in earlier[-8:] + spans[-8:] if span.stop <= begin]
            is_due = _follows_card(text, begin, before) or _has_cue(
                text, begin, end, digits, before
            )
            kind, is_secret = "code", is_due and not _CURRENCY_FOLLOWS.match(text, end)
        for position, (first, last) in enumerate(number.parts if is_secret else []):
            spans.append(Span(_phone_start(text, first, last), last, kind, position > 0, digits))
    return spans


class _Number(NamedTuple):
    """`parts` has its start and stop in each turn. `groups` is its digits, as in "415 824"."""

    parts: list[tuple[int, int]]
    groups: str


def _join_pieces(text: str, numbers: Iterable[_Number]) -> list[_Number]:
    """Join the pieces of each dictated number, and drop what is too short to be a code."""
    numbers = [each for each in numbers if len(each.groups) - each.groups.count(" ") >= CODE_DIGITS]
    if len(numbers) < 2:
        return numbers
    chains = [numbers[:1]]
    for before, number in pairwise(numbers):
        if _is_next_piece(text, before, number):
            chains[-1].append(number)
        else:
            chains.append([number])
    return [number for chain in chains for number in _join_chain(chain)]


def _is_next_piece(text: str, before: _Number, after: _Number) -> bool:
    """Whether only "and", "okay" or a short turn comes between two pieces."""
    gap = text[before.parts[-1][1] : after.parts[0][0]]
    if len(gap) > PIECE_REACH or not all(_PIECE.fullmatch(n.groups) for n in (before, after)):
        return False
    first, *turns = gap.split("\n")
    if not turns:
        return _words_in(gap) <= (LINKS | NODS) - _HOMOPHONES
    if len(turns) == 1 or _NUMBER_IN_GAP.search(gap) or _CUE.search(gap):
        return False
    return _words_in(f"{first} {turns[-1]}") <= TURN_LINKS - _HOMOPHONES


def _join_chain(pieces: list[_Number]) -> Iterator[_Number]:
    """Join each series that makes a whole number. A postcode or a CVV may be in the chain too."""
    start = 0
    while start < len(pieces):
        stop = min(start + _MOST_PIECES, len(pieces))
        while stop > start + 1 and not _is_dictated(pieces[start:stop]):
            stop -= 1
        series, start = pieces[start:stop], stop
        yield _Number([part for piece in series for part in piece.parts], _groups_of(series))


def _is_dictated(pieces: list[_Number]) -> bool:
    groups = _groups_of(pieces)
    is_whole = len(groups) - groups.count(" ") >= DICTATED_DIGITS and _DICTATED.fullmatch(groups)
    return bool(is_whole) and not _PUBLIC_GROUPS.fullmatch(groups)


def _groups_of(pieces: list[_Number]) -> str:
    return " ".join([piece.groups for piece in pieces])


def _read_numbers(text: str, start: int, stop: int) -> Iterator[_Number]:
    """The numbers in text[start:stop], leaving out prices, dates and times."""
    public: set[int] = set()
    first, last = max(start - _CONTEXT, 0), stop + _CONTEXT
    first, turn_end = text.rfind("\n", first, start) + 1 or first, text.find("\n", stop, last)
    for match in _PUBLIC.finditer(text, first, last if turn_end < 0 else turn_end):
        if match.start() <= start and stop <= match.end():
            return
        if match.end() > start and match.start() < stop:
            public.update(range(*match.span()))
    if not public and _PLAIN_DIGITS.fullmatch(text, start, stop):  # a shortcut for the usual case
        lines = list(TURN.finditer(text, start, stop))
        yield _number([line.span() for line in lines], [line[0] for line in lines])
        return
    for tokens in _group_tokens(text, start, stop, public):
        parts = [_trim(part) for part in tokens if not _is_stray(text, part)]
        groups = [" ".join(digit_groups([token[0] for token in part])) for part in parts]
        yield _number([(part[0].start(), part[-1].end()) for part in parts], groups)


def _number(parts: list[tuple[int, int]], groups: list[str]) -> _Number:
    is_echo = len(groups) == 2 and groups[0].replace(" ", "") == groups[1].replace(" ", "")
    return _Number(parts, groups[0] if is_echo else " ".join(groups))


_Part = list[re.Match[str]]  # the tokens of a number that are in one turn


def _group_tokens(text: str, start: int, stop: int, public: set[int]) -> list[list[_Part]]:
    """Group digits and number words into numbers. A token at a `public` position ends one."""
    numbers: list[list[_Part]] = []
    previous = None
    for token in _TOKEN.finditer(text, start, stop):
        if not (token[0].isdigit() or token[0] in VALUES or token[0] in REPEATS):
            continue
        if token.start() in public:
            previous = None
            continue
        gap = text[previous.end() : token.start()] if previous else ""
        if not previous or not _links(previous[0], gap, token[0]):
            numbers.append([[token]])
        elif "\n" in gap:
            numbers[-1].append([token])
        else:
            numbers[-1][-1].append(token)
        previous = token
    return numbers


def _links(before: str, gap: str, after: str) -> bool:
    """Whether two numerals with this text between them belong to one number."""
    if _PUNCTUATION.fullmatch(gap):
        return True
    if "@" in gap:
        return False
    words = _words_in(gap)
    if "\n" in gap:
        return words <= TURN_LINKS - _HOMOPHONES
    if not words <= LINKS or "$" in gap:
        return False
    if words & _HOMOPHONES:
        return VALUES.get(before, 10) < 10 and VALUES.get(after, 10) < 10
    if words & _CONJUNCTIONS and not words & _SEQUENCERS:
        # "vingt et un" and "hundred and five" are one number, but "1500 and 2500" are two.
        return VALUES.get(before, 0) >= (20 if "et" in words else 100) and after in VALUES
    return True


def _words_in(gap: str) -> set[str]:
    return {word for word in _TOKEN.findall(gap) if word[0] not in "[<"}


def _is_stray(text: str, part: _Part) -> bool:
    """Whether this is a lone digit in a sentence, as in "Oh, thanks" or "2 tickets, please"."""
    token = part[0]
    if len(part) > 1 or (VALUES.get(token[0], 0) > 9) or (token[0].isdigit() and len(token[0]) > 1):
        return False
    turn = text[text.rfind("\n", 0, token.start()) + 1 : text.find("\n", token.end())]
    return not set(_TOKEN.findall(turn)) <= LINKS | {token[0]}


def _trim(part: _Part) -> _Part:
    """Drop ordinary words from the ends, as in "Oh, 5550123" and "5550123, one moment"."""
    if len(part) > 1 and part[0][0] in _ORDINARY_TOO - REPEATS.keys() and _is_group(part[1]):
        part = part[1:]
    if len(part) > 1 and part[-1][0] in _ORDINARY_TOO and _is_group(part[-2]):
        part = part[:-1]
    return part


def _is_group(token: re.Match[str]) -> bool:
    return token[0].isdigit() and len(token[0]) > 2


def _phone_start(text: str, start: int, stop: int) -> int:
    """Where a number starts, with its "+" and the bracket that opens its area code."""
    if text[start - 1 : start] == "+":
        start -= 1
    if text[start - 1 : start] == "(" and ")" in text[start:stop]:
        start -= 1
    return start


def _follows_card(text: str, start: int, earlier: list[Span]) -> bool:
    """Whether a card's number, and perhaps its expiry date, come just before `start`."""
    if not earlier or len(earlier[-1].digits) < _CARD_DIGITS:
        return False
    expiry = _EXPIRY.match(text, earlier[-1].stop, start)
    gap = text[expiry.end() if expiry else earlier[-1].stop : start]
    return _words_in(gap) <= (TURN_LINKS | {"three"} if "\n" in gap else LINKS | NODS)


def _has_cue(text: str, start: int, stop: int, digits: str, earlier: list[Span]) -> bool:
    """Whether text[start:stop] is announced as a PIN or a security code."""
    if (link := _CUE_LINK.match(text, stop)) and _CUE.match(text, link.end()):
        return True  # "1234 is my PIN"
    limit = max(start - CUE_REACH, 0)
    if not _CUE_HINT.search(text, limit, start):
        return False
    cues = list(_CUE.finditer(text, limit, start))
    asked = max((cue.end() for cue in cues if not cue["masked"]), default=-1)
    answers = [cue.end() for cue in cues if cue["masked"]]
    codes = [span for span in earlier if span.kind == "code"]
    answered = max(answers + [code.stop for code in codes], default=-1)
    if asked < 0:
        return False
    if asked > answered or start - answered <= _REPEAT_REACH:
        return True
    # Further on, it is the same code again or another of its length, unless it is a round amount.
    is_round = digits.endswith(("00", "50"))
    return any(c.digits == digits if is_round else len(c.digits) == len(digits) for c in codes)
