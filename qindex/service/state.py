"""What the handlers of one server share."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from qindex.review_store import ReviewStore
from qindex.service.live_index import LiveIndex


@dataclass(frozen=True, eq=False)
class Service:
    """One served index and its limits.

    Attributes:
        max_calls: the most calls or ids that one request may hold.
        readers: the threads that answer the API's queries.
        writer: the thread that makes the API's changes. A backlog of them cannot hold up queries.
    """

    index: LiveIndex
    reviews: ReviewStore
    read_only: bool
    max_calls: int
    readers: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(16))
    writer: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))

    def check_writable(self) -> None:
        if self.read_only:
            raise HTTPException(403, "this server is read-only")

    def check_count(self, field_name: str, count: int) -> None:
        if count > self.max_calls:
            raise HTTPException(
                413, f"{field_name}: more than {self.max_calls:,} calls; send them in parts"
            )


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _service(request: Request) -> Service:
    return service_of(request)


async def _writable_service(request: Request) -> Service:
    service = service_of(request)
    service.check_writable()
    return service


# The types of a page's `service` argument. A page that changes anything takes the second.
Reading = Annotated[Service, Depends(_service)]
Writing = Annotated[Service, Depends(_writable_service)]
