"""A nearest-neighbour index of quaternions that tells what each call is about."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qindex.calls import Call, Turn
    from qindex.discovery import discover, flag_new_themes
    from qindex.distributed.executor import connect
    from qindex.errors import QindexError
    from qindex.estimator import QuaternionClassifier
    from qindex.evaluation.audit import audit
    from qindex.evaluation.comparison import compare
    from qindex.evaluation.evaluate import evaluate
    from qindex.evaluation.tuning import tune, tuner
    from qindex.factories import build, build_sharded, editing, load
    from qindex.index import Index
    from qindex.inputs import as_calls
    from qindex.query import PreparedQuery
    from qindex.readers import read
    from qindex.reports.trends import report
    from qindex.result_table import to_table
    from qindex.results import Result
    from qindex.service import serve
    from qindex.settings import Settings
    from qindex.store.folder import check_vacant
    from qindex.summary import Summary
    from qindex.text_search import search_text

__version__ = "0.2.0"

__all__ = [
    "Call",
    "Index",
    "PreparedQuery",
    "QindexError",
    "QuaternionClassifier",
    "Result",
    "Settings",
    "Summary",
    "Turn",
    "as_calls",
    "audit",
    "build",
    "build_sharded",
    "check_vacant",
    "compare",
    "connect",
    "discover",
    "editing",
    "evaluate",
    "flag_new_themes",
    "load",
    "read",
    "report",
    "search_text",
    "serve",
    "to_table",
    "tune",
    "tuner",
]

# Imported on first use, so that `qindex --help` never waits for numpy.
_HOMES = {
    "Call": "calls",
    "Index": "index",
    "PreparedQuery": "query",
    "QindexError": "errors",
    "QuaternionClassifier": "estimator",
    "Result": "results",
    "Settings": "settings",
    "Summary": "summary",
    "Turn": "calls",
    "as_calls": "inputs",
    "audit": "evaluation.audit",
    "build": "factories",
    "build_sharded": "factories",
    "check_vacant": "store.folder",
    "compare": "evaluation.comparison",
    "connect": "distributed.executor",
    "discover": "discovery",
    "editing": "factories",
    "evaluate": "evaluation.evaluate",
    "flag_new_themes": "discovery",
    "load": "factories",
    "read": "readers",
    "report": "reports.trends",
    "search_text": "text_search",
    "serve": "service",
    "to_table": "result_table",
    "tune": "evaluation.tuning",
    "tuner": "evaluation.tuning",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'qindex' has no attribute {name!r}")
    return getattr(import_module(f"qindex.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
