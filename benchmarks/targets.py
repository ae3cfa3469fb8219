"""The speed targets, each a figure worked out from the results of one run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from benchmarks.isolation import OUT_OF_TIME
from benchmarks.peers import PEERS
from benchmarks.plan import SIZES
from benchmarks.results import RECALL_TARGET, Measurement, Point, Results, WorkResults

MILLION = SIZES[-1]
SSQ_RECALL = 0.95

Reading = tuple[float, str]  # a figure, and what a reader should know about it


class NotMeasuredError(Exception):
    """The results cannot give this figure. The message says why."""


@dataclass(frozen=True)
class Target:
    """A figure on a work. Without a bound it is only reported."""

    what: str
    work: str
    read: Callable[[WorkResults], Reading]
    at_least: float | None = None
    at_most: float | None = None


def targets(results: Results) -> Iterator[Target]:
    approximate_peers = [name for name, peer in PEERS.items() if peer.series == "approx"]
    singly = partial(_lead_over, "single", "single", approximate_peers)
    for work in ("pooled", *SIZES):
        batch, single = (None, None) if work == "10000" else (3, 1.5)
        yield Target("approx ÷ fastest approximate peer", work, _lead("approx", "approx"), batch)
        yield Target("the same, one query at a time", work, singly, single)
    yield Target("approx ÷ fastest exact peer", MILLION, _lead("approx", "exact"), 20)
    yield Target("approx ÷ our exact", MILLION, _gain("search", "approx", "exact"), 3)
    for work in ("pooled", *SIZES, "short", "long"):
        bound = {"short": None, "long": 3}.get(work, 6)
        yield Target("exact ÷ fastest exact peer", work, _lead("exact", "exact"), bound)
    for work in ("short", "long"):
        yield Target("approx ÷ fastest exact peer", work, _lead("approx", "exact"))
    for kind, bound in (("exact", 1), ("approx", 3)):
        lead = partial(_lead_over, kind, "exact", ["scikit-learn"])
        yield Target(f"{kind} ÷ scikit-learn", "selfdialogue", lead, bound)
    ssq = _gain("ssq", "approx", "exact", SSQ_RECALL)
    yield Target(f"ssq at recall {SSQ_RECALL} ÷ its exact", MILLION, ssq, 3)
    for work in ("pooled", "100000", MILLION):
        yield Target("with FAISS ÷ without", work, _gain("shortlists", "both", "words"))

    classify = _ratio("classify.scikit_learn_seconds", "classify.qindex_seconds")
    yield Target("text to theme ÷ scikit-learn", "pooled", classify, 5)
    yield Target("build ÷ TfidfVectorizer", "100000", _ratio("tfidf.seconds", "build.seconds"), 2)
    yield Target("build ÷ Seismic's", "10000", _build_against_seismic)
    yield Target("build ÷ Seismic's", "100000", _build_against_seismic, 5)
    for work in ("pooled", "100000"):
        for step in ("exact", "approx", "query", "build"):
            gain = _ratio(f"threads.{step}_1", f"threads.{step}_2")
            yield Target(f"two threads ÷ one: {step}", work, gain, 1.7)
    start_up = _ratio("start-up.scikit_learn_import_seconds", "start-up.query_seconds")
    yield Target("qindex query ÷ importing scikit-learn", "10000", start_up, 1)
    numpy_modules = _amount("start-up.help_numpy_modules")
    yield Target("numpy modules that --help imports", "10000", numpy_modules, at_most=0)

    growth = partial(_growth, results, "10000", "start-up.query_seconds")
    yield Target("qindex query's time, over that at 10,000 calls", MILLION, growth, at_most=1.5)
    private = _amount("memory.private_bytes", 1e9)
    yield Target("a query's private memory, GB", MILLION, private, at_most=0.5)
    filtering = _ratio("filtered.with_second_theme", "filtered.without_seconds")
    yield Target("a filtered query's time, over a plain one", "selfdialogue", filtering, at_most=2)
    for job in ("build", "change"):
        peak = _amount(f"{job}.peak_bytes", 1e9)
        yield Target(f"peak memory of a {job}, GB", MILLION, peak, at_most=6)
    yield Target("file size, over the text's", MILLION, _file_against_text, at_most=1)
    for smaller, work in pairwise(SIZES):
        for what, figure in (("time", "build.seconds"), ("memory", "build.peak_bytes")):
            growth = partial(_growth, results, smaller, figure)
            yield Target(f"build {what}, in that of a tenth the calls", work, growth, at_most=12)
    for what, change in (("adding 3,000 calls", "add"), ("relabelling 100", "relabel")):
        share = _ratio(f"change.{change}_seconds", "build.seconds")
        yield Target(f"{what}, as a share of a build", MILLION, share, at_most=0.08)

    for work in ("pooled", "100000"):
        yield Target("qindex evaluate, seconds", work, _amount("evaluate.seconds"))


def _measurement(work: WorkResults, job: str) -> Measurement:
    return work.measurements.get(job, Measurement("not run"))


def _figure(work: WorkResults, path: str) -> float:
    """The figure named as "job.figure"."""
    job, name = path.split(".")
    measurement = _measurement(work, job)
    if name not in measurement.figures:
        raise NotMeasuredError(f"{job}: {measurement.status}")
    return measurement.figures[name]


def _point(work: WorkResults, job: str, series: str, recall: float = RECALL_TARGET) -> Point:
    """The fastest setting of a job's series that reaches the recall."""
    measurement = _measurement(work, job)
    point = measurement.best(series, recall)
    if point is None:
        raise NotMeasuredError(f"{job}: {measurement.status}")
    if point.recall < recall:
        raise NotMeasuredError(f"{job} ({series}): recall only {point.recall:.3f}")
    return point


