"""The `qindex` command. Each command imports the library only when it runs, so --help is quick."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

import qindex
from qindex.errors import QindexError, UsageError
from qindex.runtime.progress import listening

from .audit import audit
from .build import build
from .change import add, refit, relabel, remove
from .compare import compare
from .demo import demo
from .discover import discover
from .evaluate import evaluate
from .help import Command, Group
from .hints import with_flags
from .info import info
from .query import query
from .report import report
from .search import search
from .serve import serve
from .views.console import say
from .views.progress import progress_bars

EXIT_FAILED, EXIT_USAGE = 1, 2
_OBJECTS_BETWEEN_COLLECTIONS = 100_000

# The commands under their headings in --help, each with the arguments of its example.
_TASKS: dict[str, dict[Callable[..., None], str]] = {
    "Get started": {
        demo: "-o demo/",
        discover: "calls/ -o groups.csv",
        build: "calls/ --labels labels.csv -o calls.h5",
    },
    "Ask about calls": {
        query: "calls.h5 new-calls/ -o results.csv --review doubtful.csv",
        search: 'calls.h5 "charged twice" --top 5',
        report: "results.csv --by week -o trends.html",
        serve: "calls.h5 --port 8000",
    },
    "Check an index": {
        evaluate: "calls.h5 test.csv",
        info: "calls.h5",
        audit: "calls.h5",
        compare: "--train train.csv --dev dev.csv --test test.csv --system fused",
    },
    "Change an index": {
        add: "calls.h5 doubtful.csv",
        relabel: "calls.h5 --rename Hotel=Hotels",
        remove: "calls.h5 --where customer_id=77",
        refit: "calls.h5 --system fused",
    },
}

app = typer.Typer(
    name="qindex",
    cls=Group,
    help="Tell what each call is about, from the labelled calls that are nearest to it.",
    epilog="Run qindex COMMAND --help for a command's options and an example.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for task, examples in _TASKS.items():
    for command, arguments in examples.items():
        example = f"qindex {command.__name__} {arguments}"
        app.command(cls=Command, rich_help_panel=task, epilog=example)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"qindex {qindex.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    """Declare the options that come before a command."""


def main() -> None:
    # Imports make a great many objects that never die, and collecting them slows a short command.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Exit through an exception, as Ctrl-C does, so that unfinished files are removed.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a user's characters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with listening(progress_bars()):
            app(prog_name="qindex")
    except QindexError as error:
        say(f"Error: {with_flags(error)}")
        sys.exit(EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED)
    except OSError as error:
        say(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
        sys.exit(EXIT_FAILED)
    except MemoryError:
        say("Error: out of memory; nothing was changed")
        sys.exit(EXIT_FAILED)
