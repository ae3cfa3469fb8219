"""Which reader a file gets: by its extension, or by its opening where that leaves a doubt."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from qindex.readers.drafts import ContentError, Draft
from qindex.readers.records import opens_a_document, read_requests
from qindex.readers.sources import Source
from qindex.readers.tables.batches import Batch
from qindex.readers.tables.delimited import delimited_batches, is_header
from qindex.readers.tables.json_rows import json_batches, json_lines_batches
from qindex.readers.tables.label_sheets import expanding_labels
from qindex.readers.tables.rows import drafts_of, rows_are_sentences
from qindex.readers.tables.sheets import restoring_sheets
from qindex.readers.tables.workbooks import workbook_batches
from qindex.readers.transcripts.captions import read_srt, read_webvtt
from qindex.readers.transcripts.corpora import is_kaldi_text, read_ctm, read_kaldi, read_stm
from qindex.readers.transcripts.dialogue import read_text
from qindex.readers.transcripts.transcriber import read_transcriber


def _arrow_batches(source: Source) -> Iterator[Batch]:
    from qindex.readers.tables.arrow import frame_batches, parquet_batches

    return parquet_batches(source) if source.frame is None else frame_batches(source)


_TABLES: dict[str, Callable[[Source], Iterator[Batch]]] = {
    "CSV": delimited_batches,
    "JSON": json_batches,
    "JSON Lines": json_lines_batches,
    "Parquet": _arrow_batches,
    "data frame": _arrow_batches,
    "XLSX": workbook_batches,
}
_TRANSCRIPTS: dict[str, Callable[[Source], Iterator[Draft]]] = {
    "CTM": read_ctm,
    "Kaldi": read_kaldi,
    "SRT": read_srt,
    "STM": read_stm,
    "text": read_text,
    "Transcriber": read_transcriber,
    "WebVTT": read_webvtt,
}
EXTENSIONS = {
    ".csv": "CSV",
    ".ctm": "CTM",
    ".json": "JSON",
    ".jsonl": "JSON Lines",
    ".ndjson": "JSON Lines",
    ".parquet": "Parquet",
    ".pq": "Parquet",
    ".srt": "SRT",
    ".stm": "STM",
    ".trs": "Transcriber",
    ".tsv": "CSV",
    ".txt": "text",
    ".vtt": "WebVTT",
    ".xlsm": "XLSX",
    ".xlsx": "XLSX",
}
_READ_AS_BYTES = ("Parquet", "Transcriber", "XLSX")

_JSON = re.compile(r"""\{\s*(?:["'}]|\w+\s*:|$)|\[\s*(?:[{"]|\[\s*["{]|\]\s*$|$)""")
_JSON_LIST = re.compile(r"\[\s*\{")
_SRT = re.compile(r"\d+\s*\n\d+:\d\d:\d\d[,.]\d+ *-->")
_VOICED_CUE = re.compile(r"[\d:.]+ --> .*\s+<v ")
_OTHER_DOCUMENT = re.compile(r"<\?xml|<!DOCTYPE|<html|<Trans\b|\{\\rtf|%PDF", re.IGNORECASE)


def extension(name: str) -> str:
    """The extension that tells the format, which for "calls.CSV.gz" is ".csv"."""
    stem, dot, suffix = name.lower().removesuffix(".gz").rpartition(".")
    return dot + suffix if stem and suffix else ""


def read_drafts(source: Source) -> Iterator[Draft]:
    with _system_errors():
        is_by_line = source.context.requests or source.context.partial
        if is_by_line and source.is_pipe and not opens_a_document(source):
            yield from read_requests(source)
            return
        source.format = source.format or _format_of(source)
        if source.format in _TABLES:
            yield from drafts_of(_batches(source.format, source), source)
        else:
            yield from _TRANSCRIPTS[source.format](source)


def has_call_on_each_line(source: Source) -> bool:
    """Whether this is JSON Lines with a row for each call, to judge by its first rows."""
    with _system_errors():
        if _format_of(source) != "JSON Lines":
            return False
        first = next(json_lines_batches(source), None)
        if first is None or first.layout.row_is_turn:
            return False
        return not rows_are_sentences(first, source.context.columns)


def read_table(source: Source) -> Iterator[Batch]:
    with _system_errors():
        yield from _batches(_format_of(source), source)


def _batches(format_name: str, source: Source) -> Iterator[Batch]:
    batches = _TABLES.get(format_name, delimited_batches)(source)
    return restoring_sheets(expanding_labels(batches, source), source)


def _format_of(source: Source) -> str:
    if source.frame is not None:
        return "data frame"
    path = source.path
    suffix = extension(path.name) if path else ""
    named = EXTENSIONS.get(suffix)
    if path and is_kaldi_text(path):
        return "Kaldi"
    if named in _READ_AS_BYTES:
        return named
    if suffix and not named and not source.is_pipe:
        raise ContentError(f"{suffix} files are not read; save it as one of {' '.join(EXTENSIONS)}")
    opening = source.opening()
    if not opening and named in _TABLES:
        raise ContentError("is empty; export it again")
    if named == "JSON":
        return "JSON Lines" if _is_json_lines(opening) else "JSON"
    if named == "JSON Lines" and _JSON_LIST.match(opening):
        return "JSON"
    if named and named != "text":
        return named
    return _format_by_opening(opening, source)


def _format_by_opening(opening: str, source: Source) -> str:
    if not opening and source.is_pipe:
        return "JSON Lines"  # an empty pipe holds no calls, where an empty file is an empty call
    first_line = opening.partition("\n")[0].rstrip()
    if source.is_pipe and first_line.startswith("{") and not first_line.endswith(("{", "[", ",")):
        return "JSON Lines"  # the second line may be a long time coming
    if _JSON.match(opening):
        return "JSON Lines" if _is_json_lines(opening) else "JSON"
    if opening.startswith("WEBVTT") or _VOICED_CUE.match(opening):
        return "WebVTT"
    if _SRT.match(opening):
        return "SRT"
    if _OTHER_DOCUMENT.match(opening):
        raise ContentError("is a document with markup, not plain text; save it as text")
    return "CSV" if is_header(first_line, source.context.columns) else "text"


def _is_json_lines(opening: str) -> bool:
    """Whether one object ends on the first line and another starts the next."""
    return opening.startswith("{") and bool(re.match(r"[^\n]*\}[ \t]*\n\s*\{", opening))


@contextmanager
def _system_errors() -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ContentError(f"is a damaged gzip file ({error}); copy it again") from None
    except OSError as error:
        cause = error.strerror or " ".join(str(error).split())
        raise ContentError(f"cannot be read ({cause}); check the path and the file") from None
