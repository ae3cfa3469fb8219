import random
import re
import unicodedata

import pytest

from qindex import Turn
from qindex.runtime.threads import using_threads
from qindex.text.tokenizer import words_of
from qindex.text.transcripts import Transcripts


def cut_words(texts):
    said = Transcripts.from_turns([Turn("", text)] for text in texts)
    return said.lexicon, said.tokens, said.turn_lengths


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Hello, WORLD! 42nd", "hello world 42nd"),
        (
            "Où est l'arrêt ? Jusqu’à l’Opéra, aujourd'hui",
            "où est l arrêt jusqu à l opéra aujourd'hui",
        ),
        ("I don't 'know', it’s 5 o'clock", "i don't know it's 5 o'clock"),
        (unicodedata.normalize("NFD", "Éléphant"), "éléphant"),
        ("STRASSE Straße ΟΔΟΣ", "strasse straße οδος"),
        ("a [noise] b <unk> c [/noise] [bruit de fond é] d[PII]e", "a b c d e"),
        ("fare < 5 and time > 3 [never closed", "fare 5 and time 3 never closed"),
        ("it was <5 pounds but came to >20", "it was 5 pounds but came to 20"),
        ("x <y and the fee is more than z> 3", "x y and the fee is more than z 3"),
        ("[I lost my card] <please call me> [lost bag]", "i lost my card please call me lost bag"),
        ("[00:01:02] a [inaudible 00:03] [Speaker 1] [clears throat] [笑] <|en|> b", "a b"),
        (f"<p><a hidden style='{'color: red; ' * 99}' title=\"a>b\">hi</a><br/><td nowrap>", "hi"),
        ("<!DOCTYPE html><style>p {color: red}</style><!-- a\nnote --><img src=a/b.png />", ""),
        ("can&#39;t&nbsp;pay caf&eacute; R&D print&copy", "can't pay café r d print copy"),
        ("<MASKED_EMAIL> [MASKED_NUMBER]", "masked_email masked_number"),
        ("İPTAL ışık ＳＩＭ", "iptal ışık ｓｉｍ"),
        ("non\u00a0merci—bien… «oui» sub\u00adway 👍️", "non merci bien oui subway"),
        ("नमस्ते दुनिया", "नमस्ते दुनिया"),
        ("公交bus车", "公 交 bus 车"),
        ("nul\0here \ud800 end'", "nul here end"),
        ("", ""),
        ("<", ""),
    ],
)
def test_what_a_word_is(text, words):
    assert words_of(text) == words.split()


def test_a_tag_never_reaches_into_the_next_turn():
    lexicon, tokens, lengths = cut_words(["one [two", "three] four", ""])
    assert [lexicon[token] for token in tokens] == ["one", "two", "three", "four"]
    assert lengths.tolist() == [2, 2, 0]


def test_random_text_is_cut_as_a_regular_expression_cuts_it():
    rng = random.Random(0)
    texts = ["".join(rng.choices("abAB1_éÉßЖж  .,-\n—", k=rng.randrange(40))) for _ in range(2000)]
    lexicon, tokens, lengths = cut_words(texts)
    expected = [re.findall(r"\w+", text.lower()) for text in texts]
    assert [lexicon[token] for token in tokens] == [word for words in expected for word in words]
    assert lengths.tolist() == list(map(len, expected))
    assert len(set(lexicon)) == len(lexicon)


@pytest.mark.parametrize("threads", [1, 2])
def test_many_words_that_begin_alike_are_told_apart(threads):
    rng = random.Random(1)
    words = ["x" * rng.randrange(30) + str(rng.randrange(3000)) for _ in range(100_000)]
    words += ["y" * size for size in (7, 8, 9, 16, 17, 8, 9_000_000, 9_000_001, 7)]
    with using_threads(threads):
        lexicon, tokens, _ = cut_words(
            " ".join(words[at : at + 9]) for at in range(0, len(words), 9)
        )
    assert lexicon == list(dict.fromkeys(words))
    assert [lexicon[token] for token in tokens] == words
