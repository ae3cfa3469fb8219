"""Choose a system and its settings on held-out calls, and build the index with them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from qindex.calls import Call
from qindex.classify.held_out import tuning_folds
from qindex.corpus import Corpus
from qindex.engine.building import build_snapshot
from qindex.errors import InputError
from qindex.evaluation.paired import clearly_better
from qindex.evaluation.trials import Bench, Split
from qindex.index import Index, System
from qindex.runtime.arrays import Bools
from qindex.runtime.progress import step
from qindex.runtime.threads import using_threads
from qindex.settings import Settings, differences, load_settings

# The first is the best on most corpora, so the others must clearly beat it.
_SYSTEMS = ("fused", "weighted", "chunks", "keywords", "words", "ssq", "lrq", "m4d", "tfidf")


def tune(
    calls: Iterable[Call],
    dev: Iterable[Call] | None = None,
    system: System | None = None,
    *,
    threads: int | None = None,
    **settings: Any,
) -> Index:
    """Like `build`, with the system and settings that do best on calls held out from it.

    Those are `dev`, which is not indexed, or else folds of `calls` that split no group. A given
    `system` is the only one tried, and settings given as keywords stay as they are.
    `index.info().trials` lists what was tried.
    """
    starts = [
        (each if isinstance(each, Settings) else load_settings(each)).changed(**settings)
        for each in (_SYSTEMS if system is None else [system])
    ]
    with using_threads(threads):
        corpus = Corpus.to_store(calls)
        chosen, trials = _choose(_splits(corpus, dev), starts, settings.keys())
        return Index(replace(build_snapshot(corpus, chosen), trials=trials))


class Tuner:
    """Tries settings on some benches, and keeps each outcome."""

    def __init__(self, benches: Sequence[Bench]) -> None:
        self._benches = benches
        self.tried: dict[bytes, tuple[Settings, Bools]] = {}

    def correct(self, settings: Settings) -> Bools:
        key = msgspec.json.encode(settings)
        if key not in self.tried:
            outcomes = [bench.correct(settings) for bench in self._benches]
            self.tried[key] = settings, np.concatenate(outcomes)
        return self.tried[key][1]

    def best(self, incumbent: Settings, rivals: Iterable[Settings]) -> Settings:
        """The most accurate rival, unless its gain could well be luck."""
        held = self.correct(incumbent)
        rival = max(rivals, key=lambda each: int(self.correct(each).sum()), default=incumbent)
        return rival if clearly_better(self.correct(rival), held) else incumbent

    def refine(self, settings: Settings, fixed: Collection[str] = ()) -> Settings:
        """Change one setting at a time, keeping each clear gain."""
        with step(f"Tuning {settings.system}"):
            for name, values in _choices(settings):
                if name not in fixed:
                    settings = self.best(settings, [settings.changed(**{name: v}) for v in values])
        return settings


def _choices(settings: Settings) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """The values to try for each setting that matters to this system without making it another."""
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
            return  # the neighbours have no say
    if settings.scores == "linear":
        yield "cost", (0.3, 1.0, 3.0)
    if settings.measure == "angle":
        yield "absent", ("union", "far", "agree")
    # Each of these costs a search, and beside a linear model the distance hardly matters.
    if settings.measure == "weighted" and settings.scores != "linear":
        yield "segments", ("symmetric", "left-right", "speaker")
        yield "spread", (0.0, 0.25, 0.5, 0.75)
    if settings.vote == "ridge":
        yield "ridge", (0.05, 0.15, 0.5)
        yield "k", (32, 100)
    else:
        yield "k", (1, 3, 5, 9, 15, 31)
    if settings.scores != "none":
        yield "blend", (0.4, 0.6, 0.8, 0.95)


def _splits(calls: Corpus, dev: Iterable[Call] | None) -> list[Split]:
    if dev is not None:
        return [Split.apart(calls, Corpus.to_store(dev), "dev")]
    splits = [Split(calls.take(rest), calls.take(held)) for rest, held in tuning_folds(calls)]
    if not splits:
        raise InputError("there are too few labelled calls to tune on; give more, or use `dev=...`")
    return splits


def _choose(
    splits: list[Split], starts: list[Settings], fixed: Collection[str]
) -> tuple[Settings, list[dict[str, Any]]]:
    """Pick among the systems as they come, then refine the winner. Returns every trial too."""
    tuner = Tuner([Bench(split) for split in splits])
    with step("Trying systems"):
        winner = tuner.best(starts[0], starts[1:])
    chosen, start_of = tuner.refine(winner, fixed), {start.system: start for start in starts}
    return chosen, [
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
