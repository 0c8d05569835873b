"""What a stack should be, according to the source."""

from pathlib import Path

from harness import marked_line


def places(thread):
    """(function, file, line, whether inlined) for each call of a thread, innermost first."""
    return [
        (place["function"], Path(place["file"] or "").name, place["line"], place is not frame)
        for frame in thread["frames"]
        for place in [*frame["inlines"], frame]
    ]


def at(source, mark, function=None, inlined=False):
    """The place that `// @mark` stands at. The function is called like the mark, unless given."""
    return (function or mark, source, marked_line(source, mark), inlined)


def pcs(thread):
    return [frame["pc"] for frame in thread["frames"]]


def methods(thread):
    return [frame["unwound_by"] for frame in thread["frames"]]


def assert_starts_with(thread, expected):
    assert places(thread)[: len(expected)] == expected


SIMPLE = [at("simple.c", name) for name in ("parse_row", "load", "main")]

LAYERS = [
    at("layers.c", "store_cell", inlined=True),
    at("layers.c", "store_row", inlined=True),
    at("layers.c", "parse_row"),
    at("layers_library.c", "library_each"),
    at("layers.c", "run_job", inlined=True),
    at("layers.c", "worker"),
]

SHAPES = [
    at("shapes.cpp", "parse", "table::Row<int>::parse(int, char const*) const"),
    at("shapes.cpp", "add", "table::Sheet::add(long)", inlined=True),
    at("shapes.cpp", "load", "table::load<long>(long)"),
    at("shapes.cpp", "main"),
]
