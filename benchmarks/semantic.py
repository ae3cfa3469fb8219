"""The semantic system beside the default one, on the public corpora."""

import argparse
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
from xxhash import xxh3_64_intdigest

import qindex
from benchmarks.discovery import matched_accuracy
from benchmarks.markdown import print_columns
from benchmarks.workloads import CORPORA
from qindex import Call
from qindex.classify.classifier import Classifier
from qindex.corpus import Corpus
from qindex.runtime.threads import using_threads
from qindex.semantic.embedding import encode_texts, unit_rows
from qindex.semantic.onnx_encoder import OnnxEncoder
from qindex.semantic.windows import split_windows
from qindex.settings import load_settings
from qindex.text.masking import mask_calls

MODEL = load_settings("semantic").encoder
# Each task's corpus and its training splits. On the dev split, "dev" is left out of training.
TASKS = {
    "banking77, ten a theme": ("banking77", "train_10"),
    "banking77": ("banking77", "train", "dev"),
    "hint3-curekart": ("hint3-curekart", "train", "dev"),
    "natcs-banking": ("natcs-banking", "train"),
    "sgd": ("sgd", "train"),
    "multidogo": ("multidogo", "train"),
    "squad-asr55": ("squad-asr55", "train"),
}
# The paper's symmetric segments, as pairs of quarters.
SEGMENTS = np.array([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1], [1, 0, 0, 1]])
Column = dict[str, str]


class CachingEncoder:
    """The default encoder, which embeds each text once and can keep the results in a file."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._encoder, self._known = path, OnnxEncoder(MODEL), {}
        if path and path.exists():
            with np.load(path) as stored:
                self._known = dict(zip(stored["keys"].tolist(), stored["vectors"], strict=True))
        self._saved = len(self._known)

    def encode(self, texts: list[str]) -> np.ndarray:
        keys = [xxh3_64_intdigest(text.encode()) for text in texts]
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in self._known}
        if new:
            self._known.update(zip(new, self._encoder.encode(list(new.values())), strict=True))
        return np.array([self._known[key] for key in keys])

    def save(self) -> None:
        if self._path and len(self._known) > self._saved:
            keys, vectors = np.array(list(self._known), np.uint64), list(self._known.values())
            with self._path.open("wb") as file:
                np.savez(file, keys=keys, vectors=vectors)


def load(corpus: str, *splits: str) -> list[Call]:
    return [
        call for split in splits for call in qindex.read(CORPORA / corpus / f"{split}.jsonl.gz")
    ]


def unlabelled(calls: Sequence[Call]) -> list[Call]:
    return [replace(call, id=f"unlabelled {call.id}", label=None) for call in calls]


def right(index: qindex.Index, calls: Sequence[Call]) -> str:
    pairs = zip(index.query(calls, top=0), calls, strict=True)
    return f"{100 * fmean(result.label == call.label for result, call in pairs):.1f}"


def accuracy(options: argparse.Namespace, encoder: CachingEncoder) -> Iterator[Column]:
    """Accuracy under default settings, and the recall of approximate search."""
    for task in options.tasks:
        corpus, *splits = TASKS[task]
        train = load(corpus, *(split for split in splits if split != options.split))
        scored, index = (
            load(corpus, options.split),
            qindex.build(train, "semantic", encoder=encoder),
        )
        queries = index.encode(scored[:500])
        exact, approx = (index.search(queries, 10, search).ids for search in ("exact", "approx"))
        hits = sum(len({*one} & {*other}) for one, other in zip(exact, approx, strict=True))
        yield {
            "": task,
            "default": right(qindex.build(train), scored),
            "semantic": right(index, scored),
            "its dense_weight": f"{index.settings.dense_weight}",
            "its recall@10": f"{hits / sum(map(len, exact)):.3f}",
        }


def without_labels(options: argparse.Namespace, encoder: CachingEncoder) -> Iterator[Column]:
    """Search and discovery when no call has a label."""
    stored, asked = load("banking77", "train"), load("banking77", options.split)
    theme_of = {f"unlabelled {call.id}": call.label for call in stored}
    turns = load("natcs-banking", *(["all"] if options.split == "test" else ["train", "dev"]))
    for name, settings in [
        ("default", {}),
        ("semantic", {"system": "semantic", "encoder": encoder}),
    ]:
        found = qindex.build(unlabelled(stored), **settings).search(asked, 10).ids
        pairs = zip(found, asked, strict=True)
        hits = sum(theme_of[id_] == call.label for ids, call in pairs for id_ in ids)
        groups = qindex.discover(turns, **settings).groups
        number = {id_: group.number for group in groups for id_ in group.ids}
        matched = matched_accuracy(turns, [number.get(call.id, 0) for call in turns])
        yield {
            "": name,
            "banking77, share of the top 10 on the theme": f"{hits / len(asked) / 10:.3f}",
            "natcs-banking, discovery without the count": f"{matched:.1f}",
        }


def spreading(options: argparse.Namespace, encoder: CachingEncoder) -> Iterator[Column]:
    """Few labels, with and without the rest of the training calls as unlabelled ones."""
    for corpus in ("banking77", "multidogo"):
        train, scored = load(corpus, "train"), load(corpus, options.split)
        few = load(corpus, "train_5") if corpus == "banking77" else train[:: len(train) // 300]
        known = {call.text for call in few}
        calls = few + unlabelled([call for call in train if call.text not in known])
        index = qindex.build(calls, "semantic", encoder=encoder)
        column = {"": f"{corpus}, {len(few)} labels", "by default": right(index, scored)}
        column["spreading was chosen"] = "yes" if index.settings.spreading else "no"
        for title, value in [("never", False), ("always", True)]:
            index.refit(spreading=value)
            column[title] = right(index, scored)
        yield column


def segments(options: argparse.Namespace, encoder: CachingEncoder) -> Iterator[Column]:
    """One mean of a call's windows, against four segment means side by side."""

    def pooled(call: Call, parts: np.ndarray) -> np.ndarray:
        windows = split_windows(turn.text for turn in call.turns)
        edges = np.cumsum([0, *map(len, windows)])
        quarters = np.linspace(0, edges[-1], 5)[:, None]
        shares = np.diff(edges.clip(quarters[:-1], quarters[1:]), axis=1)  # (quarters, windows)
        return unit_rows(parts @ shares @ encode_texts(encoder, windows)).ravel()

    def embedded(calls: list[Call], parts: np.ndarray) -> Corpus:
        vectors = unit_rows(np.array([pooled(call, parts) for call in mask_calls(calls)]))
        return replace(Corpus.to_store(calls), embeddings=vectors.astype(np.float16))

    for corpus in ("sgd", "squad-asr55"):
        column = {"": corpus}
        for title, parts in [("one mean", np.ones((1, 4))), ("four segments", SEGMENTS)]:
            train, scored = (embedded(load(corpus, s), parts) for s in ("train", options.split))
            for weight in (1.0, 0.3):
                settings = load_settings("semantic", dense_weight=weight)
                classifier = Classifier.fit(train, settings)
                vote = classifier.classify(classifier.encode(scored.transcripts, scored.embeddings))
                correct = np.array(classifier.labels(vote)) == scored.labels
                column[f"{title}, dense_weight {weight}"] = f"{100 * correct.mean():.1f}"
        yield column


