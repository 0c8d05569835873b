"""Checks that includes only point down the layout that docs/architecture.md describes.

Usage: check_includes.py [ROOT]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each folder may include, besides itself and base/. A file obeys its deepest folder's row.
BELOW = {
    "server/": ("api/", "store/"),
    "api/": ("store/", "unwind/"),
    "store/": (),
    "store/jobs/": ("store/", "packages/", "unwind/"),
    "store/search/": ("store/", "unwind/include/"),
    "clients/": ("packages/", "unwind/", "arch/"),
    "clients/capture/": ("unwind/probe/",),
    "clients/capture/library/": ("clients/capture/",),
    "packages/": ("unwind/include/",),
    "unwind/": ("arch/",),
    "unwind/probe/": (),
    "arch/": (),
    "base/": (),
}

# Inside unwind/, from the bottom. Its own files, "", are on top.
UNWIND_LAYERS = [
    "probe",
    "include",
    "objects",
    "tables",
    "symbols",
    "breakpad",
    "code",
    "index",
    "emit",
    "snapshot",
    "jit",
    "walk",
    "analysis",
    "report",
    "",
]

# System headers that would show a room doing what it never should.
FORBIDDEN = {
    "arch/": r"(sys/)?ucontext\.h|sys/(user|procfs|reg|ptrace)\.h|asm/.*",
    "unwind/": r"sqlite3\.h|uv\.h|curl/.*|sys/socket\.h",
    "api/": r"sqlite3\.h|sys/socket\.h",
    "server/": r"sqlite3\.h",
    "clients/": r"sqlite3\.h",
    "clients/capture/": r"stdio\.h|stdlib\.h|malloc\.h|pthread\.h",
    "unwind/probe/": r"stdio\.h|stdlib\.h|malloc\.h|pthread\.h",
}

LIBC_ONLY = ("clients/capture/", "clients/capture/library/", "unwind/probe/")

# Half of it runs before any crash. A test checks what the other half calls.
INSTALLER = "clients/capture/library/"

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def layer_of(path: str) -> str:
    return "".join(path.split("/")[1:-1][:1])


def layer_fault(source: str, header: str) -> str | None:
    own, other = layer_of(source), layer_of(header)
    for layer in own, other:
        if layer not in UNWIND_LAYERS:
            return f"unwind/{layer}/ has no place in the order of layers"
    if UNWIND_LAYERS.index(other) > UNWIND_LAYERS.index(own):
        return f"{Path(header).parent}/ is above unwind/{own}/"
    return None


def project_fault(root: Path, source: str, header: str) -> str | None:
    if {".", ".."} & set(header.split("/")) or not (root / header).is_file():
        return "write the path from the root"
    room = max((room for room in BELOW if source.startswith(room)), key=len)
    if not header.startswith((room, "base/", *BELOW[room])):
        return f"{room} may not include from {Path(header).parent}/"
    links_more = header.startswith("base/") and (root / header).with_suffix(".c").exists()
    if room in LIBC_ONLY and links_more:
        return f"{room} links libc alone, so it may use only header-only parts of base/"
    if source.startswith("unwind/") and header.startswith("unwind/"):
        return layer_fault(source, header)
    return None


def system_fault(source: str, header: str) -> str | None:
    for room, pattern in FORBIDDEN.items():
        if room == "clients/capture/" and source.startswith(INSTALLER):
            continue
        if source.startswith(room) and re.fullmatch(pattern, header):
            return f"{room} has no business with this header"
    return None


def faults(root: Path) -> Iterator[str]:
    for path in sorted({path for room in BELOW for path in (root / room).rglob("*.[ch]")}):
        source = path.relative_to(root).as_posix()
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if not (include := INCLUDE.match(line)):
                continue
            quote, header = include.groups()
            ours = quote == '"' or (root / header).is_file()
            fault = project_fault(root, source, header) if ours else system_fault(source, header)
            if fault:
                yield f"{source}:{number}: {header}: {fault}"


def main(arguments: list[str]) -> int:
    found = list(faults(Path(arguments[0] if arguments else ".")))
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
