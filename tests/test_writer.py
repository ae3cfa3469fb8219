"""Any sequence of changes leaves the index that a dict of calls says it should be."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from support.indexes import SMALL_TALK, WORDS, differences, exact_answers, small_calls

import qindex
from qindex import Call, Turn
from qindex.errors import InputError

VOCABULARY = [*SMALL_TALK, *(word for words in WORDS.values() for word in words), "été", "grève"]
QUERIES = [" ".join(VOCABULARY), "my bag please", "grève", "late refund ticket late"]

systems = st.sampled_from(["weighted", "ssq", "lrq", "m4d", "words", "chunks", "fused"])
themes = st.sampled_from([*WORDS, "strikes", "objets/perdus"])
labels = st.none() | themes
texts = st.lists(st.sampled_from(VOCABULARY), max_size=8).map(" ".join)
calls = st.builds(
    Call,
    id=st.sampled_from(["call-0-0", "call-0-1", "a/b", "nul\0", "é", *map(str, range(20))]),
    label=labels,
    turns=st.lists(st.builds(Turn, st.sampled_from(["", "agent", "Zoé"]), texts), max_size=3),
    metadata=st.fixed_dictionaries({"line": st.integers(0, 4)}),
    group=st.none() | st.just("family"),
)


class Changes(RuleBasedStateMachine):
    """`stored` is the plain model: the calls by id, in the order that they came."""

    def __init__(self):
        super().__init__()
        self.folder = TemporaryDirectory()
        self.path = Path(self.folder.name, "calls.h5")

    def teardown(self):
        self.folder.cleanup()

    @initialize(system=systems, size=st.sampled_from([1, 6, 36]))
    def build(self, system, size):
        self.system, self.stored = system, {call.id: call for call in small_calls(size)}
        self.index = self.fresh_build()
        self.save()

    @rule(new=st.lists(calls, min_size=1, max_size=3, unique_by=lambda c: c.id), swap=st.booleans())
    def add(self, new, swap):
        repeated = {call.id for call in new} & self.stored.keys()
        if repeated and not swap:
            with pytest.raises(InputError, match="already has"):
                self.index.add(new)
            return
        change = self.index.add(new, replace=swap)
        assert (change.added, change.replaced) == (len(new) - len(repeated), len(repeated))
        self.forget(repeated)
        self.stored |= {call.id: call for call in new}

    @rule(data=st.data())
    def remove_by_id(self, data):
        ids = data.draw(st.sets(st.sampled_from(list(self.stored)), min_size=1, max_size=3))
        self.check_removal(ids, lambda: self.index.remove(ids))

    @rule(line=st.integers(0, 4))
    def remove_by_metadata(self, line):
        ids = {call.id for call in self.stored.values() if call.metadata["line"] == line}
        self.check_removal(ids, lambda: self.index.remove(where=f"line={line}"))

    @rule(data=st.data())
    def relabel(self, data):
        ids = st.sampled_from(list(self.stored))
        table = data.draw(st.dictionaries(ids, labels, min_size=1, max_size=4))
        self.check_relabelling(table, self.index.relabel(table))

    @rule(old=themes, new=themes)
    def rename(self, old, new):
        if table := {call.id: new for call in self.stored.values() if call.label == old}:
            self.check_relabelling(table, self.index.relabel(themes={old: new}))
        else:
            with pytest.raises(InputError, match="no theme"):
                self.index.relabel(themes={old: new})

    @rule(system=st.none() | systems)
    def refit(self, system):
        self.index.refit(system)
        self.system = system or self.system
        assert differences(self.index, self.fresh_build()) == []

    @rule()
    def save(self):
        self.index.save(self.path)
        assert differences(self.index, qindex.load(self.path)) == []
        self.saved = self.system, dict(self.stored)

    @rule()
    def load(self):
        self.index = qindex.load(self.path)
        self.system, self.stored = self.saved[0], dict(self.saved[1])

    @invariant()
    def holds_the_same_calls(self):
        assert list(self.index.calls()) == list(self.stored.values())
        assert self.index.themes == sorted({call.label for call in self.stored.values()} - {None})

    @invariant()
    def no_stale_part_answers(self):
        assert exact_answers(self.index, QUERIES) == exact_answers(self.fresh_build(), QUERIES)

    def fresh_build(self):
        return qindex.build(self.stored.values(), self.system)

    def forget(self, ids):
        self.stored = {id_: call for id_, call in self.stored.items() if id_ not in ids}

    def check_removal(self, ids, remove):
        if ids == self.stored.keys():
            with pytest.raises(InputError, match="every call"):
                remove()
        else:
            assert remove().removed == len(ids)
            self.forget(ids)

    def check_relabelling(self, table, change):
        assert change.relabelled == sum(self.stored[id_].label != table[id_] for id_ in table)
        self.stored |= {id_: replace(self.stored[id_], label=table[id_]) for id_ in table}


TestChanges = Changes.TestCase
TestChanges.settings = settings(
    max_examples=12,
    stateful_step_count=12,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
