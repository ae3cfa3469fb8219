"""Files and data frames in, calls out. docs/formats.md lists what is read, and how."""

from qindex.readers.labels import read_label_lists, read_labels
from qindex.readers.reading import Reading, calls_from_json, read
from qindex.readers.records import RequestError

__all__ = ["Reading", "RequestError", "calls_from_json", "read", "read_label_lists", "read_labels"]
