"""Load an encoder by name, and make sure that it is the one an index was built with."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from qindex.calls import Call
from qindex.encoders import OBJECT_PREFIX, Encoder, encoder_object
from qindex.errors import EncoderError
from qindex.runtime.arrays import F16, F64
from qindex.semantic.embedding import embed_calls, encode_texts
from qindex.text.transcripts import Transcripts

# Part of the file format: an encoder that has no files is recognised by how it embeds this text.
_PROBE = "Hello, I lost my card on bus 38 and would like a refund. Bonjour, quel est le tarif ?"
_PROBE_TOLERANCE = 0.01  # the distance between two unit vectors

_loaded: dict["Embedder", Encoder] = {}
_loading, _calling_objects = threading.RLock(), threading.RLock()


class Embedder(msgspec.Struct, frozen=True):
    """An encoder's identity, as an index stores it. The encoder is loaded on first use.

    Attributes:
        name: a Hugging Face name, a folder's absolute path, or the name of a Python object.
        digest: a hash of the model's files, or None for a Python object.
        probe: its embedding of a fixed text.
    """

    name: str
    digest: str | None
    probe: tuple[float, ...]

    @classmethod
    def load(cls, name: str) -> "Embedder":
        """Load the encoder that the setting `encoder` names.

        Raises:
            EncoderError: the extra is not installed, or the model cannot be loaded.
        """
        encoder: Encoder
        if name.startswith(OBJECT_PREFIX):
            encoder, digest = _Serialised(_find_object(name)), None
        else:
            name = str(path.resolve()) if (path := Path(name).expanduser()).is_dir() else name
            encoder, digest = _load_onnx(name)
        probe = encode_texts(encoder, [_PROBE])[0].astype(np.float64).round(5)
        embedder = cls(name, digest, tuple(probe.tolist()))
        with _loading:
            _loaded[embedder] = encoder
        return embedder

    def is_same(self, other: "Embedder") -> bool:
        """Whether the two give the same embeddings, whatever their names."""
        if self.digest and other.digest:
            return self.digest == other.digest
        return len(self.probe) == len(other.probe) and bool(
            np.linalg.norm(np.subtract(self.probe, other.probe)) <= _PROBE_TOLERANCE
        )

    def use(self, name: str) -> Encoder:
        """Embed with the encoder of this name from now on, in this process.

        Raises:
            EncoderError: it cannot be loaded, or it is a different encoder.
        """
        with _loading:
            found = Embedder.load(name)
            if not self.is_same(found):
                raise EncoderError(
                    f"the encoder {name} is not the one that the index was built with "
                    f"({'it has changed' if found.name == self.name else self.name}); "
                    "restore that one, or refit the index with an encoder of another name"
                )
            _loaded[self] = _loaded[found]
            return _loaded[self]

    def embed(self, calls: Sequence[Call], transcripts: Transcripts) -> F16:
        """A unit vector for each call. It is zero if the call's transcript has no word."""
        pairs = zip(calls, np.diff(transcripts.offsets).tolist(), strict=True)
        texts = [[turn.text for turn in call.turns] if words else [] for call, words in pairs]
        return embed_calls(self._encoder(), texts, len(self.probe))

    def embed_words(self, transcripts: Transcripts) -> F16:
        """Like `embed`, for calls whose original text is not at hand."""
        calls = [Call("", None, transcripts.turns(row)) for row in range(len(transcripts))]
        return self.embed(calls, transcripts)

    def cosines(self, texts: Sequence[str], embedding: F16) -> F64:
        """The cosine of each text's embedding with the one given."""
        embedded = embed_calls(self._encoder(), [[text] for text in texts], len(self.probe))
        return embedded.astype(np.float64) @ embedding.astype(np.float64)

    def _encoder(self) -> Encoder:
        with _loading:
            return _loaded[self] if self in _loaded else self.use(self.name)


class _Serialised:
    """A user's encoder need not be thread-safe, so one thread calls it at a time."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder

    def encode(self, texts: list[str], /) -> Any:
        with _calling_objects:
            return self._encoder.encode(texts)


def _find_object(name: str) -> Encoder:
    if (encoder := encoder_object(name)) is None:
        raise EncoderError(
            f"the encoder {name} is an object of another Python process; "
            "pass it to qindex.load as its encoder argument"
        )
    return encoder


def _load_onnx(name: str) -> tuple[Encoder, str]:
    try:
        from qindex.semantic.onnx_encoder import OnnxEncoder
    except ImportError as error:
        raise EncoderError(
            f"a sentence encoder needs {error.name}; in the checkout, pip install '.[semantic]'"
        ) from None
    encoder = OnnxEncoder(name)
    return encoder, encoder.digest
