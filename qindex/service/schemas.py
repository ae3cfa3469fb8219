"""The bodies of the API's requests and responses. They validate input and define the OpenAPI."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct

from qindex.calls import Turn
from qindex.results import Match, Result

MAX_NEIGHBORS = 1_000

Share = Annotated[float, Meta(ge=0, le=1)]
# Left encoded, because the readers decode a run of like objects much faster than they take dicts.
Record = Annotated[
    Raw,
    Meta(
        description="A call, as on a line of a JSON Lines file. Other keys are its metadata. "
        "A query also takes a string.",
        extra_json_schema={
            "type": ["object", "string"],
            "properties": {
                "id": {"type": ["string", "integer"]},
                "label": {"type": ["string", "array", "null"], "items": {"type": "string"}},
                "text": {"type": "string"},
                "turns": {"type": "array", "items": {"$ref": "#/components/schemas/Turn"}},
                "group": {"type": ["string", "null"]},
            },
        },
    ),
]
Where = Annotated[
    str | list[str] | dict[str, Any] | None,
    Meta(
        description='Conditions on the stored calls: "line=4", a list of such, or {"line": 4}.',
    ),
]
NewThemes = Annotated[
    bool,
    Meta(description="Accept a new theme even if it resembles a known one or looks like a note."),
]


class Body(Struct, kw_only=True, forbid_unknown_fields=True):
    """A request. An unknown field is refused, because it is probably a misspelt option."""


class QueryRequest(Body):
    """New `calls` and stored `ids` to classify. The options are those of `Index.query`."""

    calls: list[Record] | None = None
    ids: list[str] = []
    top: Annotated[int, Meta(ge=0, le=MAX_NEIGHBORS)] = 5
    k: Annotated[int, Meta(ge=1, le=MAX_NEIGHBORS)] | None = None
    search: Literal["auto", "exact", "approx"] = "auto"
    vote: Literal["count", "similarity", "ridge"] | None = None
    recall: Annotated[float, Meta(gt=0, le=1)] | None = None
    where: Where = None
    max_distance: Annotated[float, Meta(ge=0)] | None = None
    target_accuracy: Share | None = None
    review_rate: Share | None = None
    explain: bool = False
    spans: bool = False
    partial: bool = False


class QueryResponse(Struct):
    """A result for each of `calls`, then for each of `ids`, in order."""

    results: list[Result]


class SearchRequest(Body):
    """A few words or a question, to find in the stored calls."""

    text: Annotated[str, Meta(pattern=r"\S")]
    top: Annotated[int, Meta(ge=1, le=MAX_NEIGHBORS)] = 10
    where: Where = None


class SearchResponse(Struct):
    """The calls found, best first."""

    matches: list[Match]


class AddRequest(Body):
    """Calls to store. A stored id is refused unless `replace` is true."""

    calls: list[Record]
    replace: bool = False
    new_themes: NewThemes = False


class RelabelRequest(Body):
    """New `labels` by id, where null removes a label, and `themes` to rename or merge."""

    labels: dict[str, str | list[str] | None] = {}
    themes: dict[str, str] = {}
    new_themes: NewThemes = False


class RemoveRequest(Body):
    """The calls to erase: those with these `ids`, and those that meet `where`."""

    ids: list[str] = []
    where: Where = None


class StoredCall(Struct):
    """A call as the index holds it, with its text masked unless the index was built otherwise."""

    id: str
    label: str | None
    other_labels: list[str]
    group: str | None
    metadata: dict[str, Any]
    turns: list[Turn]


class Health(Struct):
    """The server is up, and its index can be read."""

    status: Literal["ok"]


class Error(Struct):
    """Why a request was refused. For bad input, it names the field."""

    detail: str
