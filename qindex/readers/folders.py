"""The paths that a user gives → the files to read, with the id and theme that each path implies."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from qindex.readers.drafts import ContentError
from qindex.readers.formats import EXTENSIONS, extension
from qindex.readers.sources import Context, Source
from qindex.readers.streams import Span
from qindex.readers.transcripts import kaldi

STANDARD_INPUT = "-"

# Hidden files, Office's lock files, an archiver's leftovers, and a folder's own documentation.
_NOT_A_CALL = re.compile(r"\.|~\$|__MACOSX$|(?:readme|licen[sc]e)\.txt$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class File:
    """A file to read, or standard input when `path` is None.

    Attributes:
        names: what a call that is the whole file may be called, shortest first.
        theme: the folder that it lies in, directly below the one that the user gave.
        span: the lines to read, if not all.
    """

    path: Path | None
    names: tuple[str, ...] = ()
    theme: str | None = None
    span: Span | None = None
    source: str = ""


def list_files(
    paths: Sequence[str | os.PathLike[str]], labels: Path | None, context: Context
) -> list[File]:
    """The files in order of the paths, and of their names within a folder."""
    files: list[File] = []
    for given in paths:
        path = Path(given)
        if str(given) == STANDARD_INPUT:
            files.append(File(None))
        elif not os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` raises when access is denied)
            files.append(_file(path, path.parent))
        elif found := [_file(each, path) for each in _walk(path, labels, context, set())]:
            files += found
        else:
            cause = f"holds no transcripts; they end in {' '.join(EXTENSIONS)}"
            Source(path, context).reject(ContentError(cause))
    return _without_shared_names(files)


def _without_shared_names(files: Sequence[File]) -> list[File]:
    """A name that two files share names neither. A file that is given twice keeps its own."""
    uses = Counter(name for file in files for name in set(file.names))
    return [
        replace(file, names=tuple(name for name in file.names if uses[name] == 1) or file.names)
        for file in files
    ]


def _walk(folder: Path, labels: Path | None, context: Context, seen: set[Path]) -> Iterator[Path]:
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
    is_kaldi = kaldi.is_kaldi_text(folder / "text")
    for name, is_folder in entries:
        path = folder / name
        if is_kaldi and name == "text":
            yield path
        elif (is_kaldi and name in kaldi.COMPANIONS) or _is_same(path, labels):
            continue
        elif is_kaldi or _NOT_A_CALL.match(name):  # Kaldi's subfolders hold the same lines again
            passed_over.append(str(path))
        elif is_folder:
            yield from _walk(path, labels, context, seen)
        elif extension(path) in EXTENSIONS:
            yield path
        else:
            passed_over.append(str(path))


def _is_same(path: Path, other: Path | None) -> bool:
    return other is not None and path.name == other.name and path.resolve() == other.resolve()


def _file(path: Path, root: Path) -> File:
    *folders, name = map(_as_text, path.relative_to(root).parts or [""])
    stem = re.sub(r"(?:\.[^.]+)??(?:\.gz)?$", "", name, count=1, flags=re.IGNORECASE) or name
    parents = folders or [_as_text(path.parent.name)]
    within = "".join(f"{parent}/" for parent in parents if parent)
    names = (stem, within + stem, name, within + name, _as_text(path.as_posix()))
    source = f"{_as_text(path.parent.resolve().as_posix())}/{stem}"
    return File(path, names, folders[0].strip() if folders else None, source=source)


def _as_text(name: str) -> str:
    """A file's name as every system spells it, whatever the locale."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))
