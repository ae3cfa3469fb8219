"""qindex build"""

import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import qindex
from qindex.errors import UsageError

from .cluster import Cluster, client_for
from .inputs import Columns, Encoding, Labels, Metadata, SkipBad, reading
from .options import Changes, Inputs, ReviewRate, System, TargetAccuracy, settings_from
from .outputs import check_folder
from .views.console import counted, say
from .views.summary import say_what_is_amiss, suggest_semantic
from .views.trials import show_trials


def build(
    context: typer.Context,
    inputs: Inputs,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="INDEX", help="The index file to write."),
    ] = None,
    system: System = None,
    changes: Changes = None,
    tune: Annotated[
        bool,
        typer.Option(
            "--tune",
            help="Choose the system and its settings by trying them. --system and --set stay.",
        ),
    ] = False,
    dev: Annotated[
        str | None,
        typer.Option(
            metavar="INPUT",
            help="Labelled calls for --tune to try on. Without, it cross-validates.",
        ),
    ] = None,
    target_accuracy: TargetAccuracy = None,
    review_rate: ReviewRate = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how the input is read, and build nothing.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the index if it exists.")] = False,
    cluster: Cluster = None,
    shard_calls: Annotated[
        int | None,
        typer.Option(min=1, help="Make shards of at most so many calls (100,000 on a cluster)."),
    ] = None,
    labels: Labels = None,
    columns: Columns = None,
    metadata: Metadata = None,
    encoding: Encoding = None,
    skip_bad: SkipBad = False,
) -> None:
    """Build an index from labelled calls."""
    from qindex.factories import SHARD_CALLS
    from qindex.settings import DEFAULT_SYSTEM, load_settings

    started = time.perf_counter()
    changed = settings_from(changes, target_accuracy=target_accuracy, review_rate=review_rate)
    settings = load_settings(system or DEFAULT_SYSTEM, **changed)
    if dev is not None and not tune:
        raise UsageError("--dev is for choosing settings; add --tune")
    read = partial(
        reading,
        labels=labels,
        columns=columns,
        metadata=metadata,
        encoding=encoding,
        skip_bad=skip_bad,
    )
    read_dev = nullcontext() if dev is None else read([dev], shares_labels=True)
    with read(inputs) as calls, read_dev as dev_calls:
        if dry_run:
            from .views.survey import show_survey

            show_survey(calls, mask=settings.mask)
            return
        path = _writable(output, force, [*inputs, dev, labels])
        tuner = qindex.tuner(dev_calls, system, **changed) if tune else None
        if cluster is None and shard_calls is None:
            index = qindex.build(calls, settings, tuner=tuner)
            index.save(path, overwrite=force)
        else:
            index = qindex.build_sharded(
                calls,
                path,
                settings,
                cluster=client_for(context, cluster),
                shard_calls=shard_calls or SHARD_CALLS,
                overwrite=force,
                tuner=tuner,
            )
        summary = index.info()
        if tune:
            show_trials(summary.trials)
        say(
            f"Wrote {path}: {counted(len(index), 'call')}, {counted(len(index.themes), 'theme')}, "
            f"system {index.settings.system}, in {time.perf_counter() - started:.1f} s."
        )
        say_what_is_amiss(summary)
        suggest_semantic(summary)


def _writable(output: Path | None, force: bool, inputs: list[str | Path | None]) -> Path:
    """Refuse now what would be refused after all the work."""
    if output is None:
        raise UsageError("say where to write the index, as in -o calls.h5")
    check_folder(output)
    if output.resolve() in {Path(path).resolve() for path in inputs if path}:
        raise UsageError(f"{output} is an input; give the index another name")
    if not force:
        qindex.check_vacant(output)
    return output
