"""The sizes past which input is refused. An hour of speech is about 50,000 characters."""

from qindex.readers.drafts import ContentError

MAX_CALL_CHARACTERS = 10_000_000
MAX_CALL_TURNS = 1_000_000
MAX_LINE_CHARACTERS = 32_000_000
MAX_DOCUMENT_SIZE = 256_000_000  # of a file that has to be parsed whole
MAX_NESTING = 64

_MAX_COMPRESSION = 300  # transcripts compress about 3 to 20 times
_ALWAYS_UNPACKED = 32_000_000


def check_call_length(characters: int) -> None:
    if characters > MAX_CALL_CHARACTERS:
        raise ContentError(
            f"is a call longer than the limit of {MAX_CALL_CHARACTERS:,} characters; split it"
        )


def check_unpacked_size(size: int, allowed: float) -> None:
    if size > allowed:
        raise ContentError(
            f"unpacks to more than {allowed:,} bytes, the limit for this file; "
            "if it is not damaged, save it in parts or as uncompressed JSON Lines"
        )


def max_unpacked_size(packed_size: int) -> int:
    """The most bytes that a compressed file of this size may hold."""
    return max(_ALWAYS_UNPACKED, _MAX_COMPRESSION * packed_size)
