"""What a sentence encoder is, and how settings refer to one that is a Python object.

Settings are plain data, because they are stored in the index file. So an encoder object is kept
here for the life of the process, and the settings hold the name that it was given.
"""

import secrets
import threading
from os import PathLike, fspath
from typing import Any, Protocol

from qindex.errors import UsageError

OBJECT_PREFIX = "python:"

_objects: dict[str, "Encoder"] = {}
_lock = threading.Lock()


class Encoder(Protocol):
    """Any object with this method, such as a `sentence_transformers.SentenceTransformer`."""

    def encode(self, texts: list[str], /) -> Any:
        """A vector for each text, as an array of shape (texts, dimensions)."""


EncoderSource = str | PathLike[str] | Encoder


def encoder_name(source: EncoderSource) -> str:
    """The value of the setting `encoder` for a Hugging Face name, a folder or an object."""
    if isinstance(source, str | PathLike):
        return fspath(source)
    if isinstance(source, type) or not callable(getattr(source, "encode", None)):
        raise UsageError(
            "setting encoder: give a Hugging Face name, a folder, or an object with an encode "
            f"method, not {type(source).__name__}"
        )
    with _lock:
        name = next((name for name, known in _objects.items() if known is source), None)
        # The suffix is random, so that no other process gives this name to another object.
        name = name or f"{OBJECT_PREFIX}{type(source).__name__}#{secrets.token_hex(4)}"
        _objects[name] = source
        return name


def encoder_object(name: str) -> Encoder | None:
    """The object that `encoder_name` gave this name to, in this process."""
    return _objects.get(name)
