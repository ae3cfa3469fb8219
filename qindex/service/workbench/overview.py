"""The Overview page: the themes, held-out quality and the trend report."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

import qindex
from qindex.errors import InputError
from qindex.service.rendering import page
from qindex.service.state import Reading

_LARGEST_THEMES = 25

router = APIRouter()


@router.get("/")
def overview(request: Request, service: Reading, all_themes: bool = False) -> Response:
    summary = service.index.summary()
    themes = sorted(summary.themes.items(), key=lambda pair: -pair[1].calls)
    return page(
        request,
        "overview.html",
        summary=summary,
        themes=themes if all_themes else themes[:_LARGEST_THEMES],
        batches=service.reviews.batches(),
    )


@router.get("/report")
def trend_report(request: Request, service: Reading, date_format: str = "") -> Response:
    """The page of `qindex report`, for the uploaded calls and the reviewers' corrections."""
    from qindex.reports.pages import render_trends_report  # matplotlib is slow to import

    results, labels = service.reviews.results(), service.reviews.labels()
    corrections = {result.id: labels[result.id] for result in results if result.id in labels}
    try:
        trends = qindex.report(results, corrections=corrections, date_format=date_format or None)
    except InputError as error:
        response = page(request, "report_error.html", detail=str(error))
        response.status_code = 422
        return response
    return HTMLResponse(render_trends_report(trends))
