"""qindex compare"""

from contextlib import ExitStack
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

import typer

import qindex
from qindex.errors import UsageError

from .inputs import Columns, Encoding, Labels, SkipBad, reading
from .options import AsJson
from .views.comparison import show_comparison
from .views.tables import show_json

if TYPE_CHECKING:
    from qindex.readers import Reading


def _input(text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar="INPUT", help=text, rich_help_panel=panel, show_default=False)


_ASR = "The same calls from a speech recogniser, for the papers' four conditions"


def compare(
    train: Annotated[list[str], _input("Labelled calls to learn from: one input or several.")],
    dev: Annotated[str, _input("Labelled calls to choose settings on.")],
    test: Annotated[str, _input("Labelled calls to score.")],
    # An option takes one value, so the rest of `--train a b c` arrive as arguments.
    more_train: Annotated[list[str] | None, typer.Argument(metavar="TRAIN", hidden=True)] = None,
    systems: Annotated[
        list[str] | None,
        typer.Option(
            "--system",
            metavar="NAME|FILE.toml",
            help="A system to compare, or adaboost or strong-svm. Repeatable; all by default.",
        ),
    ] = None,
    tune: Annotated[
        bool, typer.Option(help="Choose each system's settings on dev, as the baselines' are.")
    ] = True,
    asr_train: Annotated[str | None, _input("The training calls.", _ASR)] = None,
    asr_dev: Annotated[str | None, _input("The dev calls.", _ASR)] = None,
    asr_test: Annotated[str | None, _input("The test calls.", _ASR)] = None,
    as_json: AsJson = False,
    labels: Labels = None,
    columns: Columns = None,
    encoding: Encoding = None,
    skip_bad: SkipBad = False,
) -> None:
    """Compare the systems with each other and with scikit-learn's classifiers, on your calls."""
    asr = [path for path in (asr_train, asr_dev, asr_test) if path is not None]
    if 0 < len(asr) < 3:
        raise UsageError("give --asr-train, --asr-dev and --asr-test together")
    if asr and more_train:
        raise UsageError("with ASR transcripts, give each input its own option")
    with ExitStack() as readings:

        def read(path: str) -> "Reading":
            return readings.enter_context(
                reading(
                    [path],
                    labels=labels,
                    columns=columns,
                    encoding=encoding,
                    skip_bad=skip_bad,
                    shares_labels=True,
                )
            )

        recognised = (read(asr[0]), read(asr[1]), read(asr[2])) if asr else None
        training = chain.from_iterable([read(path) for path in [*train, *(more_train or ())]])
        comparison = qindex.compare(
            training, read(dev), read(test), systems or None, asr=recognised, tune=tune
        )
        (show_json if as_json else show_comparison)(comparison)