def _amount(path: str, unit: float = 1) -> Callable[[WorkResults], Reading]:
    return lambda work: (_figure(work, path) / unit, "")


def _ratio(above: str, below: str) -> Callable[[WorkResults], Reading]:
    def read(work: WorkResults) -> Reading:
        numerator, denominator = _figure(work, above), _figure(work, below)
        return numerator / denominator, f"{numerator:.3g} / {denominator:.3g}"

    return read


def _gain(
    job: str, series: str, baseline: str, recall: float = RECALL_TARGET
) -> Callable[[WorkResults], Reading]:
    """How many times faster one of a job's series is than another."""

    def read(work: WorkResults) -> Reading:
        point, other = (_point(work, job, name, recall) for name in (series, baseline))
        return point.queries_per_second / other.queries_per_second, f"recall {point.recall:.3f}"

    return read


def _lead(ours: str, theirs: str) -> Callable[[WorkResults], Reading]:
    """How many times faster our search of one kind is than the fastest peer of a kind."""
    peers = [name for name, peer in PEERS.items() if peer.series == theirs]
    return partial(_lead_over, ours, theirs, peers)


def _lead_over(series: str, theirs: str, peers: list[str], work: WorkResults) -> Reading:
    ours = _point(work, "search", series)
    speeds, absent = {}, []
    for peer in peers:
        try:
            speeds[peer] = _point(work, peer, theirs).queries_per_second
        except NotMeasuredError as reason:
            absent.append(str(reason))
    if not speeds:
        raise NotMeasuredError("; ".join(absent))
    rival = max(speeds, key=speeds.__getitem__)
    return ours.queries_per_second / speeds[rival], "; ".join([f"against {rival}", *absent])


def _build_against_seismic(work: WorkResults) -> Reading:
    seismic = _measurement(work, "seismic")
    if seismic.status == OUT_OF_TIME and not seismic.figures:
        return seismic.seconds / _figure(work, "build.seconds"), f"at least: Seismic {OUT_OF_TIME}"
    return _ratio("seismic.build_seconds", "build.seconds")(work)


def _file_against_text(work: WorkResults) -> Reading:
    return _figure(work, "build.file_bytes") / work.text_bytes, ""


def _growth(results: Results, smaller: str, path: str, work: WorkResults) -> Reading:
    if smaller not in results.works:
        raise NotMeasuredError(f"{smaller}: not run")
    return _figure(work, path) / _figure(results.works[smaller], path), ""
