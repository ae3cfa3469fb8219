"""Several themes and calls in progress on the public corpora, with default settings."""

import argparse
import random
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from statistics import fmean

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import qindex
from benchmarks.markdown import print_columns
from benchmarks.workloads import CORPORA
from qindex import Call, Index, Result
from qindex.evaluation.metrics import calibration_error

DIALOGUES = ("sgd", "star", "multidogo", "selfdialogue")
PAIRS, OPENING_TURNS, TIMED_CALLS, TIMINGS = 1_000, (2, 3, 5), 2_000, 5


@cache
def load(corpus: str, split: str, label: str = "label") -> list[Call]:
    return list(qindex.read(CORPORA / corpus / f"{split}.jsonl.gz", columns={"label": label}))


@cache
def built(corpus: str, label: str = "label") -> Index:
    return qindex.build(load(corpus, "train", label))


def percent(outcomes: Sequence[bool]) -> str:
    return f"{100 * fmean(outcomes):.1f}"


def is_right(call: Call, result: Result) -> bool:
    """Whether the whole set is right. Without spans, the set is `label` and `second`."""
    found = {theme.label for theme in result.themes or []} or {result.label, result.second}
    return found - {None} == set(call.labels)


def several(split: str) -> list[dict[str, str]]:
    index = built("sgd", "domain")
    sets = {
        "sgd-several": load("sgd-several", split, "domains"),
        "sgd": load("sgd", split, "domain"),
    }
    return [
        {"whole set right, %": name}
        | {
            title: percent(list(map(is_right, calls, index.query(calls, spans=spans))))
            for title, spans in (("`--spans`", True), ("`label` and `second`", False))
        }
        for name, calls in sets.items()
    ]


def pairs(corpus: str, split: str) -> dict[str, str]:
    """Join two calls of different themes, each of which is classified rightly alone."""
    index, calls, rng = built(corpus), load(corpus, split), random.Random(0)
    alone = index.query(calls, spans=True)
    right = [call for call, result in zip(calls, alone, strict=True) if call.label == result.label]
    joined, boundaries = [], []
    while len(joined) < PAIRS:
        one, other = rng.sample(right, 2)
        if one.label != other.label:
            turns = [*one.turns, *other.turns]
            joined.append(replace(one, turns=turns, other_labels=other.labels))
            boundaries.append(len(one.turns))
    results = index.query(joined, spans=True)
    # Every span but the first starts at a switch, and all of them must be near the boundary.
    near = [
        all(abs(turn - boundary) <= 2 for turn in sorted(switches(result))[1:])
        for call, result, boundary in zip(joined, results, boundaries, strict=True)
        if is_right(call, result)
    ]
    return {
        "%": corpus,
        "pairs: set right": percent(list(map(is_right, joined, results))),
        "of those, boundary within two turns": percent(near),
        "single calls given several themes": percent([len(r.themes or []) > 1 for r in alone]),
    }


def switches(result: Result) -> list[int]:
    return [span.first_turn for theme in result.themes or [] for span in theme.spans]


def openings(corpus: str, split: str) -> dict[str, str]:
    """The rival is trained on openings of just the length that it is asked about."""
    column, labels = {"turns": corpus}, [call.label for call in load(corpus, split)]
    for turns in OPENING_TURNS:
        train, test = (
            [replace(call, turns=call.turns[:turns]) for call in load(corpus, name)]
            for name in ("train", split)
        )
        svm = make_pipeline(TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)), LinearSVC())
        svm.fit([call.text for call in train], [call.label for call in train])
        rival = 100 * svm.score([call.text for call in test], labels)
        results = built(corpus).query(test, partial=True)
        correct = [result.label == label for result, label in zip(results, labels, strict=True)]
        error = calibration_error([result.confidence or 0 for result in results], correct)
        column[f"{turns}: accuracy (SVM)"] = f"{percent(correct)} ({rival:.1f})"
        column[f"{turns}: calibration error"] = f"{error:.3f}"
    return column


def speed(name: str, index: Index, calls: Sequence[Call]) -> dict[str, str]:
    """The least processor time of several runs, on one thread."""

    def seconds(spans: bool) -> float:
        start = time.process_time()
        index.query(calls[:TIMED_CALLS], spans=spans, threads=1)
        return time.process_time() - start

    plain, spans = map(
        min, zip(*((seconds(False), seconds(True)) for _ in range(TIMINGS)), strict=True)
    )
    return {"": name, "time of `--spans` over a plain query": f"{spans / plain:.2f}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["several", "pairs", "openings", "speed"], nargs="+")
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--corpora", nargs="+", default=DIALOGUES)
    arguments = parser.parse_args()
    split, corpora = arguments.split, arguments.corpora
    tables = {
        "several": lambda: several(split),
        "pairs": lambda: [pairs(corpus, split) for corpus in corpora],
        "openings": lambda: [openings(corpus, split) for corpus in corpora],
        "speed": lambda: [
            speed("sgd", built("sgd", "domain"), load("sgd", split, "domain")),
            speed("sgd-several", built("sgd", "domain"), load("sgd-several", split, "domains")),
            speed("selfdialogue", built("selfdialogue"), load("selfdialogue", split)),
        ],
    }
    for name in arguments.table:
        print_columns(tables[name]())
        print()


if __name__ == "__main__":
    main()
