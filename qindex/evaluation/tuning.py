"""Choose a system and its settings on held-out calls, and build the index with them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np

from qindex.classify.fusion import DENSE_WEIGHTS, choose_weights
from qindex.classify.held_out import tuning_folds
from qindex.corpus import Corpus
from qindex.errors import InputError
from qindex.evaluation.significance import clearly_better
from qindex.evaluation.trials import Split, TrialRunner
from qindex.factories import build
from qindex.index import Index
from qindex.inputs import NewCalls, as_new_calls
from qindex.runtime.arrays import Bools
from qindex.runtime.progress import step
from qindex.semantic.embedder import Embedder
from qindex.settings import DEFAULT_SYSTEM, Settings, System, differences, settings_of

# The first is the best on most corpora, so the others must clearly beat it.
_SYSTEMS = ("fused", "weighted", "chunks", "keywords", "words", "ssq", "lrq", "m4d", "tfidf")


class Choice(NamedTuple):
    """The settings that tuning chose, and a record of each trial for `Index.info`."""

    settings: Settings
    trials: list[dict[str, Any]]


def tune(
    calls: NewCalls,
    dev: NewCalls | None = None,
    system: System | None = None,
    *,
    threads: int | None = None,
    **settings: Any,
) -> Index:
    """Like `build`, with the system and settings that do best on held-out calls.

    Args:
        calls: the calls to index.
        dev: labelled calls to score the trials on. They are not indexed. Without them, the trials
            are cross-validated on `calls`.
        system: the only system to try. By default the main built-in ones are all tried.
        threads: how many threads to use. All cores by default.
        **settings: fields of `Settings` that are fixed, and not tuned.

    Returns:
        The index. `index.info().trials` lists what was tried.

    Raises:
        InputError: there are too few labelled calls to hold any out.
        UsageError: a system or a setting is unknown.
    """
    choose = tuner(dev, system, **settings)
    return build(calls, system or DEFAULT_SYSTEM, threads=threads, tuner=choose, **settings)


def tuner(
    dev: NewCalls | None = None, system: System | None = None, **settings: Any
) -> Callable[[Corpus], Choice]:
    """The `tuner` argument of `build` and `build_sharded`. Its arguments are those of `tune`."""
    start, held_out = settings_of(system or DEFAULT_SYSTEM, settings), None
    if start.encoder and system is None:
        system = "semantic"
    if dev is not None:
        embedder = Embedder.load(start.encoder) if start.encoder else None
        held_out = Corpus.to_store(as_new_calls(dev), mask=start.mask, embedder=embedder)
    return partial(choose_settings, dev=held_out, system=system, fixed=settings)


def choose_settings(
    corpus: Corpus,
    dev: Corpus | None = None,
    system: System | None = None,
    fixed: Mapping[str, Any] | None = None,
) -> Choice:
    """Pick the best system at its defaults, and then refine its settings.

    `corpus` may be a sample of a larger index. The other arguments are as for `tune`.
    """
    fixed = fixed or {}
    starts = [settings_of(each, fixed) for each in (_SYSTEMS if system is None else [system])]
    starts = [choose_weights(start, corpus) for start in starts]
    splits = _folds(corpus) if dev is None else [Split.without_leaks(corpus, dev, "dev")]
    tuner = Tuner(splits)
    with step("Trying systems"):
        winner = tuner.best(starts[0], starts[1:])
    chosen = tuner.refine(winner, fixed.keys())

    start_of = {start.system: start for start in starts}
    trials = [
        {
            "system": settings.system,
            "changes": differences(settings, start_of[settings.system]),
            "calls": len(correct),
            "set_aside": sum(split.set_aside for split in splits),
            "accuracy": float(correct.mean()),
            "chosen": settings == chosen,
        }
        for settings, correct in tuner.tried.values()
    ]
    return Choice(chosen, trials)


class _Trial(NamedTuple):
    settings: Settings
    correct: Bools


class Tuner:
    """Scores settings on some splits, and remembers each trial."""

    def __init__(self, splits: Sequence[Split]) -> None:
        self._runners = list(map(TrialRunner, splits))
        self.tried: dict[bytes, _Trial] = {}

    def correct(self, settings: Settings) -> Bools:
        """Which held-out calls these settings get right, over all the splits."""
        key = msgspec.json.encode(settings)
        if key not in self.tried:
            correct = np.concatenate([runner.correct(settings) for runner in self._runners])
            self.tried[key] = _Trial(settings, correct)
        return self.tried[key].correct

    def best(self, current: Settings, candidates: Iterable[Settings]) -> Settings:
        """The most accurate candidate, or `current` if the gain could well be chance."""
        baseline = self.correct(current)
        best = max(candidates, key=lambda each: int(self.correct(each).sum()), default=current)
        return best if clearly_better(self.correct(best), baseline) else current

    def refine(self, settings: Settings, fixed: Collection[str] = ()) -> Settings:
        """Coordinate ascent: change one setting at a time, and keep each clear gain."""
        with step(f"Tuning {settings.system}"):
            for name, values in _grid(settings):
                if name not in fixed:
                    settings = self.best(settings, [settings.changed(**{name: v}) for v in values])
        return settings


def _grid(settings: Settings) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """The values to try for each setting that this system uses."""
    if settings.words_per_theme:
        yield "words_per_theme", (10, 20, 50, 150, 500)
    if settings.min_purity:
        yield "min_purity", (0.04, 0.08, 0.2)
    if settings.min_coverage:
        yield "min_coverage", (0.0002, 0.001, 0.005)
    if settings.chunks:
        yield "chunk_gain", (0.05, 0.2)
        yield "chunk_calls", (2, 4, 10)
    if settings.scores == "centroid":
        yield "tf_power", (0.3, 0.5, 1.0)
        yield "gini_power", (0.5, 1.0, 2.0)
        if settings.blend == 1:
            return  # the neighbours do not vote
    if settings.scores == "linear":
        yield "cost", (0.5, 1.0, 2.0)
    if settings.measure == "angle":
        yield "absent", ("union", "far", "agree")
    # Each of these costs a search, and beside a linear model the distance hardly matters.
    if settings.measure == "weighted" and settings.scores != "linear":
        yield "segments", ("symmetric", "left-right", "speaker")
        yield "spread", (0.0, 0.25, 0.5, 0.75)
    if settings.encoder:
        yield "dense_weight", DENSE_WEIGHTS
    if settings.vote == "ridge":
        yield "ridge", (0.05, 0.15, 0.5)
        yield "k", (32, 100)
    else:
        yield "k", (1, 3, 5, 9, 15, 31)
    if settings.scores != "none":
        yield "blend", (0.4, 0.6, 0.75, 0.9)


def _folds(corpus: Corpus) -> list[Split]:
    splits = [
        Split(corpus.take(fold.training), corpus.take(fold.held_out))
        for fold in tuning_folds(corpus)
    ]
    if not splits:
        raise InputError("there are too few labelled calls to tune on; give more, or use `dev=...`")
    return splits
