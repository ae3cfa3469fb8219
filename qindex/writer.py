"""Every change to an index, as a function from one commit to the next.

The work runs through an `Executor`, so the same code serves one-file and sharded indexes.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from qindex.calls import Call
from qindex.classify.confidence import check_target
from qindex.corpus import Corpus, Record
from qindex.distributed.executor import Executor
from qindex.errors import InputError
from qindex.filters.conditions import Where, check_exceptions_exist
from qindex.indexing.analysis import Analyser
from qindex.indexing.builder import encode_records, merge_shards
from qindex.indexing.drafts import Drafter, Sink
from qindex.indexing.drift import refit_reason
from qindex.indexing.fitting import Fitter, Trials, rewrite
from qindex.indexing.ids import assign_ids, rows_to_replace
from qindex.indexing.relabelling import (
    Relabelling,
    checked_theme,
    count_labels,
    relabel_shards,
    respelled,
    respellings,
)
from qindex.reader import IndexReader
from qindex.results import Change
from qindex.runtime.arrays import Bools
from qindex.settings import Settings
from qindex.store import schema
from qindex.store.commit import Commit
from qindex.store.shard import Shard
from qindex.theme_names import check_new_themes

# Chooses settings on a sample of the labelled calls. Returns them, and the trials that it ran.
Tuner = Callable[[Corpus], tuple[Settings, list[dict[str, Any]]]]

# Confidence and recall are measured again once this share of the calls was added or relabelled.
_RECALIBRATE_AFTER = 0.01
# Added calls are merged into the last shard up to this size. Beyond it they start a new shard.
_MOST_MERGED_CALLS = 50_000


def keep_in_memory(shard: Shard) -> Shard:
    return shard


@dataclass(frozen=True)
class Writer:
    """Makes commits. It changes neither the old commit nor its files.

    Attributes:
        shard_calls: the most calls in a shard, or None for a one-file index.
        sink: called on each new shard. For a sharded index, it writes the shard to a file.
    """

    shard_calls: int | None = None
    executor: Executor = field(default_factory=Executor)
    sink: Sink = keep_in_memory

    def build(
        self,
        calls: Iterable[Call],
        settings: Settings,
        tuner: Tuner | None = None,
        *,
        merge_spellings: bool = True,
    ) -> Commit:
        analyser, trials = Analyser.for_settings(settings), list[dict[str, Any]]()
        drafts = self._draft(calls, analyser, self._reader([]), self.executor.slots())
        if not len(drafts):
            raise InputError("there are no calls to index")
        shards = self._respelled(drafts, []) if merge_spellings else drafts.shards
        if tuner:
            reader = self._reader(shards)
            settings, trials = tuner(reader.corpus(reader.training_rows()))
            analyser = Analyser.for_settings(settings, analyser.embedder)
            shards = self._rewrite([[shard] for shard in shards], analyser, reanalyse=True)
        commit = self._fit(shards, analyser, trials)
        check_target(commit.confidence, settings.target_accuracy)
        return commit

    def add(
        self, old: Commit, calls: Iterable[Call], *, replace: bool, new_themes: bool
    ) -> tuple[Commit, Change]:
        stored, analyser = self._stored(old), _analyser_of(old)
        drafts = self._draft(calls, analyser, stored, shares=1)
        if not len(drafts):
            return old, Change()
        replaced = np.zeros(stored.offsets[-1], np.bool_)
        replaced[rows_to_replace(drafts, stored, replace)] = True
        if not new_themes:
            check_new_themes(count_labels(drafts), old.model.themes)
        added, count = self._respelled(drafts, old.model.themes), int(replaced.sum())
        if count:
            new = self._erase(old, replaced, added)
        else:
            new = self._update(old, self._appended(stored.shards, added, analyser), len(drafts))
        reason = refit_reason(self._stored(new), new.model.vocabulary, new.fitted_calls)
        return new, Change(added=len(drafts) - count, replaced=count, refit_due=reason)

    def remove(
        self, old: Commit, ids: Sequence[str], where: Where | None, waiting: Sequence[Call]
    ) -> tuple[Commit, list[str]]:
        """The commit without the chosen calls, and the ids of the `waiting` calls that were chosen.

        `waiting` holds the calls under review. Ids and conditions apply to them as to stored ones.
        """
        stored = self._stored(old)
        also_stored = stored.find([call.id for call in waiting])
        records = [Record.from_call(call) for call in waiting if call.id not in also_stored]
        columns = [Shard.in_memory(len(records), encode_records(records))] if records else []
        calls = self._reader([*stored.shards, *columns])
        chosen = np.zeros(calls.offsets[-1], np.bool_)
        if where:
            check_exceptions_exist(where, lambda condition: bool(calls.matching(condition).any()))
            chosen = calls.matching(where)
        chosen[calls.rows_of(ids)] = True
        erased, is_waiting = np.split(chosen, stored.offsets[-1:])
        if erased.sum() == len(old):
            raise InputError("that would erase every call; delete the index instead")
        new = self._erase(old, erased, []) if erased.any() else old
        return new, [record.id for record in compress(records, is_waiting)]

    def relabel(
        self,
        old: Commit,
        labels: Mapping[str, str | Sequence[str] | None],
        themes: Mapping[str, str],
        *,
        new_themes: bool,
    ) -> tuple[Commit, Change]:
        stored = self._stored(old)
        given = {id_: _checked_labels(label) for id_, label in labels.items()}
        themes = {before: checked_theme(after) for before, after in themes.items()}
        counts = Counter(name for names in given.values() for name in names)
        known = set(count_labels(stored))
        if unknown := themes.keys() - {*counts, *known}:
            raise InputError(f"the index has no theme {min(unknown)!r}")
        spelled = respellings(Counter(themes.values()), known - themes.keys())
        themes = {before: spelled.get(after, after) for before, after in themes.items()}
        known.update(themes, themes.values())
        stored.rows_of(given)  # refuses an unknown id
        if not new_themes:
            check_new_themes(counts, known)
        given = dict(zip(given, respelled(list(given.values()), known), strict=True))
        shards, count = relabel_shards(stored, Relabelling(given, themes), self.sink)
        return self._update(old, shards, count) if count else old, Change(relabelled=count)

    def refit(self, old: Commit, settings: Settings) -> Commit:
        """Analyse and fit everything again. Small neighbouring shards are merged."""
        groups: list[list[Shard]] = []
        for shard in self._stored(old).shards:
            if groups and sum(map(len, [*groups[-1], shard])) <= (self.shard_calls or np.inf):
                groups[-1].append(shard)
            else:
                groups.append([shard])
        analyser = Analyser.for_settings(settings, old.model.embedder)
        commit = self._fit(self._rewrite(groups, analyser, reanalyse=True), analyser, [])
        if settings.target_accuracy != old.model.settings.target_accuracy:
            check_target(commit.confidence, settings.target_accuracy)
        return commit

    def without(self, old: Commit, excluded: Bools) -> Commit:
        """A commit fitted without the excluded rows, which are only marked as deleted."""
        shards = [shard for shard in self._stored(old).deleting(excluded) if len(shard)]
        return self._fit(shards, _analyser_of(old), old.tuning_trials)

    def purged(self, old: Commit) -> Commit:
        """The commit without its deleted rows, so that it can be saved."""
        return self._erase(old, np.zeros(self._stored(old).offsets[-1], np.bool_), [])

    def _erase(self, old: Commit, erased: Bools, added: list[Shard]) -> Commit:
        """Rewrite the shards that hold these calls, and fit again so that no trace is left."""
        shards, analyser = self._stored(old).deleting(erased), _analyser_of(old)
        if self.shard_calls is None:
            return self._fit(self._rewrite([shards + added], analyser), analyser, old.tuning_trials)
        shards = [shard for shard in shards if len(shard)]
        rewritten = iter(self._rewrite([[s] for s in shards if s.live is not None], analyser))
        shards = [shard if shard.live is None else next(rewritten) for shard in shards]
        fitted = old.fitted_calls - int(erased[: old.fitted_calls].sum())
        return replace(self._fit(shards + added, analyser, old.tuning_trials), fitted_calls=fitted)

    def _appended(self, shards: list[Shard], added: list[Shard], analyser: Analyser) -> list[Shard]:
        most = min(self.shard_calls or _MOST_MERGED_CALLS, _MOST_MERGED_CALLS)
        if sum(each.size for each in (shards[-1], *added)) > most or shards[-1].live is not None:
            return shards + added
        return [*shards[:-1], *self.executor.map(_extend, shards[-1:], added, analyser, self.sink)]

    def _fit(self, shards: list[Shard], analyser: Analyser, trials: list[dict[str, Any]]) -> Commit:
        fitter = Fitter(shards, analyser, self.executor, self.sink)
        return Commit(
            model=fitter.model,
            confidence=fitter.confidence(),
            shards=fitter.shard_refs({}),
            shard_calls=self.shard_calls,
            fitted_calls=sum(map(len, shards)),
            tuning_trials=trials,
        )

    def _update(self, old: Commit, shards: list[Shard], changed_calls: int) -> Commit:
        """Refit the model, so that exact search gives the same results as a fresh build.

        Confidence and recall are measured again only if enough calls have changed, or if the themes
        or the choice of terms may have.
        """
        fitter = Fitter(shards, _analyser_of(old), self.executor, self.sink)
        model, changes = fitter.model, old.changes_since_calibration + changed_calls
        confidence = old.confidence
        trials: dict[int, Trials] = {at: ref.trials for at, ref in enumerate(old.shards)}
        has_same_terms = not (model.settings.selects_terms or model.settings.chunks)
        is_alike = has_same_terms and model.themes == old.model.themes
        if changes > _RECALIBRATE_AFTER * len(old) or not is_alike:
            confidence, trials, changes = fitter.confidence(), {}, 0
        return replace(
            old,
            shards=fitter.shard_refs(trials),
            model=model,
            confidence=confidence,
            changes_since_calibration=changes,
        )

    def _draft(
        self, calls: Iterable[Call], analyser: Analyser, stored: IndexReader, shares: int
    ) -> IndexReader:
        drafts = Drafter(analyser, self.shard_calls, self.sink).read(calls, self.executor, shares)
        return assign_ids(self._reader(drafts), stored, self.sink)

    def _respelled(self, drafts: IndexReader, known: list[str]) -> list[Shard]:
        change = Relabelling({}, respellings(count_labels(drafts), known))
        return relabel_shards(drafts, change, self.sink)[0]

    def _rewrite(
        self, groups: Sequence[Sequence[Shard]], analyser: Analyser, *, reanalyse: bool = False
    ) -> list[Shard]:
        return rewrite(groups, analyser, self.executor, self.sink, reanalyse=reanalyse)

    def _reader(self, shards: list[Shard]) -> IndexReader:
        return IndexReader(shards, self.executor)

    def _stored(self, commit: Commit) -> IndexReader:
        return self._reader([ref.shard for ref in commit.shards])


def _analyser_of(commit: Commit) -> Analyser:
    return Analyser(commit.model.settings, commit.model.chunks, commit.model.embedder)


def _checked_labels(label: str | Sequence[str] | None) -> tuple[str, ...]:
    names = () if label is None else label if isinstance(label, list | tuple) else (label,)
    return tuple(map(checked_theme, names))


def _extend(shard: Shard, added: list[Shard], analyser: Analyser, sink: Sink) -> Shard:
    """Append calls to a shard. Its own calls keep their sketches."""
    merged = merge_shards([shard, *added], analyser, reanalyse=False)
    return sink(merged.with_datasets(schema.SKETCHES.encode(shard.sketches)))
