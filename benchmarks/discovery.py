"""Theme discovery and the new-theme test on the public corpora, with default settings."""

import argparse
import random
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache, partial
from statistics import fmean

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.cluster import contingency_matrix
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

import qindex
from benchmarks.markdown import print_columns
from benchmarks.recombine import Recombiner
from benchmarks.timing import timed
from benchmarks.workloads import CORPORA, POOL
from qindex import Call, Turn
from qindex.runtime.threads import using_threads

GROUPED = ("sgd", "selfdialogue", "multidogo", "star", "squad-asr55")
SIX_LARGE = ("nfl_football", "disney", "star_wars", "beatles", "baseball", "harry_potter")
MAX_CALLS, BATCH_CALLS = 6_000, 3_000
MIN_LEFT_OUT_CALLS = 20  # in the batch, for a theme to be one that may be left out
RECOMBINED_WORDS = 130
ENCODER = "Xenova/all-MiniLM-L6-v2"


@cache
def load(corpus: str, *splits: str) -> list[Call]:
    """The calls of some splits, in a seeded order."""
    paths = [CORPORA / corpus / f"{split}.jsonl.gz" for split in splits]
    calls = [replace(call, id=f"{corpus}/{call.id}") for call in qindex.read(paths)]
    return random.Random(0).sample(calls, len(calls))


def matched_accuracy(calls: Sequence[Call], groups: Sequence[Hashable]) -> float:
    """The percentage of calls that are right when groups and themes are matched one to one."""
    table = contingency_matrix([call.label for call in calls], groups)
    return 100 * table[linear_sum_assignment(table, maximize=True)].sum() / len(calls)


def discovered(
    calls: Sequence[Call], count: int | None = None, threads: int | None = None
) -> list[int]:
    groups = qindex.discover(calls, groups=count, threads=threads).groups
    number = {id_: group.number for group in groups for id_ in group.ids}
    return [number.get(call.id, 0) for call in calls]


def k_means(calls: Sequence[Call], count: int) -> list[int]:
    weights = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(c.text for c in calls)
    reduced = normalize(TruncatedSVD(100, random_state=0).fit_transform(weights))
    return KMeans(count, n_init=10, random_state=0).fit_predict(reduced).tolist()


def sixty_small(split: str) -> list[Call]:
    """Twenty calls of each of 20 star tasks and 40 SQuAD articles."""
    calls = []
    for corpus, count in (("star", 20), ("squad-trs", 40)):
        source = load(corpus, "train", split)
        for theme, _ in Counter(call.label for call in source).most_common(count):
            calls += [call for call in source if call.label == theme][:20]
    return calls


def groups(options: argparse.Namespace) -> None:
    """Matched accuracy, beside k-means that is told the number of themes."""
    sets = {name: load(name, "train", options.split)[:MAX_CALLS] for name in GROUPED}
    chats = load("selfdialogue", "train", options.split)
    sets["6 large"] = [call for call in chats if call.label in SIX_LARGE][:BATCH_CALLS]
    sets["60 small"] = sixty_small(options.split)
    columns = {}
    for name, calls in sets.items():
        count, automatic = len({call.label for call in calls}), discovered(calls)
        columns[name] = {
            "k-means, given the count": matched_accuracy(calls, k_means(calls, count)),
            "qindex, given the count": matched_accuracy(calls, discovered(calls, count)),
            "qindex, not given it": matched_accuracy(calls, automatic),
            "themes": count,
            "groups found": len(set(automatic)),
        }
    _print_with_mean(columns, GROUPED, ".1f")


def new_themes(options: argparse.Namespace) -> None:
    """Recall and precision for two themes left out of the index, and false alarms with none."""
    columns = {}
    for name in POOL:
        stored, batch = load(name, "train")[:MAX_CALLS], load(name, options.split)[:BATCH_CALLS]
        sizes = Counter(call.label for call in batch)
        themes = sorted(theme for theme, size in sizes.items() if size >= MIN_LEFT_OUT_CALLS)
        recalls, precisions = [], []
        for seed in range(options.choices):
            left_out = random.Random(seed).sample(themes, 2)
            flagged = _flagged(batch, [call for call in stored if call.label not in left_out])
            new = {call.id for call in batch if call.label in left_out}
            recalls.append(len(flagged & new) / len(new))
            if flagged:
                precisions.append(len(flagged & new) / len(flagged))
        columns[name] = {
            "recall": fmean(recalls),
            "precision, where any call is flagged": fmean(precisions or [np.nan]),
            "share flagged with no new theme": len(_flagged(batch, stored)) / len(batch),
        }
    _print_with_mean(columns, POOL, ".2f")


def _flagged(batch: list[Call], stored: list[Call]) -> set[str]:
    found = qindex.discover(batch, against=qindex.build(stored, "weighted"))
    return {id_ for group in found.groups for id_ in group.ids}


