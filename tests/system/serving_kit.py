"""What the tests of served symbols share."""

import json
import uuid
from dataclasses import dataclass
from pathlib import Path

from harness import compile_program, run
from server_kit import SYMBOLS, split
from snapshots import build_id


@dataclass
class Program:
    binary: Path
    stripped: Path
    debug: Path
    build_id: str
    debug_id: str


def describe(binary):
    """Splits a binary, beside itself, and reads its ids."""
    (folder := binary.with_name(f"{binary.name}.split")).mkdir()
    whole = build_id(binary)
    debug_id = uuid.UUID(bytes_le=whole[:16]).hex.upper() + "0"
    return Program(binary, *split(binary, folder), whole.hex(), debug_id)


def build_layers(folder, *flags):
    """Returns layers.c and its library."""
    folder.mkdir(exist_ok=True)
    # gdb 13 ties a library that it has fetched to the loader's list by its SONAME.
    shared = ("-shared", "-fPIC", "-Wl,-soname,liblayers.so")
    library = compile_program(folder / "liblayers.so", "layers_library.c", *shared)
    program = compile_program(
        folder / "layers", "layers.c", library, f"-Wl,-rpath,{folder}", *flags
    )
    return describe(program), describe(library)


def build_with_dwz(folder):
    """Returns shapes.cpp, and the common file that has part of its DWARF."""
    folder.mkdir(exist_ok=True)
    binary, sibling = (
        compile_program(folder / name, "shapes.cpp", level, compiler="g++")
        for name, level in (("shapes", "-O2"), ("sibling", "-O1"))
    )
    run("dwz", "-m", folder / "common", "-M", "/nowhere/common", binary, sibling)
    return describe(binary), folder / "common"


def fetch(server, path, headers=None):
    reply = server.request("GET", path, headers=headers)
    assert reply.status == 200, reply.body
    return reply.body


def delete(server, item):
    assert server.request("DELETE", f"{SYMBOLS}/{item['sha256']}").status == 200


def symbolicate(server, request):
    return server.request("POST", "/symbolicate/v5", json.dumps(request))


def url_with(server, token):
    return server.url.replace("//", f"//unspool:{token}@")
