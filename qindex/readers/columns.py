"""Which column plays which role. A JSON object's keys count as columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from qindex.errors import InputError, UsageError
from qindex.labels import column_key
from qindex.readers.drafts import ContentError, column_option, quoted_columns, some_of


def _names(listed: str) -> tuple[str, ...]:
    return tuple(map(column_key, listed.split()))


def _with_units(listed: str) -> tuple[str, ...]:
    units = ("", "ms", "millis", "milliseconds", "s", "sec", "secs", "seconds")
    return tuple(name + unit for name in _names(listed) for unit in units)


# Where a table has several names of one role, the earliest here wins.
_USUAL_NAMES = {
    "id": _names(
        "id call_id conversation_id convo_id conv_id dialogue_id dialog_id contact_id "
        "interaction_id transcript_id recording_id session_id chat_id id_appel "
        "file_name file file_id audio_file audio_filepath recording fichier"
    ),
    "label": _names(
        "label theme topic category intent class call_reason reason motif categorie labels themes"
    ),
    "turns": _names("turns utterances segments messages"),
    "text": _names(
        "transcript transcription text call_transcript transcript_text utterance content "
        "dialogue dialog conversation message sentence body texte"
    ),
    "speaker": _names(
        "speaker speaker_name speaker_label speaker_role speaker_id participant_role participant "
        "role locuteur"
    ),
    "order": _names(
        "turn turn_index turn_number turn_no turn_id turn_idx utterance_index utterance_id "
        "sentence_index segment_index start begin offset start_ms start_seconds begin_offset_millis"
    ),
    "group": _names("group group_id"),
}
_TIME_NAMES = {
    "start": _with_units(
        "start begin start_time begin_time start_offset begin_offset offset timestamp time"
    ),
    "end": _with_units("end stop end_time stop_time end_offset"),
    "duration": _with_units("duration"),
}
# In rows that are known to be turns, a bare "id" may be the turn's own. Whole calls have a time
# and a channel too, but among turns these give the order and the speaker.
_NAMES_IN_TURNS = _USUAL_NAMES | {
    "id": (*_USUAL_NAMES["id"][1:], "id"),
    "speaker": _USUAL_NAMES["speaker"]
    + _names("author sender from party who channel media_channel"),
    "order": _USUAL_NAMES["order"]
    + _TIME_NAMES["start"]
    + _names("sequence seq order position index"),
}
ROLES = ("id", "label", "text", "speaker", "order", "group")
_ROLE_SYNONYMS = {"theme": "label", "time": "order", "turn": "order", "turns": "text"}


class Rows(Enum):
    """What a table's rows are, when something other than its column names decides."""

    CALLS = auto()
    TURNS_OF_ONE_CALL = auto()


@dataclass(frozen=True, slots=True, eq=False)
class Layout:
    """The columns of a table. All but `names` and `row_is_turn` hold positions in `names`.

    Attributes:
        others: the columns that play no role, and become metadata.
        times: the columns named like a start, an end or a duration. They may also play a role.
        spare_texts: further columns named like a text, for rows whose text is blank.
    """

    names: tuple[str, ...]
    roles: Mapping[str, int]
    others: tuple[int, ...]
    times: Mapping[str, int]
    spare_texts: tuple[int, ...]
    row_is_turn: bool

    @property
    def repetitive(self) -> list[int]:
        """The columns that are likely to hold the same few values on row after row."""
        if not self.row_is_turn:
            return []
        unique = {self.roles["text"], *self.times.values()}
        return [at for at in range(len(self.names)) if at not in unique]

    def __str__(self) -> str:
        parts = [f"{role} = {self.names[at]}" for role, at in self.roles.items()]
        if others := [self.names[at] for at in self.others if self.names[at]]:
            parts.append(f"metadata = {some_of(others, shown=12)}")
        return f"a row for each {'turn' if self.row_is_turn else 'call'}: {'; '.join(parts)}"


