"""A call, as the readers give it and the index takes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

TYPED = "a typed text"  # the place of a call that was given as a string


class Turn(msgspec.Struct, frozen=True, gc=False, forbid_unknown_fields=True, omit_defaults=True):
    """What one speaker said before the next began.

    Attributes:
        speaker: empty when unknown.
        start, end: seconds from the start of the call, or None when unknown.
    """

    speaker: str
    text: str
    start: float | None = None
    end: float | None = None


@dataclass(frozen=True, slots=True)
class Call:
    """One conversation, with its turns in spoken order.

    Attributes:
        label: its theme. A call without one can be found, but does not vote.
        metadata: any other facts about it, as JSON values.
        group: calls of one group are never split between training and testing.
        place: where it was read, for error messages.
        other_labels: the further themes of a call that has several.
        source: for a call whose id comes from its file's name, that file's absolute path without
            its suffixes. It identifies the call when another file has the same name.
    """

    id: str
    label: str | None
    turns: Sequence[Turn]
    metadata: Mapping[str, Any] = field(default_factory=dict)
    group: str | None = None
    place: str = field(default="", compare=False, repr=False)
    other_labels: tuple[str, ...] = ()
    source: str = field(default="", compare=False, repr=False)

    @property
    def labels(self) -> tuple[str, ...]:
        """All its themes, with `label` first."""
        return () if self.label is None else (self.label, *self.other_labels)

    @property
    def text(self) -> str:
        """The whole call, a line for each turn."""
        return "\n".join([turn.text for turn in self.turns])
