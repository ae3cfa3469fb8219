"""The `qindex` command. Each command imports the library only when it runs, so --help is quick."""

import atexit
import gc
import io
import sys

import typer

from qindex.errors import QindexError, UsageError
from qindex.runtime.progress import listening

from .audit import audit
from .build import build
from .change import add, refit, relabel, remove
from .compare import compare
from .demo import demo
from .evaluate import evaluate
from .info import info
from .query import query
from .report import report
from .search import search
from .views.console import say
from .views.progress import progress_bars

EXIT_FAILED, EXIT_USAGE = 1, 2
_OBJECTS_BETWEEN_COLLECTIONS = 100_000

app = typer.Typer(
    name="qindex",
    help="Tell what each call is about, from the labelled calls that are nearest to it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo,
    build,
    query,
    search,
    evaluate,
    compare,
    info,
    add,
    remove,
    relabel,
    refit,
    audit,
    report,
):
    app.command()(command)


def main() -> None:
    # Imports make a great many objects that never die, and collecting them slows a short command.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a user's characters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with listening(progress_bars()):
            app()
    except QindexError as error:
        say(f"Error: {error}")
        sys.exit(EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED)
    except OSError as error:
        say(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
        sys.exit(EXIT_FAILED)
    except MemoryError:
        say("Error: out of memory; nothing was changed")
        sys.exit(EXIT_FAILED)
