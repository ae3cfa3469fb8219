"""A JSON object → a flat record, whose keys can be read as the columns of a table."""

from typing import Any

from qindex.readers.columns import Columns
from qindex.readers.drafts import ContentError
from qindex.readers.findings import some_of
from qindex.readers.sources import Source
from qindex.readers.transcripts import services


def record_of(value: Any, source: Source, *, is_whole_file: bool) -> dict[str, Any]:
    """The object itself when it is a record already, and otherwise a new one."""
    if not isinstance(value, dict):
        raise ContentError('is not a JSON object; write each call as {"id": …, "text": …}')
    columns = source.context.columns
    record = _with_nested_columns(value, columns)
    if "text" not in columns.needs:
        return record
    keys = list(record)
    roles = columns.roles(keys)
    is_chosen = "text" in roles and keys[roles["text"]] == columns.chosen.get("text")
    if not is_chosen and record.keys() >= {"convo_id", "scenario", "original"}:
        return _abcd_record(record)
    service = None if is_chosen else services.recognise(record)
    # Users' own calls have "segments" too. Those with an id or a label keep their other fields.
    if service and not (service is services.WHISPER and roles.keys() & {"id", "label"}):
        source.format = service.name
        kept = ["label", "group"]
        if not is_whole_file or "id" in columns.chosen:  # a file's name says more than a job's id
            kept.append("id")
        named = {keys[at]: record[keys[at]] for role, at in roles.items() if role in kept}
        return named | {"turns": service.turns(record)}
    if columns.missing(roles) and "label" not in roles:
        raise ContentError(
            f"is JSON of an unknown shape, with {some_of(keys, 12) or 'no keys'}; "
            "name the key that holds the text or the turns with --column text=NAME"
        )
    return record


def _with_nested_columns(record: dict[str, Any], columns: Columns) -> dict[str, Any]:
    """Lift out the values that the user has named by a path, such as `details.reason`."""
    for path in columns.chosen.values():
        if "." in path and path not in record:
            value: Any = record
            for key in path.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            record = dict(record) if value is None else record | {path: value}
    return record


def _abcd_record(record: dict[str, Any]) -> dict[str, Any]:
    """A chat of the Action-Based Conversations Dataset, whose "action" lines nobody said."""
    match record:
        case {"original": list(lines), "scenario": {"flow": flow}}:
            said = [
                line for line in lines if not (isinstance(line, list) and line[:1] == ["action"])
            ]
            rest = {
                key: value for key, value in record.items() if key not in ("original", "delexed")
            }
            return {"label": flow, **rest, "turns": said}
    return record
