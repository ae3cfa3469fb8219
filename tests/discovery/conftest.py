import random

import pytest

from qindex import Call, Turn

COMMON = [f"the{letter}" for letter in "abcdefghijklmnopqrst"]


@pytest.fixture(scope="session")
def make_calls():
    """Synthetic calls. A theme's words are its name and a letter, among words that all share."""

    def make(sizes, seed=0, extra=""):
        rng, calls = random.Random(seed), []
        for theme, size in sizes.items():
            own = [theme, *(f"{theme}{letter}" for letter in "abcdefghijklmnopqrstuvwx")]
            for number in range(size):
                words = [theme, *rng.sample(own, 7), *rng.sample(COMMON, 10)]
                rng.shuffle(words)
                turns = [Turn("customer", " ".join(words))] + [Turn("agent", extra)] * bool(extra)
                calls.append(Call(f"{theme}-{seed}-{number}", theme, turns))
        return calls

    return make
