"""A shard, or calls on their way to being one, as a small handle that any worker can open."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from qindex.classify.classifier import Classifier
from qindex.classify.model import Model
from qindex.corpus import Corpus
from qindex.engine.building import calibrate_shortlists, sketched_snapshot
from qindex.engine.snapshot import Snapshot
from qindex.errors import IndexFileError
from qindex.quaternions.counts import Quaternions, count_terms
from qindex.search.autotune import Calibration
from qindex.settings import Settings
from qindex.store.files import load_record
from qindex.store.records import Record
from qindex.text.terms import word_terms

Edit = Callable[[Corpus], Corpus]


@dataclass(frozen=True, eq=False)
class Draft:
    """Calls as they were read. `stems` has what each id was derived from, or "" if it was given."""

    calls: Corpus
    places: list[str]
    stems: list[str]


@dataclass(frozen=True, eq=False)
class Piece:
    """The calls in a shard's file or a draft's, as they are after some edits.

    Attributes:
        size: how many calls that leaves.
        calibration: the shard's under the merged weights, or None if it has to be measured.
    """

    path: Path
    digest: int
    size: int
    is_draft: bool = False
    edits: tuple[Edit, ...] = ()
    calibration: Calibration | None = None

    @property
    def is_stored(self) -> bool:
        """Whether its file is the shard that it stands for."""
        return not (self.is_draft or self.edits)

    def edited(self, edit: Edit, dropped: int = 0) -> "Piece":
        return replace(self, size=self.size - dropped, edits=(*self.edits, edit), calibration=None)

    def draft(self) -> Draft:
        draft = self._load(Draft)
        return replace(draft, calls=self._apply_edits(draft.calls))

    def calls(self) -> Corpus:
        if self.is_draft:
            return self.draft().calls
        return self._apply_edits(self._load(Snapshot).calls)

    def counted(self, settings: Settings) -> tuple[Corpus, Quaternions]:
        """Its calls, and their quaternions under these settings' terms and segments."""
        if self.is_stored:
            stored = self._load(Snapshot)
            return stored.calls, stored.quaternions
        calls = self.calls()
        terms = word_terms(calls.transcripts, settings)
        return calls, count_terms(calls.transcripts, terms, settings.segments)

    def own_snapshot(self, merged: Model) -> Snapshot:
        """An ordinary index of these calls, with the merged weights of their own words only."""
        if self.is_stored:
            return self._load(Snapshot)
        calls, quaternions = self.counted(merged.settings)
        themes = sorted({label for label in calls.labels if label is not None})
        vocabulary = merged.vocabulary.narrowed(quaternions.terms)
        model = replace(merged, themes=themes, vocabulary=vocabulary)
        return sketched_snapshot(Classifier(calls, quaternions, model), confidence=None)

    def snapshot(self, merged: Model) -> Snapshot:
        """These calls, to be searched under the merged model."""
        snapshot = replace(self.own_snapshot(merged), model=merged)
        if not self.is_stored:
            return snapshot
        calibration = self.calibration or calibrate_shortlists(snapshot, snapshot.sketches)
        return replace(snapshot, calibration=calibration)

    def _apply_edits(self, calls: Corpus) -> Corpus:
        for edit in self.edits:
            calls = edit(calls)
        return calls

    def _load(self, kind: type[Record]) -> Record:
        record, digest = load_record(kind, self.path)
        if digest != self.digest:
            raise IndexFileError(
                f"{self.path} is not the shard that its manifest names; restore it or build again"
            )
        return record
