"""The papers' experiment: every system under every condition, beside baselines and a control."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from qindex.calls import Call
from qindex.corpus import Corpus
from qindex.errors import InputError
from qindex.evaluation.baselines import run_baseline
from qindex.evaluation.metrics import wilson_interval
from qindex.evaluation.paired import mcnemar
from qindex.evaluation.trials import Bench, Split
from qindex.evaluation.tuning import Tuner
from qindex.runtime.arrays import Bools, rows_of
from qindex.runtime.progress import track
from qindex.settings import Settings, differences, load_settings
from qindex.splits import leaking

SYSTEMS = (
    *("tfidf", "ts1", "ts2", "ts3", "ts4", "m4d", "lrq", "ssq"),
    *("words", "keywords", "chunks", "adaboost"),
    *("weighted", "fused"),
)
_ALWAYS = ("knn", "svm")
_BASELINES = ("adaboost", *_ALWAYS)


class Splits(NamedTuple):
    """One kind of transcript of a corpus."""

    train: Corpus
    dev: Corpus
    test: Corpus

    @classmethod
    def of(
        cls, train: Iterable[Iterable[Call]], dev: Iterable[Call], test: Iterable[Call]
    ) -> "Splits":
        """`train` has one source or several. Two may hold transcripts of the same call."""
        training = Corpus.join(*map(Corpus.to_store, train))
        return cls(training, Corpus.to_store(dev), Corpus.to_store(test))


@dataclass(frozen=True)
class Score:
    """An accuracy, and its 95% Wilson interval."""

    accuracy: float
    interval: tuple[float, float]

    @classmethod
    def of(cls, correct: Bools) -> "Score":
        return cls(float(correct.mean()), wilson_interval(int(correct.sum()), len(correct)))


@dataclass(frozen=True)
class Row:
    """One system under one condition. The p-values are McNemar's, on the test calls.

    Attributes:
        changes: the settings that were chosen on dev.
        p_against_best: None for the best system itself.
        shuffled: its test score when every call's words, in training too, are in random order.
            None for a system that does not read their order.
    """

    system: str
    changes: dict[str, Any]
    dev: Score
    test: Score
    p_against_best: float | None
    shuffled: Score | None
    p_against_shuffled: float | None


@dataclass(frozen=True)
class Condition:
    """`name` is test/train, as the papers write it. `best` is the best system on the test calls.

    `set_aside` counts the training and dev calls that were dropped because they share a text or a
    group with a call of a later split.
    """

    name: str
    train_calls: int
    dev_calls: int
    test_calls: int
    set_aside: int
    best: str
    systems: list[Row]


@dataclass(frozen=True)
class Comparison:
    conditions: list[Condition]


class _Outcome(NamedTuple):
    system: str
    changes: dict[str, Any]
    dev: Bools
    test: Bools
    shuffled: Bools | None = None


def compare(
    train: Iterable[Call],
    dev: Iterable[Call],
    test: Iterable[Call],
    systems: Sequence[str | PathLike[str]] = SYSTEMS,
    *,
    asr: tuple[Iterable[Call], Iterable[Call], Iterable[Call]] | None = None,
    tune: bool = True,
) -> Comparison:
    """Score the systems, `knn` and `svm` on the test calls, with settings chosen on dev.

    Args:
        asr: the three splits as a recogniser heard them, for the papers' four conditions.
        tune: if false, only the baselines' settings are chosen.
    """
    heard = asr and Splits.of([asr[0]], asr[1], asr[2])
    return compare_splits(Splits.of([train], dev, test), heard, systems, tune=tune)


def compare_splits(
    manual: Splits,
    asr: Splits | None = None,
    systems: Sequence[str | PathLike[str]] = SYSTEMS,
    *,
    tune: bool = True,
) -> Comparison:
    entrants = [
        str(system) if system in _BASELINES else load_settings(system)
        for system in dict.fromkeys([*systems, *_ALWAYS])
    ]
    return Comparison(
        [_condition(name, splits, entrants, tune) for name, splits in _conditions(manual, asr)]
    )


def shuffled(calls: Corpus) -> Corpus:
    """The same calls and turn lengths, with each call's words in a seeded random order."""
    transcripts = calls.transcripts
    draws = np.random.default_rng(0).random(len(transcripts.tokens))
    tokens = transcripts.tokens[np.argsort(rows_of(transcripts.offsets) + draws / 2)]
    return replace(calls, transcripts=replace(transcripts, tokens=tokens))


def _conditions(manual: Splits, asr: Splits | None) -> Iterator[tuple[str, Splits]]:
    if asr is None:
        yield "test/train", manual
        return
    yield "manual/manual", manual
    yield "ASR/manual", asr._replace(train=manual.train)
    yield "ASR/ASR", asr
    yield "ASR/both", asr._replace(train=Corpus.join(manual.train, asr.train))


def _condition(name: str, splits: Splits, entrants: list[str | Settings], tune: bool) -> Condition:
    test = Split.apart(splits.train, splits.test, "test")
    dev_leaks = leaking(
        splits.dev.split_columns, splits.test.transcripts.digests, splits.test.group_hashes
    )
    if len(dev_leaks) and dev_leaks.all():
        raise InputError("there are no dev calls apart from the test calls")
    dev = Split.apart(test.training, splits.dev.take(np.flatnonzero(~dev_leaks)), "dev")
    set_aside = test.set_aside + dev.set_aside + int(dev_leaks.sum())
    test = Split(dev.training, test.held)
    if len(set(test.training.labels) - {None}) < 2:
        raise InputError("the training calls have one theme; a comparison needs two or more")
    tuner, bench = Tuner([Bench(dev)]), Bench(test)
    control = Bench(Split(shuffled(test.training), shuffled(test.held)))

    def run(entrant: str | Settings) -> _Outcome:
        if isinstance(entrant, str):
            return _Outcome(entrant, *run_baseline(entrant, dev, test))
        chosen = tuner.refine(entrant) if tune else entrant
        return _Outcome(
            entrant.system,
            differences(chosen, entrant),
            tuner.correct(chosen),
            bench.correct(chosen),
            control.correct(chosen) if _reads_order(chosen) else None,
        )

    outcomes = list(map(run, track(entrants, f"Comparing {name}", len(entrants))))
    best = max(outcomes, key=lambda outcome: int(outcome.test.sum()))
    sizes = len(test.training), len(dev.held), len(test.held), set_aside
    return Condition(name, *sizes, best.system, [_row(outcome, best) for outcome in outcomes])


def _reads_order(settings: Settings) -> bool:
    if settings.chunks or settings.scores == "linear":
        return True
    if settings.scores == "centroid" and settings.blend == 1:
        return False
    return settings.measure != "cosine" or settings.only_segment > 0


def _row(outcome: _Outcome, best: _Outcome) -> Row:
    control = outcome.shuffled
    return Row(
        system=outcome.system,
        changes=outcome.changes,
        dev=Score.of(outcome.dev),
        test=Score.of(outcome.test),
        p_against_best=None if outcome is best else mcnemar(outcome.test, best.test),
        shuffled=None if control is None else Score.of(control),
        p_against_shuffled=None if control is None else mcnemar(outcome.test, control),
    )
