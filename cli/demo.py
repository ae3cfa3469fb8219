"""qindex demo"""

import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

import qindex

from .views.console import out, plain
from .views.evaluation import side_by_side
from .views.results import show_results
from .views.tables import show

_TRAINING_CALLS, _TEST_CALLS = 3_000, 600
_QUESTIONS = (
    "Hello, I left my bag on the bus this morning. Has anyone handed it in?",
    "I got a fine from an inspector, but my card would not scan at the gate.",
)


def demo(
    folder: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FOLDER", help="Where to write the sample and index."
        ),
    ] = Path("indexes"),
) -> None:
    """Build, query and evaluate an index of synthetic calls to a transit call centre."""
    from qindex.sample import sample_calls, write_calls

    folder.mkdir(parents=True, exist_ok=True)
    training, test = folder / "synthetic-train.jsonl", folder / "synthetic-test.jsonl"
    path = folder / "synthetic.h5"
    write_calls(sample_calls(_TRAINING_CALLS, seed=0), training)
    write_calls(sample_calls(_TEST_CALLS, seed=1), test)
    _heading("These calls are synthetic: the figures say nothing about real ones.")

    _heading(f"$ qindex build {training} -o {path}")
    out.print("The first run compiles the search kernels, which takes some seconds.\n")
    index = qindex.build(qindex.read(training))
    index.save(path, overwrite=True)

    for question in _QUESTIONS:
        _heading(f'$ qindex query {path} --top 3 --text "{question}"')
        show_results(index.query([question], top=3))
        out.print()

    _heading(f"$ qindex evaluate {path} {test}    # here beside the 2013 paper's ssq")
    indexes = {"fused": index, "ssq": qindex.build(qindex.read(training), "ssq")}
    show(
        side_by_side(
            {name: qindex.evaluate(each, qindex.read(test)) for name, each in indexes.items()}
        )
    )

    _heading("On your own files:")
    out.print("  qindex discover calls/ -o groups.csv    # if you have no labels yet")
    out.print("  qindex build calls/ --labels labels.csv --dry-run")
    out.print("  qindex build calls/ --labels labels.csv -o calls.h5")
    out.print("  qindex evaluate calls.h5")
    out.print("  qindex query calls.h5 new-calls/")

    _heading(f"To open this index in your browser, and review {test} there:")
    if find_spec("fastapi") is None:
        out.print("  pip install '.[serve]'    # in the checkout")
    out.print(plain(f"  qindex serve {shlex.quote(str(path))}"), soft_wrap=True)


def _heading(text: str) -> None:
    out.print(plain(text), style="bold", soft_wrap=True)
