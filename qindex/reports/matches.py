"""The matches of a text search as CSV or JSON Lines."""

from collections.abc import Iterator, Sequence
from os import PathLike

from qindex.outputs import open_output
from qindex.reports.results_files import Format, as_json, csv_record
from qindex.results import Match

COLUMNS = ("id", "label", "distance", "passage", "turn", "speaker", "start")


def write_matches(matches: Sequence[Match], path: str | PathLike[str], form: Format) -> None:
    """Write the matches to a file, which appears once it is complete."""
    with open_output(path) as file:
        file.writelines(f"{record}\n" for record in match_records(matches, form))


def match_records(matches: Sequence[Match], form: Format) -> Iterator[str]:
    """A file's records, without line ends. In a CSV, each metadata key has its own column."""
    if form == "jsonl":
        yield from map(as_json, matches)
        return
    keys = list(dict.fromkeys(key for match in matches for key in match.metadata))
    yield csv_record([*COLUMNS, *(f"metadata.{key}" if key in COLUMNS else key for key in keys)])
    for match in matches:
        passage = match.passage
        own = [match.id, match.label, round(match.distance, 4)]
        where = [passage.text, passage.turn, passage.speaker, passage.start]
        yield csv_record([*own, *where, *map(match.metadata.get, keys)])
