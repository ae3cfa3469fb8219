"""The Overview page: the themes, held-out quality and the trend report."""

from fastapi import APIRouter, Request, Response

from qindex.service.rendering import page
from qindex.service.state import Reading

_LARGEST_THEMES = 25

router = APIRouter()


@router.get("/")
def overview(request: Request, service: Reading, all_themes: bool = False) -> Response:
    summary = service.index.current().info()
    themes = sorted(summary.themes.items(), key=lambda pair: -pair[1].calls)
    return page(
        request,
        "overview.html",
        summary=summary,
        themes=themes if all_themes else themes[:_LARGEST_THEMES],
        batches=service.reviews.batches(),
    )
