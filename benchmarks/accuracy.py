"""The default system beside a strong SVM: accuracy, rare themes, wrong labels and speed."""

import argparse
import json
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from time import process_time
from typing import TypeVar

import numpy as np
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline

import qindex
from benchmarks.markdown import print_columns
from benchmarks.recombine import Recombiner
from benchmarks.workloads import CORPORA
from qindex import Call, Index, Result, Turn
from qindex.classify.classifier import Classifier
from qindex.corpus import Corpus
from qindex.evaluation.baselines import BASELINES
from qindex.evaluation.metrics import calibration_error
from qindex.runtime.arrays import Bools
from qindex.settings import load_settings

Outcome = TypeVar("Outcome")
Column = dict[str, float]

# "a>b" is trained on a and tested on b.
WHOLE_CALLS = (
    *("sgd", "selfdialogue", "multidogo"),
    *("squad-trs", "squad-asr55", "squad-trs>squad-asr55"),
)
SHORT_TEXTS = ("banking77", "natcs-banking", "hint3-curekart", "slurp-trs>slurp-asr")
RARE_THEMES = ("harry_potter", "baseball", "basketball")
TARGET_ACCURACY = 0.95
_SPLICED_WORDS = 170  # as in selfdialogue


@cache
def load(name: str, split: str) -> list[Call]:
    return list(qindex.read(CORPORA / name / f"{split}.jsonl.gz"))


@cache
def built(name: str) -> Index:
    return qindex.build(load(name, "train"))


def right(results: Sequence[Result], calls: Sequence[Call]) -> Bools:
    return np.array([r.label == call.label for r, call in zip(results, calls, strict=True)])


def accepted(results: Sequence[Result]) -> Bools:
    return np.array([result.status == "accepted" for result in results])


def opening(call: Call, words: int) -> Call:
    return replace(call, turns=[Turn("", " ".join(call.text.split()[:words]))])


