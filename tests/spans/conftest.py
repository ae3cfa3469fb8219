"""Synthetic calls in which each theme has words of its own, among words that all of them share."""

import random

import pytest

import qindex
from qindex import Call, Turn

THEMES = ("fares", "lost", "routes", "works")


class Maker:
    """Every turn has 8 words and lasts 4 seconds, and a second passes between turns."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def line(self, theme):
        own = [f"{theme}{self.rng.choice('abcdefgh')}" for _ in range(3)] if theme else []
        words = own + [f"w{self.rng.choice('abcdefghijkl')}" for _ in range(8 - len(own))]
        self.rng.shuffle(words)
        return " ".join(words)

    def call(self, *plan, id_="call"):
        """`plan` has each turn's theme, or None for small talk."""
        turns = [
            Turn(("agent", "customer")[n % 2], self.line(theme), 5.0 * n, 5.0 * n + 4)
            for n, theme in enumerate(plan)
        ]
        label, *others = dict.fromkeys(filter(None, plan)) or [None]
        return Call(id_, label, turns, other_labels=tuple(others))


@pytest.fixture
def make():
    return Maker(1)


@pytest.fixture(scope="session")
def train():
    maker = Maker(0)
    return [maker.call(None, *[THEMES[n % 4]] * 5, None, id_=f"c{n}") for n in range(120)]


@pytest.fixture(scope="session")
def index(train):
    return qindex.build(train)


@pytest.fixture(scope="session")
def path(index, tmp_path_factory):
    saved = tmp_path_factory.mktemp("spans") / "calls.h5"
    index.save(saved)
    return saved
