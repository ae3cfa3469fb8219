"""The paths that a user gives → the files to read, with the id and theme that each path implies."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from qindex.readers.drafts import ContentError
from qindex.readers.formats import EXTENSIONS, extension
from qindex.readers.frames import Frame
from qindex.readers.sources import Context, Source
from qindex.readers.streams import Span
from qindex.readers.transcripts.corpora import KALDI_COMPANIONS, is_kaldi_text

Input = str | os.PathLike[str] | Frame

STANDARD_INPUT = "-"
AUDIO = (".wav", ".mp3", ".mp4", ".m4a", ".flac", ".ogg", ".opus", ".webm", ".wma", ".sph")

# Hidden files, Office's lock files, an archiver's and Spark's leftovers, and documentation.
_NOT_A_CALL = re.compile(
    r"\.|~\$|(?:__MACOSX|_temporary|_spark_metadata|(?:readme|licen[sc]e)\.txt)$", re.IGNORECASE
)
_SUFFIXES = re.compile(r"(?:\.[^.]+)??(?:\.gz)?$", re.IGNORECASE)
# Whisper writes each recording in all of these. The earlier ones keep more of its times.
_WHISPER_FORMATS = (".json", ".vtt", ".srt", ".tsv", ".txt")
_CALENDAR = (
    "jan(?:uary|vier)?|feb(?:ruary)?|f[eé]vrier|mar(?:ch|s)?|apr(?:il)?|avril|ma[yi]|june?|juin|"
    "july?|juillet|aug(?:ust)?|ao[uû]t|sept?(?:ember|embre)?|oct(?:ober|obre)?|"
    "nov(?:ember|embre)?|d[eé]c(?:ember|embre)?|mon|tue|wed|thu|fri|"
    "(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:lun|mar|mercre|jeu|vendre|same)di|dimanche"
)
_COUNTED = (
    "batch|part|chunk|shard|run|export|upload|dump|lot|set|calls|day|week|wk|month|year|"
    "jour|semaine|mois|[dhqstvw]"
)
_BATCH_NAME = re.compile(
    rf"(?:[\W_]*+(?:\d++(?:st|nd|rd|th|z)?|(?:{_CALENDAR})(?![^\W\d_])|(?:{_COUNTED})(?=[\W_]*\d)))++"
    r"[\W_]*|batch(?:[\W_].*)?|.*(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d.*",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class File:
    """A file or a data frame to read, or standard input when there is neither.

    Attributes:
        id, source: for a call that is the whole file, its `Call.id` and `Call.source`.
        depth: how many folders lie between the one that the user gave and the file.
        theme: the first of those folders whose name is no date, number or batch.
        partitions: the values in folder names like `label=lost`, which Spark and pandas write.
        siblings: files with the same stem, which may hold the same call in other formats.
        label_row: the key of its row in the table of labels.
        span: the lines to read, if not all.
    """

    path: Path | None
    id: str = ""
    source: str = ""
    depth: int = 0
    theme: str | None = None
    partitions: Mapping[str, str | None] = field(default_factory=dict)
    siblings: tuple["File", ...] = ()
    label_row: str | None = None
    span: Span | None = None
    frame: Frame | None = None


@lru_cache(maxsize=4096)
def is_batch_name(name: str) -> bool:
    """Whether a folder is named like a date, a number or a batch."""
    return _BATCH_NAME.fullmatch(name) is not None


def list_files(inputs: Sequence[Input], labels: Input | None, context: Context) -> list[File]:
    """The files in order of the inputs, and of their names within a folder. Each is listed once."""
    table = Path(labels).resolve() if isinstance(labels, str | os.PathLike) else None
    files: list[File] = []
    for given in inputs:
        if not isinstance(given, str | os.PathLike):
            files.append(File(None, frame=given))
        elif str(given) == STANDARD_INPUT:
            files.append(File(None))
        elif not os.path.isdir(path := Path(given)):  # noqa: PTH112 (never raises)
            files.append(_in_folder(_folder(path.parent, ()), path))
        elif found := list(_walk(path, (), table, context, set())):
            files += found
        else:
            cause = f"holds no transcripts; they end in {' '.join(EXTENSIONS)}"
            Source(path, context).reject(ContentError(cause))
    return _with_ids(_grouped_by_stem(files))


def _walk(
    folder: Path, below: tuple[str, ...], table: Path | None, context: Context, seen: set[Path]
) -> Iterator[File]:
    passed_over = context.findings.passed_over
    if (real := folder.resolve()) in seen:  # a link back to a folder that is already being read
        passed_over.append(str(folder))
        return
    seen.add(real)
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, entry.is_dir()) for entry in listing)
    except OSError as error:
        cause = f"cannot be listed ({error.strerror}); check its permissions"
        Source(folder, context).reject(ContentError(cause))
        return
    if ("_delta_log", True) in entries:
        cause = "is a Delta table, whose files also hold deleted rows; export it as Parquet"
        Source(folder, context).reject(ContentError(cause))
        return
    is_kaldi, template = is_kaldi_text(folder / "text"), _folder(folder, below)
    table_name = table.name if table and table.parent == real else None
    for name, is_folder in entries:
        path = folder / name
        if name == table_name or (is_kaldi and name in KALDI_COMPANIONS):
            continue
        # Kaldi's subfolders hold the same lines again.
        if (is_kaldi and name != "text") or _NOT_A_CALL.match(name):
            passed_over.append(str(path))
        elif is_folder:
            yield from _walk(path, (*below, _as_text(name)), table, context, seen)
        elif is_kaldi or extension(name) in EXTENSIONS:
            yield _in_folder(template, path)
        else:
            passed_over.append(str(path))


def _folder(path: Path, below: tuple[str, ...]) -> File:
    """What the files of a folder have in common."""
    source = _as_text(path.resolve().as_posix()).rstrip("/")
    # A file or a partition that is given by itself still has the values of the partitions above.
    names = source.split("/")
    given = max(len(names) - len(below), 0)
    while given and "=" in names[given - 1]:
        given -= 1
    pairs = (map(unquote, name.split("=", 1)) for name in names[given:] if "=" in name)
    partitions = {
        key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs
    }
    themes = (name.strip() for name in below if "=" not in name and not is_batch_name(name))
    return File(path, "", source, len(below), next(themes, None), partitions)


def _in_folder(folder: File, path: Path) -> File:
    name = _as_text(path.name)
    stem = _SUFFIXES.sub("", name, count=1) or name
    source = f"{folder.source}/{stem}"
    return File(path, stem, source, folder.depth, folder.theme, folder.partitions)


def _grouped_by_stem(files: Sequence[File]) -> list[File]:
    """Drop repeats of a file, and gather Whisper's formats of a recording under the best one."""
    stems: dict[object, dict[str, File]] = {}
    for at, file in enumerate(files):
        name = _as_text(file.path.name) if file.path else ""
        is_named_after_audio = file.source.lower().endswith(AUDIO)  # as in a.wav.json
        stem = file.source.rpartition(".")[0] if is_named_after_audio else file.source
        stems.setdefault(stem or at, {}).setdefault(name, file)
    grouped: list[File] = []
    for named in stems.values():
        if len(named) == 1:
            grouped += named.values()
            continue
        first, *others = sorted(named, key=_rank)
        # Should the others prove to be different calls, their suffixes tell them apart.
        folder = named[first].source.rpartition("/")[0]
        own, taken = {}, {named[first].source}
        for name in others:
            file = named[name]
            is_taken = file.source in taken
            own[name] = replace(file, id=name, source=f"{folder}/{name}") if is_taken else file
            taken.add(file.source)
        siblings = tuple(own.pop(name) for name in others if extension(name) in _WHISPER_FORMATS)
        grouped += [replace(named[first], siblings=siblings), *own.values()]
    return grouped


def _rank(name: str) -> int:
    return (*_WHISPER_FORMATS, extension(name)).index(extension(name))


def _with_ids(files: list[File]) -> list[File]:
    """Lengthen the ids that two files share: by the folders below the given one, then by more."""
    while True:
        uses = Counter(file.id for file in files if file.id)
        longer = [_lengthened(file) if uses[file.id] > 1 else file for file in files]
        if all(new.id == old.id for new, old in zip(longer, files, strict=True)):
            return files
        files = longer


def _lengthened(file: File) -> File:
    count = max(file.id.count("/") + 2, file.depth + 1)
    return replace(
        file,
        id="/".join(file.source.split("/")[-count:]),
        siblings=tuple(map(_lengthened, file.siblings)),
    )


def _as_text(name: str) -> str:
    """A file's name as every system spells it, whatever the locale."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))
