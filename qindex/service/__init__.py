"""An HTTP API and a browser workbench for one index. Needs the extra `qindex[serve]`."""

from qindex.errors import QindexError

try:
    from qindex.service.app import create_app
    from qindex.service.server import serve
except ModuleNotFoundError as error:
    if error.name not in ("fastapi", "python_multipart", "starlette", "uvicorn"):
        raise
    raise QindexError(
        f"serving needs {error.name}, which is not installed; install qindex with its `serve` extra"
    ) from None

__all__ = ["create_app", "serve"]
