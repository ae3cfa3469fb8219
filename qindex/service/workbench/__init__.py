"""The workbench's pages. Each module is one page, with the forms that it posts to."""

from qindex.service.workbench import discover, overview, review, search

ROUTERS = (overview.router, review.router, discover.router, search.router)
