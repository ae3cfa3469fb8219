"""English and French number words, in lower case and without accents."""

from collections.abc import Iterable


def _numbered(words: str, start: int, step: int = 1) -> dict[str, int]:
    return {word: start + step * position for position, word in enumerate(words.split())}


VALUES = {
    **dict.fromkeys(("zero", "ze_ro", "oh", "o", "nought", "naught"), 0),  # "_" is a lone accent
    **_numbered("one two three four five six seven eight nine ten eleven twelve thirteen", 1),
    **_numbered("fourteen fifteen sixteen seventeen eighteen nineteen", 14),
    **_numbered("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10),
    **_numbered("un deux trois quatre cinq six sept huit neuf dix onze douze treize", 1),
    **_numbered("quatorze quinze seize", 14),
    **_numbered("vingt trente quarante cinquante soixante septante huitante nonante", 20, 10),
    "niner": 9,
    "vingts": 20,
    "octante": 80,
    "hundred": 100,
    "cent": 100,
    "cents": 100,
    "thousand": 1000,
    "mille": 1000,
}
REPEATS = {"double": 2, "triple": 3, "treble": 3, "quadruple": 4}


def most_digits(word: str) -> int:
    """An upper bound on the digits that a word adds to a number."""
    return REPEATS[word] - 1 if word in REPEATS else len(str(VALUES[word]))


def digit_groups(words: Iterable[str]) -> list[str]:
    """Write spoken numbers as digits: "oh", "double", "five", "twenty", "one" → "0", "55", "21".

    Each word is a string of digits, or a key of `VALUES` or `REPEATS`.
    """
    groups: list[str] = []
    room = 0  # a value below this continues the last group, as "one" continues "twenty"
    previous = ""
    for word in words:
        if word in REPEATS:
            room = 0
        elif word.isdigit() or previous in REPEATS:
            digits = str(VALUES.get(word, word))
            groups.append(digits[0] * (REPEATS.get(previous, 1) - 1) + digits)
            room = 0
        else:
            room = _add_word(groups, word, previous, room)
        previous = word
    return groups


def _add_word(groups: list[str], word: str, previous: str, room: int) -> int:
    """Continue the last group with a word, or start a new group. Returns the new room."""
    value = VALUES[word]
    last = int(groups[-1]) if VALUES.get(previous) else 0
    if value == 20 and previous == "quatre":  # 4 × 20
        groups[-1] = str(last - 4 + 80)
        return 20
    if value >= 100 and 0 < last % 1000 < value:
        groups[-1] = str(last + last % 1000 * (value - 1))
    elif 0 < value < room:
        groups[-1] = str(last + value)
    else:
        groups.append(str(value))
    if value >= 100:
        return value
    if word == "soixante":  # soixante-douze is 60 + 12
        return 20
    return 10 if value >= 20 or word == "dix" else 0
