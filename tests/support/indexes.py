"""What the tests of stored indexes share: small calls, comparisons, and forked children."""

import multiprocessing
import os
import random
from contextlib import contextmanager
from itertools import pairwise

import h5py
import numpy as np
import zstandard

from qindex import Call, Turn
from qindex.store.datasets import Dataset
from qindex.store.hdf5 import write_file
from qindex.store.manifest import encode_commit

WORDS = {
    "fares": ["ticket", "price", "refund", "card"],
    "lost": ["bag", "left", "umbrella", "seat"],
    "times": ["late", "when", "next", "bus"],
}
SMALL_TALK = ["hello", "my", "the", "please", "thanks"]
NOBODY = 65534


def call(id_, text, label=None, **metadata):
    return Call(id_, label, [Turn("customer", text)], metadata)


def small_calls(count, seed=0):
    """Calls of so few words that an index of them builds at once and fits in a small file."""
    rng, calls = random.Random(seed), []
    for number in range(count):
        theme = list(WORDS)[number % len(WORDS)]
        words = 3 * WORDS[theme] + SMALL_TALK + rng.choice(list(WORDS.values()))
        turns = [Turn(who, " ".join(rng.choices(words, k=6))) for who in ("agent", "customer")]
        calls.append(Call(f"call-{seed}-{number}", theme, turns, {"line": number % 5}))
    return calls


def arrays_of(index):
    return {name: each.verified() for name, each in encode_commit(index.commit).items()}


def write_arrays(path, arrays):
    """Write an index file of these arrays, with checksums that hold."""
    with path.open("w+b") as file:
        write_file(file, {name: Dataset(array) for name, array in arrays.items()})


def contents(path):
    """A file's bytes, and the text in it decompressed, as anyone with h5py could read it."""
    text = []
    with h5py.File(path) as root:
        for shard in root["shards"].values() if "shards" in root else [root]:
            if "text" in shard:
                data, offsets = shard["text/data"][()].tobytes(), shard["text/offsets"][()]
                text += [zstandard.decompress(data[a:b]) for a, b in pairwise(offsets)]
    return path.read_bytes() + b"".join(text)


def differences(index, other):
    """The names of the stored arrays in which two indexes differ."""
    ours, theirs = arrays_of(index), arrays_of(other)
    names = ours.keys() | theirs.keys()
    return sorted(name for name in names if not np.array_equal(ours.get(name), theirs.get(name)))


def exact_answers(index, queries):
    """Each query's theme, votes and neighbours: all but the confidence."""
    results = index.query(queries, top=10, search="exact")
    return [(result.label, result.votes, result.neighbors) for result in results]


def files_with_content(folder):
    """The lock is empty, so any name here but the index's is a stray copy."""
    return sorted(path.name for path in folder.iterdir() if path.stat().st_size)


@contextmanager
def forked(work, *arguments):
    """Run work in a child, which starts warm, and wait for it when the block ends."""
    child = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    child.start()
    try:
        yield child
        child.join(timeout=300)  # only so that a deadlock fails the test instead of hanging it
        assert child.exitcode is not None, "the child hung"
    finally:
        child.kill()
        child.join()


def exit_code_of(work, *arguments):
    """0 if the work went well in a child, 1 if it raised, or minus the signal that killed it."""
    with forked(work, *arguments) as child:
        pass
    return child.exitcode


def become_an_ordinary_user():
    """For a child. Permissions do not bind root."""
    if os.getuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
