"""Files in, calls out. docs/formats.md lists what is read, and how."""

from qindex.readers.labels import read_labels
from qindex.readers.reading import Reading, call_from_record, read

__all__ = ["Reading", "call_from_record", "read", "read_labels"]
