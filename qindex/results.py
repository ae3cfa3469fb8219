"""What an index answers. Results hold the user's ids, never row numbers."""

from typing import Any, Literal

from msgspec import Struct

Status = Literal["accepted", "review", "no-match"]
ReviewReason = Literal["ambiguous", "unfamiliar", "too-short", "too-few-labels", "new-theme"]


class Neighbor(Struct, frozen=True, gc=False):
    """A stored call near the query. `distance` runs from 0 to π."""

    id: str
    label: str | None
    distance: float


class Reason(Struct, frozen=True):
    """A word's signed share of an explanation's score.

    Attributes:
        places: where the call said it, from 0 at its start to 1 at its end.
        neighbor: the nearest voter that said it too, of the theme that the word favours.
    """

    word: str
    share: float
    places: list[float]
    neighbor: str | None
    neighbor_places: list[float]


class Explanation(Struct, frozen=True, omit_defaults=True):
    """Why a theme won. The `words`' shares, `other_words` and `baseline` add up to `score`.

    Attributes:
        score: the theme's share of the vote, less that of the `rival` that came second.
        words: the weightiest, from the most in favour to the most against.
        baseline: what is owed to no word, such as a linear model's intercepts.
        snippets: for each listed neighbour's id, its passage that is most like the call.
        meaning: the part of `baseline` that is owed to sentence embeddings.
    """

    rival: str | None
    score: float
    words: list[Reason]
    other_words: float
    baseline: float
    snippets: dict[str, str]
    meaning: float = 0.0


class Span(Struct, frozen=True):
    """A run of turns about one theme.

    Attributes:
        first_turn, last_turn: both are in the span, and turns count from 0. A very long turn is
            cut into windows of words, so neighbouring spans can share a turn.
        start, end: seconds from the start of the call, or None if the turns have no times.
        first_word, last_word: both are in the span, and words count from 0 across the call.
        quote: the passage of the span that best shows its theme, if an explanation was asked for.
    """

    first_turn: int
    last_turn: int
    start: float | None
    end: float | None
    first_word: int
    last_word: int
    quote: str | None = None


class ThemeSpans(Struct, frozen=True):
    """A theme that a call discusses, and where, in spoken order."""

    label: str
    spans: list[Span]

    @property
    def words(self) -> int:
        """How many of the call's words are in these spans."""
        return sum(span.last_word - span.first_word + 1 for span in self.spans)


class NewGroup(Struct, frozen=True, omit_defaults=True):
    """The calls of a batch that share a theme which the index lacks.

    Attributes:
        name: a suggestion, which differs between the groups of one batch.
        words: those that best tell the group from other calls.
        example: a masked passage of this call, if it is one of the group's most typical.
    """

    name: str
    words: list[str]
    example: str | None = None


class Result(Struct, frozen=True, omit_defaults=True):
    """One call's theme. Encoded as JSON, it is a line of `qindex query --format jsonl`.

    Attributes:
        label: the theme, or None if no labelled call shares a word with this one.
        confidence: the probability that it is right, or None if too few labels could tell.
        votes: each theme's share, largest first.
        second: another theme that some part of the call is about, if there is one.
        unusual_words: of a call that is not accepted, those that stored calls seldom or never say.
        reason: why the status is "review". The call is between two themes ("ambiguous"), unlike
            any stored call ("unfamiliar") or "too-short", or the index has "too-few-labels".
            It is "new-theme" if the call is in a `new_group`, which `flag_new_themes` finds.
        explanation: there if it was asked for, and the call has a neighbour.
        themes: every theme that the call discusses, if spans were asked for. `label` comes first
            if it is one of them, and the rest go from the longest.
        turns: for a call in progress, how many turns the answer is based on.
        group: the call's own `Call.group`.
    """

    id: str
    label: str | None
    confidence: float | None
    status: Status
    votes: dict[str, float]
    neighbors: list[Neighbor]
    metadata: dict[str, Any]
    second: str | None
    unusual_words: list[str] = []
    explanation: Explanation | None = None
    reason: ReviewReason | None = None
    themes: list[ThemeSpans] | None = None
    turns: int | None = None
    new_group: NewGroup | None = None
    group: str | None = None


class Found(Struct, frozen=True):
    """A row for each query, nearest first and tied calls by id, and the search that was taken.

    Calls that share no vocabulary word are never neighbours, so a row can be short.
    """

    ids: list[list[str]]
    distances: list[list[float]]
    search: Literal["exact", "approx"]


class Passage(Struct, frozen=True):
    """A turn of a stored call, or a part of a long one.

    Attributes:
        turn: counts from 0.
        start: the turn's start in seconds, or None if it is not known.
    """

    text: str
    turn: int
    speaker: str
    start: float | None


class Match(Struct, frozen=True):
    """A stored call that a text search found, and its passage that best matches the text."""

    id: str
    label: str | None
    distance: float
    passage: Passage
    metadata: dict[str, Any]


class Change(Struct, frozen=True, kw_only=True):
    """How many calls a change touched, and why a refit is due, if one is."""

    added: int = 0
    replaced: int = 0
    removed: int = 0
    relabelled: int = 0
    refit_due: str | None = None


class Suspect(Struct, frozen=True):
    """A stored call whose neighbours vote for another theme than its label.

    Attributes:
        odds: the suggested theme's share of the vote over the label's, smoothed.
        neighbors: the nearest calls of the suggested theme.
    """

    id: str
    label: str
    label_share: float
    suggested: str
    suggested_share: float
    odds: float
    neighbors: list[str]


class Duplicates(Struct, frozen=True):
    """Stored calls with nearly the same words. Each has at least `overlap` with another."""

    ids: list[str]
    labels: list[str | None]
    labels_clash: bool
    overlap: float


class Merge(Struct, frozen=True):
    """A theme whose calls cannot be told from those of a larger one.

    Attributes:
        mixing: how often their calls are each other's neighbours, where 1 is as often as if they
            were one theme.
    """

    theme: str
    into: str
    mixing: float


class Part(Struct, frozen=True):
    """A group within a theme: its share of the theme's calls, its words, and typical calls' ids."""

    share: float
    words: list[str]
    example_ids: list[str]


class Split(Struct, frozen=True):
    """A theme whose calls fall into groups that have little in common."""

    theme: str
    parts: list[Part]


class Audit(Struct, frozen=True):
    """What is amiss among the stored calls and their themes, the worst first."""

    calls: int
    labelled: int
    suspects: list[Suspect]
    duplicates: list[Duplicates]
    merges: list[Merge] = []
    splits: list[Split] = []
