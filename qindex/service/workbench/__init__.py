"""The workbench's pages. Each module is one page, with the forms that it posts to."""

from qindex.service.workbench import overview, review, search

ROUTERS = (overview.router, review.router, search.router)