def cost(options: argparse.Namespace, encoder: CachingEncoder) -> Iterator[Column]:
    """Time with the real encoder and no cache."""
    sets = {"messages": load("banking77", "train_10", "dev"), "dialogues": load("sgd", "dev")[:300]}
    for name, calls in sets.items():
        stored, asked = calls[:-50], calls[-50:]
        column = {"": f"{len(stored):,} {name}"}
        for title, settings in [("default", {}), ("semantic", {"system": "semantic"})]:
            qindex.build(stored[:40], **settings).query(asked[:1])  # loads the kernels
            started = time.perf_counter()
            index = qindex.build(stored, **settings)
            built = time.perf_counter()
            for call in asked:
                index.query(call)
            column[f"{title}: build, s"] = f"{built - started:.2f}"
            column[f"{title}: one query, ms"] = f"{(time.perf_counter() - built) * 20:.1f}"
        yield column


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, without_labels, spreading, segments, cost)}
    parser = argparse.ArgumentParser("python -m benchmarks.semantic", description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--split", choices=("dev", "test"), default="dev", help="default: dev")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS, help="for accuracy")
    parser.add_argument("--cache", type=Path, help="a file that keeps the embeddings between runs")
    parser.add_argument("--threads", type=int, help="default: all cores")
    options = parser.parse_args()
    if not CORPORA.is_dir():
        parser.error(f"the public corpora are not in {CORPORA}")
    encoder = CachingEncoder(options.cache)
    for name in options.parts:
        print(f"\n{parts[name].__doc__}\n")
        with using_threads(options.threads):
            print_columns(list(parts[name](options, encoder)))
        encoder.save()


if __name__ == "__main__":
    main()