class Columns:
    """The user's names for roles, and the usual names for the rest.

    Attributes:
        chosen: the user's column for each role. An empty name switches the role off.
        metadata: the metadata columns to keep, or None for all.
        needs: the roles that a table must have.
    """

    def __init__(
        self,
        chosen: Mapping[str, str] | None = None,
        metadata: Iterable[str] | None = None,
        needs: Sequence[str] = ("text",),
    ) -> None:
        self.chosen = {_role_named(role): name for role, name in (chosen or {}).items()}
        self.metadata = None if metadata is None else list(metadata)
        self.needs = needs
        self._kept = set(map(column_key, self.metadata or ()))
        self._found_roles: set[str] = set()
        self._found_names: set[str] = set()
        self._may_differ = {"id", *needs}
        self.layout = lru_cache(maxsize=1024)(self._layout)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle all but the cache."""
        state = {name: value for name, value in vars(self).items() if name != "layout"}
        return Columns, (), state

    def roles(self, names: Sequence[str], *, in_turns: bool = False) -> dict[str, int]:
        """The position of each role that one of `names` plays."""
        positions = _positions(names)
        roles = {
            role: names.index(name) if name in names else positions[column_key(name)]
            for role, name in self.chosen.items()
            if name and column_key(name) in positions
        }
        for role, usual in (_NAMES_IN_TURNS if in_turns else _USUAL_NAMES).items():
            if role in roles or not self._takes_usual_names(role, roles):
                continue
            for name in usual:
                if name in positions and positions[name] not in roles.values():
                    roles[role] = positions[name]
                    break
        return roles

    def _takes_usual_names(self, role: str, chosen_roles: Mapping[str, int]) -> bool:
        if role == "turns":
            return "text" not in chosen_roles
        if role not in self.chosen:
            return True
        # One option serves every file, and files may have different names for a needed column.
        return bool(self.chosen[role]) and role in self._may_differ

    @property
    def takes_plain_turns(self) -> bool:
        """Whether {"speaker", "text"} is a turn as it stands, so that it can be built directly."""
        return not self.chosen.keys() & {"speaker", "order"}

    def for_labels(self) -> "Columns":
        """The same choices, for a table of labels."""
        needs = ("id", "label")
        chosen = {role: name for role in needs if (name := self.chosen.get(role))}
        if "group" in self.chosen:
            chosen["group"] = self.chosen["group"]
        return Columns(chosen, needs=needs)

    def merge_found(self, other: "Columns") -> None:
        """Count the names that another table had as found. They were meant for that one."""
        self._found_roles |= other._found_roles
        self._found_names |= other._found_names
        self._may_differ |= other._found_roles

    def missing(self, roles: Mapping[str, int]) -> list[str]:
        present = {"text" if role == "turns" else role for role in roles}
        return [role for role in self.needs if role not in present]

    def kept(self, metadata: dict[str, Any]) -> dict[str, Any]:
        """The metadata that the user wants to keep."""
        if self.metadata is None:
            return metadata
        self._found_names.update(map(column_key, metadata))
        return {name: value for name, value in metadata.items() if column_key(name) in self._kept}

    def _layout(self, names: tuple[str, ...], rows: Rows | None = None) -> Layout:
        roles = self.roles(names)
        _refuse_predictions(names, roles)
        if missing := self.missing(roles):
            raise ContentError(
                f"has no {missing[0]} column among {quoted_columns(names)}; "
                f"name it with {column_option(missing[0])}"
            )
        if rows is None:
            row_is_turn = "text" in self.needs and _row_is_turn(roles)
        else:
            row_is_turn = rows is Rows.TURNS_OF_ONE_CALL and "text" in roles
        if row_is_turn:
            roles = self.roles(names, in_turns=True)
            roles.pop("turns", None)
        self.accept(names, roles)
        if not row_is_turn:
            roles.pop("order", None)
        if rows is Rows.TURNS_OF_ONE_CALL:
            roles.pop("id", None)
        others = tuple(at for at in range(len(names)) if at not in roles.values())
        positions = _positions(names)
        times = {
            kind: at
            for kind, usual in _TIME_NAMES.items()
            for at in [positions[name] for name in usual if name in positions][:1]
        }
        texts = () if "text" in self.chosen else _USUAL_NAMES["text"]
        spare_texts = tuple(at for at in others if column_key(names[at]) in texts)
        return Layout(names, roles, others, times, spare_texts, row_is_turn)

    def accept(self, names: Sequence[str], roles: Mapping[str, int]) -> None:
        """Record which of the user's names a table has."""
        self._found_names.update(map(column_key, names))
        for role, at in roles.items():
            if names.count(names[at]) > 1:
                raise ContentError(f"has two {role} columns named {names[at]!r}; rename one")
            if column_key(self.chosen.get(role, "")) == column_key(names[at]):
                self._found_roles.add(role)

    def check_all_found(self) -> None:
        """Refuse a name that no file had: it is a typing mistake more often than not."""
        options = [
            column_option(role, name)
            for role, name in self.chosen.items()
            if name and role not in self._found_roles
        ]
        options += [
            f"metadata {name!r}"
            for name in self.metadata or ()
            if column_key(name) not in self._found_names
        ]
        if options:
            raise InputError(f"{options[0]}: no table has that column; check its name")


def _positions(names: Sequence[str]) -> dict[str, int]:
    return {column_key(name): at for at, name in reversed(list(enumerate(names)))}


def _role_named(name: str) -> str:
    role = _ROLE_SYNONYMS.get(column_key(name), column_key(name))
    if role not in ROLES:
        raise UsageError(f"unknown column role {name!r}; the roles are {', '.join(ROLES)}")
    return role


def _row_is_turn(roles: Mapping[str, int]) -> bool:
    if "text" not in roles or "turns" in roles or not roles.keys() & {"speaker", "order"}:
        return False
    # With no id to gather them by, rows are the turns of one call, unless each has a label.
    return "id" in roles or "label" not in roles


def _refuse_predictions(names: Sequence[str], roles: Mapping[str, int]) -> None:
    present = set(map(column_key, names))
    # A review sheet keeps the prediction apart, under "predicted".
    is_results = present >= {"label", "confidence", "status"} and "predicted" not in present
    if is_results and "label" in roles and column_key(names[roles["label"]]) == "label":
        raise PredictionsError(
            "holds qindex results (label, confidence, status), and a prediction is not a label; "
            f"put checked labels in a column of their own and name it with {column_option('label')}"
        )


class PredictionsError(ContentError):
    """The whole file is refused, however many rows it has."""
