"""Make responses: JSON, and pages from the templates, in which every value is escaped."""

import msgspec
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.datastructures import QueryParams

from qindex.service.state import service_of


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"


_templates = Environment(
    loader=PackageLoader("qindex.service"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "clock": _clock,
    "counted": _counted,
    "grouped": "{:,}".format,
    "percent": "{:.0%}".format,
}


def json_response(body: object) -> Response:
    return Response(msgspec.json.encode(body), media_type="application/json")


def page(request: Request, template: str, /, **values: object) -> Response:
    service = service_of(request)
    html = _templates.get_template(template).render(
        index_name=service.index.path.name,
        read_only=service.read_only,
        parameters=request.query_params,
        **values,
    )
    return HTMLResponse(html)


def redirect(path: str, **parameters: object) -> Response:
    """Send the browser on after a form, so that reloading does not submit the form again."""
    query = QueryParams({name: value for name, value in parameters.items() if value is not None})
    return RedirectResponse(f"{path}?{query}" if query else path, 303)
