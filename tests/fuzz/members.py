"""Inputs of several files, in the form that fuzz.h describes."""

from collections.abc import Iterable

MARK = b"\n--8<-- "

Member = tuple[str, bytes]


def join(first: bytes, others: Iterable[Member] = ()) -> bytes:
    return first + b"".join(MARK + name.encode() + b"\n" + contents for name, contents in others)


def split(whole: bytes) -> list[Member]:
    first, *others = whole.split(MARK)
    named = (other.partition(b"\n") for other in others)
    return [("", first), *((name.decode(), contents) for name, _, contents in named)]
