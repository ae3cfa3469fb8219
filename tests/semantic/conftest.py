"""A toy encoder that knows some synonyms, calls for it, and the real default encoder."""

import zlib

import numpy as np
import pytest

from qindex import Call, Turn
from qindex.errors import EncoderError
from qindex.semantic.embedder import Embedder
from qindex.settings import load_settings

# Each theme's words in the stored calls, and then a synonym that no stored call says.
THEMES = {
    "lost": ["lost", "scarf", "bag", "forgot", "mislaid"],
    "fares": ["fare", "price", "ticket", "cost", "tariff"],
    "times": ["time", "late", "schedule", "when", "timetable"],
}
THEME_OF = {word: theme for theme, words in THEMES.items() for word in words}


def direction(name):
    return np.random.default_rng(zlib.crc32(name.encode())).normal(size=24)


class ToyEncoder:
    """A text is the sum of its words' random vectors. The words of one theme lie close together."""

    def __init__(self, salt=""):
        self.salt, self.seen = salt, []

    def encode(self, texts):
        self.seen += texts
        return [sum(map(self.embed_word, text.lower().split())) for text in texts]

    def embed_word(self, word):
        shared = 3 * direction(f"theme {THEME_OF[word]}") if word in THEME_OF else 0
        return direction(self.salt + word) + shared


@pytest.fixture(scope="session")
def toy():
    return ToyEncoder


@pytest.fixture(scope="session")
def calls():
    rng, made = np.random.default_rng(0), []
    for number in range(150):
        theme = list(THEMES)[number % 3]
        words = [*rng.choice(THEMES[theme][:-1], 2), *(f"w{n}" for n in rng.integers(40, size=5))]
        turns = [Turn("agent", " ".join(words[2:])), Turn("caller", " ".join(words[:2]))]
        label = theme if number % 5 else None
        made.append(Call(f"c{number:03}", label, turns, {"line": number % 4}))
    return made


@pytest.fixture(scope="session")
def real_encoder():
    """The name of the default encoder, once it has been downloaded."""
    name = load_settings("semantic").encoder
    try:
        Embedder.load(name)
    except EncoderError as error:
        if "cannot be downloaded" not in str(error) and "pip install" not in str(error):
            raise
        pytest.skip(str(error))
    return name
