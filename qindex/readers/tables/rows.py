"""A table's rows → calls."""

from collections.abc import Iterable, Iterator

from qindex.calls import Turn
from qindex.readers.cells import as_metadata, as_name
from qindex.readers.columns import Layout
from qindex.readers.drafts import ContentError, Draft
from qindex.readers.sources import Source
from qindex.readers.tables.batches import Batch
from qindex.readers.tables.turn_rows import TurnRows
from qindex.readers.transcripts.content import is_structured, turns_of
from qindex.readers.transcripts.turns import speaker_name


def drafts_of(batches: Iterable[Batch], source: Source) -> Iterator[Draft]:
    turn_rows = TurnRows(source)
    described: Layout | None = None
    for batch in batches:
        # A transcript that is a whole file has no columns that its user would know.
        if batch.layout is not described and batch.unit:
            described = batch.layout
            source.context.findings.layouts.setdefault(str(described), source.name)
        if batch.layout.row_is_turn:
            yield from turn_rows.add(batch)
        else:
            yield from turn_rows.finish()
            yield from _call_rows(batch, source)
    yield from turn_rows.finish()


def _call_rows(batch: Batch, source: Source) -> Iterator[Draft]:
    layout, columns = batch.layout, source.context.columns
    others = [(layout.names[position], batch.columns[position]) for position in layout.others]
    cells = map(batch.column, ("id", "label", "group", "speaker", "text", "turns"))
    for at, (call_id, label, group, speaker, text, listed) in enumerate(zip(*cells, strict=True)):
        facts = [(name, column[at]) for name, column in others] if others else []
        where = batch.where(at)
        try:
            content = text
            if listed and is_structured(listed):
                content = listed
            elif listed not in (None, [], ""):  # a column named "turns" may only count them
                name = layout.names[layout.roles["turns"]]
                if "text" not in layout.roles:
                    raise ContentError(
                        f"its {name!r} is not a list; name the text with --column text=NAME"
                    )
                facts.append((name, listed))
            turns = turns_of(content, columns)
            if name := speaker_name(speaker):
                turns = [Turn(turn.speaker or name, turn.text) for turn in turns]
            draft = Draft(
                turns=turns,
                where=where,
                id=as_name(call_id, "id"),
                label=as_name(label, "label"),
                group=as_name(group, "group"),
                metadata=as_metadata(facts),
            )
        except ContentError as fault:
            source.reject(ContentError(str(fault), where))
        else:
            yield draft
