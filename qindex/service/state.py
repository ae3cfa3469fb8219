"""What the handlers of one server share."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, NamedTuple

from fastapi import Depends, HTTPException, Request

from qindex.review_store import ReviewStore
from qindex.service.live_index import LiveIndex

if TYPE_CHECKING:
    from qindex.discovery import Discovery


class DiscoveryRun(NamedTuple):
    """The groups found in a batch's calls, or in the stored calls if `batch` is None."""

    batch: int | None
    discovery: "Discovery"


@dataclass(frozen=True, eq=False)
class Service:
    """One served index and its limits.

    Attributes:
        max_calls: the most calls or ids that one request may hold.
        readers: the threads that answer the API's queries.
        partial_readers: those that answer for calls in progress. After each change they wait while
            a model is fitted, which must not hold up other queries.
        writer: the thread that makes the API's changes. A backlog of them cannot hold up queries.
        discoveries: the last few runs of the Discover page, by the key in their URLs.
    """

    index: LiveIndex
    reviews: ReviewStore
    read_only: bool
    max_calls: int
    readers: ThreadPoolExecutor = field(default_factory=ThreadPoolExecutor)
    partial_readers: ThreadPoolExecutor = field(default_factory=ThreadPoolExecutor)
    writer: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))
    discoveries: dict[str, DiscoveryRun] = field(default_factory=dict)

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
