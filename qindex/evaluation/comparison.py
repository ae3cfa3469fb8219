"""The papers' experiment: every system under every condition, beside baselines and a control."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from qindex.calls import Call
from qindex.classify.fusion import choose_weights
from qindex.corpus import Corpus, checked_call
from qindex.errors import InputError, UsageError
from qindex.evaluation.baselines import BASELINES, Outcome, run_baseline
from qindex.evaluation.metrics import Interval, wilson_interval
from qindex.evaluation.significance import mcnemar
from qindex.evaluation.trials import Split, TrialRunner, leaks_into
from qindex.evaluation.tuning import Tuner
from qindex.inputs import as_new_calls
from qindex.runtime.arrays import Bools, rows_of
from qindex.runtime.progress import track
from qindex.semantic.embedder import Embedder
from qindex.settings import Settings, differences, load_settings

SYSTEMS = (
    *("tfidf", "ts1", "ts2", "ts3", "ts4", "m4d", "lrq", "ssq"),
    *("words", "keywords", "chunks", "adaboost"),
    *("weighted", "fused", "strong-svm"),
)
_ALWAYS_COMPARED = ("knn", "svm")


@dataclass(frozen=True)
class Score:
    """An accuracy, and its 95% Wilson interval."""

    accuracy: float
    interval: Interval


@dataclass(frozen=True)
class Row:
    """One system under one condition. The p-values are McNemar's, on the test calls.

    Attributes:
        changes: the settings that were chosen on dev.
        p_against_best: None for the best system itself.
        shuffled: its test score when every call's words, in training too, are in random order.
            None for a baseline, and for a system that ignores word order.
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
    """All the systems, trained on one kind of transcript and tested on one.

    Attributes:
        name: "test/train", as the papers write it, such as "ASR/manual".
        set_aside: how many training and dev calls were dropped because they share a text or a
            group with a call of a later split.
        best: the most accurate system on the test calls.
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
    """What `compare` returns: one condition, or the papers' four."""

    conditions: list[Condition]


class _Splits(NamedTuple):
    train: Corpus
    dev: Corpus
    test: Corpus


class _Run(NamedTuple):
    system: str
    outcome: Outcome
    shuffled: Bools | None = None


def compare(
    train: Iterable[Call],
    dev: Iterable[Call],
    test: Iterable[Call],
    systems: Sequence[str | PathLike[str]] | None = None,
    *,
    asr: tuple[Iterable[Call], Iterable[Call], Iterable[Call]] | None = None,
    tune: bool = True,
) -> Comparison:
    """Score several systems on the same test calls, with their settings chosen on dev.

    Args:
        train: labelled calls to fit on. Ids may repeat, as with two transcripts of one call.
        dev: labelled calls to choose settings on.
        test: labelled calls to score.
        systems: built-in systems, TOML files, or the baselines "adaboost" and "strong-svm". By
            default, all that need no extra. The baselines "knn" and "svm" are always added.
        asr: train, dev and test as a speech recogniser transcribed them. This gives the papers'
            four conditions.
        tune: if false, only the baselines' settings are chosen on dev.

    Returns:
        Each system's accuracy under each condition, with intervals and significance tests.

    Raises:
        InputError: a split has no usable labelled calls, or training has only one theme.
        UsageError: a system is unknown.
    """
    contenders = [
        str(system) if system in BASELINES else load_settings(system)
        for system in dict.fromkeys([*(SYSTEMS if systems is None else systems), *_ALWAYS_COMPARED])
    ]
    read = _reader([each for each in contenders if isinstance(each, Settings)])
    manual = _Splits(*map(read, (train, dev, test)))
    conditions = _conditions(manual, None if asr is None else _Splits(*map(read, asr)))
    return Comparison(
        [_run_condition(name, splits, contenders, tune) for name, splits in conditions.items()]
    )


def shuffled(calls: Corpus) -> Corpus:
    """The same calls and turn lengths, with each call's words in a seeded random order."""
    transcripts = calls.transcripts
    draws = np.random.default_rng(0).random(len(transcripts.tokens))
    tokens = transcripts.tokens[np.argsort(rows_of(transcripts.offsets) + draws / 2)]
    return replace(calls, transcripts=replace(transcripts, tokens=tokens))


