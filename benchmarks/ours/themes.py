"""Text in, theme out, through the Python API."""

from collections.abc import Iterator
from functools import partial
from statistics import fmean

import numpy as np

import qindex
from benchmarks.isolation import Report
from benchmarks.ours.building import warm_up
from benchmarks.ours.search import search_queries
from benchmarks.timing import SYSTEM, K, fastest
from benchmarks.workloads import Work

SCIKIT_LEARN_VOTERS = 15


def classify(work: Work, threads: int) -> Iterator[Report]:
    """All the queries in one batch, beside the usual scikit-learn pipeline."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline

    calls, queries = list(qindex.read(work.calls)), list(qindex.read(work.queries))
    texts = [query.text for query in queries]
    index = qindex.load(work.index)
    pipeline = make_pipeline(
        TfidfVectorizer(sublinear_tf=True, dtype=np.float32),
        KNeighborsClassifier(
            SCIKIT_LEARN_VOTERS, weights="distance", metric="cosine", n_jobs=threads
        ),
    ).fit([call.text for call in calls], [call.label for call in calls])

    classifiers = {
        "qindex": lambda texts: [result.label for result in index.query(texts, threads=threads)],
        "scikit_learn": pipeline.predict,
    }
    for name, classifier in classifiers.items():
        classifier(texts[:2])
        seconds, themes = fastest(partial(classifier, texts))
        right = [theme == query.label for theme, query in zip(themes, queries, strict=True)]
        yield {f"{name}_seconds": seconds, f"{name}_accuracy": fmean(right)}


def two_threads(work: Work, threads: int) -> Iterator[Report]:
    """The seconds that each step takes on one thread and on two."""
    warm_up(work, threads)
    index = qindex.load(work.index)
    calls = search_queries(work)
    queries = index.encode(calls)
    steps = {
        "exact": partial(index.search, queries, k=K, search="exact"),
        "approx": partial(index.search, queries, k=K, search="approx"),
        "query": partial(index.query, [call.text for call in calls]),
        "build": lambda threads: qindex.build(qindex.read(work.calls), SYSTEM, threads=threads),
    }
    for name, step in steps.items():
        for count in (1, 2):
            yield {f"{name}_{count}": fastest(partial(step, threads=count))[0]}
