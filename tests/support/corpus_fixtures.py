"""Small seeded corpora, in which a few words and one phrase lean towards each theme."""

import random

import pytest

from qindex import Call, Turn

THEMES = ("fares", "lost", "routes")


def _call(rng, number, seed):
    theme = rng.randrange(len(THEMES))

    def words():
        kind = rng.random()
        leaning = theme if rng.random() < 0.6 else rng.randrange(len(THEMES))
        if kind < 0.1:
            return f"w{leaning} w{leaning + 1} w{leaning + 2}"
        if kind < 0.3:
            return f"{THEMES[leaning]}{rng.randrange(6)}"
        return "um" if kind < 0.35 else f"w{rng.randrange(14)}"

    turns = [
        Turn(speaker, " ".join(words() for _ in range(rng.randint(2, 9))))
        for speaker in ("agent", "customer") * rng.randint(1, 3)
    ]
    return Call(f"{seed}-{number:04}", THEMES[theme], turns)


@pytest.fixture(scope="session")
def make_calls():
    def make(count, seed):
        rng = random.Random(seed)
        return [_call(rng, number, seed) for number in range(count)]

    return make


@pytest.fixture(scope="session")
def train(make_calls):
    return make_calls(150, seed=0)


@pytest.fixture(scope="session")
def dev(make_calls):
    return make_calls(60, seed=1)


@pytest.fixture(scope="session")
def test(make_calls):
    return make_calls(60, seed=2)
