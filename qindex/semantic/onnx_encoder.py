"""A sentence encoder on ONNX Runtime, from a Hugging Face repository or a local folder.

Only data files are read: the ONNX graph, `tokenizer.json` and the pooling configuration. Nothing
that a model supplies is imported or unpickled.
"""

import json
import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import huggingface_hub
import numpy as np
import onnxruntime
import tokenizers
from huggingface_hub.utils.tqdm import disable_progress_bars
from xxhash import xxh3_128_hexdigest

from qindex.errors import EncoderError
from qindex.runtime.arrays import F32, I64
from qindex.runtime.progress import step

# A local folder may hold any of these graphs. From Hugging Face, only the first is taken.
_GRAPHS = ("onnx/model.onnx", "model.onnx", "onnx/model_quantized.onnx", "model_quantized.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_MAX_TOKENS = 254  # per sequence, without the special tokens
_BATCH_TOKENS = 512  # larger batches are no faster on a CPU


class OnnxEncoder:
    """Embeds texts on the calling thread. Any number of threads may share one encoder.

    Attributes:
        digest: a hash of the model's files.
    """

    def __init__(self, name: str) -> None:
        """Load a model, downloading it if `name` is no folder and is not in the local cache.

        Raises:
            EncoderError: the model cannot be found, downloaded or loaded.
        """
        self._name = name
        graph_path, tokenizer_path, pooling_path = _model_files(name)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # qindex's own thread pool has the cores
        options.log_severity_level = 4  # failures arrive as exceptions
        try:
            graph, vocabulary = graph_path.read_bytes(), tokenizer_path.read_text("utf-8")
            pooling = json.loads(pooling_path.read_bytes()) if pooling_path else {}
            self._use_first_token = bool(pooling.get("pooling_mode_cls_token"))
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
            tokenizer = tokenizers.Tokenizer.from_str(vocabulary)
            tokenizer.padding = tokenizer.truncation = None
            self._tokenizer = tokenizer.compile()
        except Exception as error:  # ONNX Runtime's errors have no common base class
            raise EncoderError(f"cannot load the encoder {name}: {_first_line(error)}") from None
        self.digest = xxh3_128_hexdigest(
            f"{xxh3_128_hexdigest(graph)} {self._use_first_token} {vocabulary}".encode()
        )
        # Dynamic quantisation picks one scale for a whole batch, so a text's embedding would
        # depend on the texts beside it. Such a model is given one sequence at a time.
        self._batch_tokens = 1 if b"DynamicQuantizeLinear" in graph else _BATCH_TOKENS

    def encode(self, texts: Sequence[str], /) -> F32:
        """A row for each text. A text too long for the model is the mean of its parts."""
        parts = [(row, ids) for row, text in enumerate(texts) for ids in self._sequences(text)]
        parts.sort(key=lambda part: len(part[1]))
        rows, pooled = list[int](), list[F32]()
        # Sequences of equal length are batched together, so no work is spent on padding.
        for length, group in groupby(parts, key=lambda part: len(part[1])):
            group_rows, sequences = zip(*group, strict=True)
            rows.extend(group_rows)
            size = max(self._batch_tokens // length, 1)
            pooled += [
                self._run(np.array(sequences[start : start + size], np.int64))
                for start in range(0, len(sequences), size)
            ]
        stacked = np.concatenate(pooled)
        sums = np.zeros((len(texts), stacked.shape[1]), np.float32)
        np.add.at(sums, rows, stacked)
        return np.asarray(sums / np.bincount(rows)[:, None], np.float32)

    def _sequences(self, text: str) -> Iterator[list[int]]:
        """The text's token ids, split into equal parts if there are too many for the model."""
        ids = self._tokenizer.encode(text, encode_special_tokens=True).ids
        if len(ids) <= _MAX_TOKENS or len(text) == 1:
            yield ids
            return
        size = math.ceil(len(text) / math.ceil(len(ids) / _MAX_TOKENS))
        for start in range(0, len(text), size):
            yield from self._sequences(text[start : start + size])

    def _run(self, ids: I64) -> F32:
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        try:
            inputs = {node.name: known[node.name] for node in self._session.get_inputs()}
            outputs = [node.name for node in self._session.get_outputs()]
            # Some exports include their own pooling, as a further output.
            output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
            states: F32 = self._session.run([output], inputs)[0]
        except Exception as error:
            cause = _first_line(error)
            raise EncoderError(f"{self._name} does not run as a text encoder: {cause}") from None
        if states.ndim != 3:
            return states
        return states[:, 0] if self._use_first_token else np.asarray(states.mean(axis=1))


def _model_files(name: str) -> tuple[Path, Path, Path | None]:
    """The paths of the graph, the tokenizer and, if there is one, the pooling configuration."""
    folder, graphs = Path(name), list(_GRAPHS)
    if not folder.is_dir():
        if folder.is_absolute() or name.startswith(".") or folder.exists():
            raise EncoderError(f"the encoder {name} is not a folder")
        folder, graphs = _download(name), graphs[:1]
    graph = next((folder / file for file in graphs if (folder / file).is_file()), None)
    if graph is None or not (folder / _TOKENIZER).is_file():
        missing = _TOKENIZER if graph else _GRAPHS[0]
        raise EncoderError(f"the encoder {name} has no {missing}; choose a model exported to ONNX")
    pooling = folder / _POOLING
    return graph, folder / _TOKENIZER, pooling if pooling.is_file() else None


def _download(name: str) -> Path:
    """A model's folder in the Hugging Face cache. Once it is there, the network is not used."""
    repository, _, given_revision = name.partition("@")
    revision = given_revision or None
    try:
        cached = partial(huggingface_hub.try_to_load_from_cache, repository, revision=revision)
        if isinstance(tokenizer := cached(_TOKENIZER), str) and isinstance(cached(_GRAPHS[0]), str):
            return Path(tokenizer).parent
        files = [_GRAPHS[0], _TOKENIZER, _POOLING]
        with step(f"Downloading {name}"), disable_progress_bars():
            folder = huggingface_hub.snapshot_download(
                repository, revision=revision, allow_patterns=files
            )
    except Exception as error:  # the HTTP client's errors come through as they are
        raise EncoderError(
            f"the encoder {name} is not a folder, and cannot be downloaded from Hugging Face; "
            f"check the name and the network ({_first_line(error)})"
        ) from None
    return Path(folder)


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]