def _reader(systems: list[Settings]) -> Callable[[Iterable[Call]], Corpus]:
    """All the systems get the same calls, so they must agree on how those are prepared."""
    encoders, masks = {each.encoder for each in systems} - {""}, {each.mask for each in systems}
    for name, values in (("encoder", encoders), ("mask", masks)):
        if len(values) > 1:
            raise UsageError(f"the systems differ in `{name}`; compare them one at a time")
    embedder = Embedder.load(*encoders) if encoders else None
    return partial(_corpus, mask=all(masks), embedder=embedder)


def _corpus(calls: Iterable[Call], mask: bool, embedder: Embedder | None) -> Corpus:
    """Ids only break ties here, so a repeated id gets a suffix and is not refused."""

    def with_unique_ids() -> Iterator[Call]:
        seen = Counter[str]()
        for call in map(checked_call, as_new_calls(calls)):
            seen[call.id] += 1
            yield call if seen[call.id] == 1 else replace(call, id=f"{call.id} #{seen[call.id]}")

    return Corpus.to_store(with_unique_ids(), mask=mask, embedder=embedder)


def _conditions(manual: _Splits, asr: _Splits | None) -> dict[str, _Splits]:
    if asr is None:
        return {"test/train": manual}
    return {
        "manual/manual": manual,
        "ASR/manual": asr._replace(train=manual.train),
        "ASR/ASR": asr,
        "ASR/both": asr._replace(train=Corpus.join(manual.train, asr.train)),
    }


def _run_condition(
    name: str, splits: _Splits, contenders: list[str | Settings], tune: bool
) -> Condition:
    dev, test = _without_leaks(splits)
    if len(set(test.training.labels) - {None}) < 2:
        raise InputError("the training calls have one theme; a comparison needs two or more")
    tuner, tester = Tuner([dev]), TrialRunner(test)
    control = TrialRunner(Split(shuffled(test.training), shuffled(test.held_out)))

    def run(contender: str | Settings) -> _Run:
        if isinstance(contender, str):
            return _Run(contender, run_baseline(contender, dev, test))
        start = choose_weights(contender, dev.training)
        chosen = tuner.refine(start) if tune else start
        return _Run(
            contender.system,
            Outcome(differences(chosen, contender), tuner.correct(chosen), tester.correct(chosen)),
            # Embeddings are of the text as it was said, so shuffling is no control for them.
            control.correct(chosen) if _uses_word_order(chosen) and not chosen.encoder else None,
        )

    runs = list(map(run, track(contenders, f"Comparing {name}", len(contenders))))
    best = max(runs, key=lambda each: int(each.outcome.test.sum()))
    return Condition(
        name=name,
        train_calls=len(test.training),
        dev_calls=len(dev.held_out),
        test_calls=len(test.held_out),
        set_aside=test.set_aside,
        best=best.system,
        systems=[_row(each, best) for each in runs],
    )


def _without_leaks(splits: _Splits) -> tuple[Split, Split]:
    """The dev split and the test split, with the same training calls."""
    test = Split.without_leaks(splits.train, splits.test, "test")
    dev_leaks = leaks_into(splits.dev, splits.test)
    if len(dev_leaks) and dev_leaks.all():
        raise InputError("there are no dev calls apart from the test calls")
    dev = Split.without_leaks(test.training, splits.dev.take(np.flatnonzero(~dev_leaks)), "dev")
    set_aside = test.set_aside + dev.set_aside + int(dev_leaks.sum())
    return dev, Split(dev.training, test.held_out, set_aside)


def _uses_word_order(settings: Settings) -> bool:
    if settings.chunks or settings.scores == "linear":
        return True
    if settings.scores == "centroid" and settings.blend == 1:
        return False
    return settings.measure != "cosine" or settings.only_segment > 0


def _row(run: _Run, best: _Run) -> Row:
    test, control = run.outcome.test, run.shuffled
    return Row(
        system=run.system,
        changes=run.outcome.changes,
        dev=_score(run.outcome.dev),
        test=_score(test),
        p_against_best=None if run is best else mcnemar(test, best.outcome.test),
        shuffled=None if control is None else _score(control),
        p_against_shuffled=None if control is None else mcnemar(test, control),
    )


def _score(correct: Bools) -> Score:
    return Score(float(correct.mean()), wilson_interval(int(correct.sum()), len(correct)))
