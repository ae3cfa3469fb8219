"""Parquet → batches."""

from collections.abc import Iterator

from qindex.readers.drafts import ContentError
from qindex.readers.limits import check_unpacked_size, max_unpacked_size
from qindex.readers.sources import Source
from qindex.readers.tables.batches import Batch

_CALL_ROWS = 128
_TURN_ROWS = 8192


def parquet_batches(source: Source) -> Iterator[Batch]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from qindex.readers.tables.arrow import plain_turns, values

    with source.binary() as file:
        allowed = max_unpacked_size(file.seek(0, 2))
        try:
            footer = pq.read_metadata(file)
            groups = map(footer.row_group, range(footer.num_row_groups))
            check_unpacked_size(sum(group.total_byte_size for group in groups), allowed)
            layout = source.context.columns.layout(tuple(footer.schema.to_arrow_schema().names))
            repetitive = {layout.names[at] for at in layout.repetitive}
            table = pq.ParquetFile(
                file,
                metadata=footer,
                read_dictionary=[leaf.path for leaf in footer.schema if leaf.path in repetitive],
                buffer_size=1 << 20,
                pre_buffer=False,
            )
            plain = layout.roles.get("turns") if source.context.columns.takes_plain_turns else None
            first = 1
            size = _TURN_ROWS if layout.row_is_turn else _CALL_ROWS
            for rows in table.iter_batches(size, use_threads=False):
                columns = [
                    (at == plain and plain_turns(column)) or values(column)
                    for at, column in enumerate(rows.columns)
                ]
                yield Batch(layout, columns, "row", range(first, first := first + len(rows)))
        except (pa.ArrowException, UnicodeDecodeError, OverflowError) as error:
            cause = " ".join(str(error).split())
            raise ContentError(f"cannot be read as Parquet ({cause}); export it again") from None
