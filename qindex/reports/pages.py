"""The HTML reports. Each is one file, with no script and nothing to fetch."""

from base64 import b64encode
from os import PathLike
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from qindex.outputs import open_output
from qindex.reports import plots, wording
from qindex.reports.trends import Trends

if TYPE_CHECKING:
    from qindex.discovery import Discovery
    from qindex.evaluation.evaluate import Evaluation


def render_trends_report(trends: Trends) -> str:
    """The page of what changed, what is new, and each theme's share of the calls."""
    return _render("trends.html", trends=trends)


def render_discovery_page(discovery: "Discovery") -> str:
    """The page of each group's words and typical calls, with a map of the calls."""
    return _render("discovery.html", discovery=discovery)


def write_trends_report(trends: Trends, path: str | PathLike[str]) -> None:
    """Write the page of `render_trends_report`, completely or not at all."""
    _write(render_trends_report(trends), path)


def write_discovery_page(discovery: "Discovery", path: str | PathLike[str]) -> None:
    """Write the page of `render_discovery_page`, completely or not at all."""
    _write(render_discovery_page(discovery), path)


def write_evaluation_report(evaluation: "Evaluation", path: str | PathLike[str]) -> None:
    """Write an evaluation's page. Its recall and latency curves need one made `with_sweep`."""
    _write(_render("evaluation.html", evaluation=evaluation), path)


def _write(page: str, path: str | PathLike[str]) -> None:
    with open_output(path) as file:
        file.write(page)


def _render(template: str, **facts: object) -> str:
    environment = Environment(
        loader=PackageLoader("qindex.reports", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "base64": lambda image: b64encode(image).decode(),
        "grouped": "{:,.0f}".format,
        "percent": lambda share: "–" if share is None else f"{share:.1%}",
        "interval": lambda ends: f"{100 * ends[0]:.1f}–{ends[1]:.1%}",
    }
    return environment.get_template(template).render(plots=plots, wording=wording, **facts)