def speed(options: argparse.Namespace) -> None:
    """One thread's seconds on synthetic calls, which are recombined from the corpora's text."""
    calls = _recombined((options.calls or 100_000) + BATCH_CALLS)
    batch, calls = calls[:BATCH_CALLS], calls[BATCH_CALLS:]
    small = qindex.build(calls[:MAX_CALLS], "weighted", threads=1)  # these two warm up
    qindex.discover(batch[:300], threads=1)
    building, index = timed(partial(qindex.build, calls, "weighted", threads=1))
    discovering, _ = timed(partial(qindex.discover, calls, threads=1))
    print(f"{len(calls):,} synthetic calls: a weighted build takes {building:.1f} s")
    print(f"discover takes {discovering:.1f} s, or {discovering / building:.1f} builds")
    for each in (small, index):
        seconds, _ = timed(partial(qindex.discover, batch, against=each, threads=1))
        print(f"the new-theme test on {len(batch):,} against {len(each):,} takes {seconds:.1f} s")


def audit(options: argparse.Namespace) -> None:
    """One thread's seconds for an audit of synthetic calls, and of ten times as many."""
    calls = _recombined(options.calls or 30_000)
    # Three calls in ten become one greeting, each with a word of its own.
    greeting = (
        "thank you for calling please leave your message after the tone and we will call back"
    )
    cases = {
        "three teams": [replace(c, group=f"team {at % 3}") for at, c in enumerate(calls)],
        "30% near-copies": [
            replace(c, turns=[Turn("", f"{greeting} name{at}")]) if at % 10 < 3 else c
            for at, c in enumerate(calls)
        ],
    }
    with using_threads(1):
        qindex.audit(qindex.build(calls[:300], "weighted"))  # warms up
        for name, each in cases.items():
            indexes = [qindex.build(part, "weighted") for part in (each[: len(each) // 10], each)]
            few, many = (timed(partial(qindex.audit, index))[0] for index in indexes)
            print(
                f"{name}: {few:.2f} s, and {many:.2f} s for {len(each):,}: {many / few:.1f} times"
            )


def _recombined(count: int) -> list[Call]:
    sources = [call for corpus in POOL for call in load(corpus, "train")]
    return list(Recombiner(sources).calls(count, "call", 1, RECOMBINED_WORDS))


def bertopic(options: argparse.Namespace) -> None:
    """One thread's seconds, beside BERTopic's recipe with its default parameters."""
    from umap import UMAP

    from qindex.semantic.onnx_encoder import OnnxEncoder

    calls = load("selfdialogue", "train", "dev", "test")[: options.calls or 20_000]
    encoder = OnnxEncoder(ENCODER)

    def recipe(calls: list[Call]) -> list[int]:
        reducer = UMAP(n_neighbors=15, n_components=5, min_dist=0.0, metric="cosine", n_jobs=1)
        points = reducer.fit_transform(encoder.encode([call.text for call in calls]))
        return HDBSCAN(min_cluster_size=10, copy=False).fit_predict(points).tolist()

    def ours(calls: list[Call]) -> list[int]:
        return discovered(calls, threads=1)

    columns = []
    for name, method in (("qindex", ours), ("MiniLM, UMAP, HDBSCAN", recipe)):
        method(calls[:100])  # compiles the kernels
        seconds, found = timed(partial(method, calls))
        figures = {"seconds": seconds, "matched accuracy": matched_accuracy(calls, found)}
        columns.append(
            {f"{len(calls):,} calls": name} | {row: f"{x:.1f}" for row, x in figures.items()}
        )
    print_columns(columns)


def _print_with_mean(
    columns: dict[str, dict[str, float]], averaged: Sequence[str], form: str
) -> None:
    mean = {row: fmean(columns[name][row] for name in averaged) for row in columns[averaged[0]]}
    ordered = {name: columns[name] for name in averaged} | {"mean": mean} | columns
    print_columns(
        [
            {"": name} | {row: f"{x:{'d' if isinstance(x, int) else form}}" for row, x in c.items()}
            for name, c in ordered.items()
        ]
    )


def main() -> None:
    jobs = {"groups": groups, "new-themes": new_themes, "speed": speed}
    jobs |= {"bertopic": bertopic, "audit": audit}
    parser = argparse.ArgumentParser("python -m benchmarks.discovery", description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--split", choices=("dev", "test"), default="dev", help="default: dev")
    parser.add_argument("--choices", type=int, default=5, help="of the two themes to leave out")
    parser.add_argument("--calls", type=int, help="for speed 100000, bertopic 20000, audit 30000")
    options = parser.parse_args()
    if not CORPORA.is_dir():
        parser.error(f"the public corpora are not in {CORPORA}")
    with threadpool_limits(1):
        jobs[options.job](options)


if __name__ == "__main__":
    main()
