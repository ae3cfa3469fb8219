"""Read the indexes that are kept from each file format, and the answers kept beside them."""

import msgspec

from qindex import Call, Result


class Kept(msgspec.Struct):
    calls: list[Call]
    queries: list[Call]
    exact: list[Result]


def kept_with(folder, name):
    return msgspec.json.decode((folder / f"{name}.json").read_bytes(), type=Kept)


def all_bytes(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
