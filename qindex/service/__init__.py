"""An HTTP API and a browser workbench for one index. Needs the extra `qindex[serve]`."""

from qindex.service.server import serve

__all__ = ["serve"]