def first_half(call: Call) -> Call:
    if len(call.turns) == 1:
        return opening(call, (len(call.text.split()) + 1) // 2)
    return replace(call, turns=call.turns[: len(call.turns) // 2])


def accuracy(condition: str, split: str) -> Column:
    trained_on, _, tested_on = condition.partition(">")
    index, calls = built(trained_on), load(tested_on or trained_on, split)
    results = index.query(calls)
    true, given = [call.label for call in calls], [result.label or "" for result in results]
    column = {
        "accuracy": 100 * right(results, calls).mean(),
        "macro-F1": 100 * f1_score(true, given, labels=list(set(true)), average="macro"),
    }
    if split == "test":
        svm = json.loads((CORPORA / "strong-svm.json").read_text())[condition]
        column |= {"strong SVM, accuracy": svm["accuracy"], "strong SVM, macro-F1": svm["macro_f1"]}
    return column


def ablation(condition: str, split: str) -> Column:
    """The default without each part. A query of one turn hides how many turns the call had."""
    trained_on, _, tested_on = condition.partition(">")
    training = Corpus.to_store(load(trained_on, "train"))
    calls = load(tested_on or trained_on, split)
    whole, flat = (
        Corpus.to_store(each).transcripts
        for each in (calls, [opening(call, len(call.text)) for call in calls])
    )
    fused = Classifier.fit(training, load_settings("fused"))
    no_angle = Classifier.fit(training, load_settings("weighted", spread=0))
    queries, settings = fused.encode(whole), fused.model.settings
    voters, scores = fused.voters(queries, settings.k), queries.scores()
    unordered = no_angle.voters(no_angle.encode(whole), settings.k)
    votes = {
        "default": fused.vote(voters, scores),
        "the vote alone": fused.vote(voters, None),
        "the linear model alone": fused.vote(voters, scores, settings.changed(blend=1)),
        "no quaternion angle": no_angle.vote(unordered, scores, settings),
        "each query as one turn": fused.classify(fused.encode(flat)),
    }
    labels = np.array([call.label for call in calls], object)
    return {title: 100 * np.mean(labels == fused.labels(vote)) for title, vote in votes.items()}


def calibration(name: str, split: str) -> Column:
    index, whole, column = built(name), load(name, split), Column()
    openings = {f"first {n} words": [opening(call, n) for call in whole] for n in (30, 12, 5)}
    halves = [first_half(call) for call in whole]
    for title, calls in ({"whole calls": whole, "first half": halves} | openings).items():
        results = index.query(calls)
        answered = [row for row, result in enumerate(results) if result.confidence is not None]
        confidences = [results[row].confidence or 0.0 for row in answered]
        correct = right(results, calls)
        column[f"{title}, calibration error"] = 100 * calibration_error(
            confidences, correct[answered]
        )
        column[f"{title}, accuracy"] = 100 * correct.mean()
    results = index.query(whole, target_accuracy=TARGET_ACCURACY)
    return column | {
        "accepted at a 95% target": 100 * accepted(results).mean(),
        "right when accepted": 100 * right(results, whole)[accepted(results)].mean(),
    }


def rare_themes(trial: str, split: str) -> Column:
    """3,000 calls, of which three themes keep only a few. The others may be merged into one."""
    count, others = int(trial.split()[0]), trial.split()[1]

    def relabelled(calls: Sequence[Call]) -> list[Call]:
        return [
            call if others == "kept" or call.label in RARE_THEMES else replace(call, label="other")
            for call in calls
        ]

    sample = relabelled(random.Random(0).sample(load("selfdialogue", "train"), 3000))
    common = [call for call in sample if call.label not in RARE_THEMES]
    few = [[call for call in sample if call.label == theme][:count] for theme in RARE_THEMES]
    calls = relabelled(load("selfdialogue", split))
    is_rare = np.array([call.label in RARE_THEMES for call in calls])
    results = qindex.build([*common, *(call for each in few for call in each)]).query(calls)
    correct, without = right(results, calls), right(qindex.build(common).query(calls), calls)
    return {
        "rare calls, right": 100 * correct[is_rare].mean(),
        "rare calls, wrong and accepted": 100 * (~correct & accepted(results))[is_rare].mean(),
        "other calls, points lost": 100 * (without[~is_rare].mean() - correct[~is_rare].mean()),
        "other calls, accepted": 100 * accepted(results)[~is_rare].mean(),
    }


def wrong_labels(percent: str, split: str) -> Column:
    """sgd by domain, with some training labels replaced by another at random."""
    training, calls = (
        [replace(call, label=call.metadata["domain"]) for call in load("sgd", part)]
        for part in ("train", split)
    )
    rng, themes = random.Random(0), sorted({call.label or "" for call in training})
    for row in rng.sample(range(len(training)), len(training) * int(percent.rstrip("%")) // 100):
        label = rng.choice([theme for theme in themes if theme != training[row].label])
        training[row] = replace(training[row], label=label)
    index = qindex.build(training)
    results, summary = index.query(calls, target_accuracy=TARGET_ACCURACY), index.info()
    return {
        "estimated wrong labels": 100 * (summary.label_noise or 0),
        "estimated accuracy": 100 * (summary.held_out_accuracy or 0),
        "true accuracy": 100 * right(results, calls).mean(),
        "accepted at a 95% target": 100 * accepted(results).mean(),
        "right when accepted": 100 * right(results, calls)[accepted(results)].mean(),
    }


def cpu_seconds(work: Callable[[], Outcome]) -> tuple[float, Outcome]:
    start = process_time()
    outcome = work()
    return process_time() - start, outcome


def speed(size: str, split: str) -> Column:
    """On one thread, with the best of three runs of the queries.

    A number of calls is reached by recombining selfdialogue's.
    """
    training, calls = load("selfdialogue", "train"), load("selfdialogue", split)
    if size != "selfdialogue":
        training = list(
            Recombiner(training).calls(int(size), "call", seed=1, mean_words=_SPLICED_WORDS)
        )
    qindex.build(training[:500], threads=1).query(calls[:10], threads=1)  # loads the kernels
    building, index = cpu_seconds(lambda: qindex.build(training, threads=1))
    texts, labels = [call.text for call in training], [call.label for call in training]
    baseline = BASELINES["strong-svm"]
    svm = make_pipeline(baseline.vectorizer(), next(baseline.candidates(len(texts))).classifier)
    svm_building, _ = cpu_seconds(lambda: svm.fit(texts, labels))
    sides = lambda: index.query(calls, threads=1), lambda: svm.predict([c.text for c in calls])
    querying, svm_querying = np.min([[cpu_seconds(s)[0] for s in sides] for _ in range(3)], axis=0)
    return {
        "build, s": building,
        "the SVM's build, s": svm_building,
        "build, times as fast": svm_building / building,
        "calls a second": len(calls) / querying,
        "the SVM's calls a second": len(calls) / svm_querying,
        "text to theme, times as fast": svm_querying / querying,
    }


def many_themes(shape: str, _split: str) -> Column:
    """Synthetic: recombined calls, with labels that are dealt out in turn and mean nothing."""
    themes, count = map(int, shape.split("/"))
    spliced = Recombiner(load("selfdialogue", "train")).calls(count, "call", 1, _SPLICED_WORDS)
    calls = [replace(call, label=str(row % themes)) for row, call in enumerate(spliced)]
    building, index = cpu_seconds(lambda: qindex.build(calls, threads=1))
    with TemporaryDirectory() as folder:
        index.save(path := Path(folder, "calls.h5"))
        return {"build, s": building, "file, MB": path.stat().st_size / 1e6}


TABLES: dict[str, tuple[Callable[[str, str], Column], Sequence[str]]] = {
    "whole": (accuracy, WHOLE_CALLS),
    "short": (accuracy, SHORT_TEXTS),
    "calibration": (calibration, WHOLE_CALLS[:5]),
    "rare": (rare_themes, ("5 kept", "15 kept", "5 merged", "15 merged")),
    "noise": (wrong_labels, ("0%", "15%")),
    "ablation": (ablation, WHOLE_CALLS + SHORT_TEXTS),
    "themes": (many_themes, ("2000/3000", "3000/30000")),
    "speed": (speed, ("selfdialogue",)),
    "speed-100000": (speed, ("100000",)),
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument("--split", choices=("dev", "test"), default="dev", help="default: dev")
    options = parser.parse_args()
    if not CORPORA.is_dir():
        parser.error(f"the public corpora are not in {CORPORA}")
    for table in options.tables:
        measure, names = TABLES[table]
        columns = {name: measure(name, options.split) for name in names}
        if len(names) > 2:
            rows = columns[names[0]]
            columns["mean"] = {row: fmean(each[row] for each in columns.values()) for row in rows}
        print_columns(
            [
                {table: name} | {row: f"{figure:,.1f}" for row, figure in column.items()}
                for name, column in columns.items()
            ]
        )


if __name__ == "__main__":
    main()
