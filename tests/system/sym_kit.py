"""Writes Breakpad symbol files, and the crashes that they describe."""

import json
import struct
import textwrap

from cpu_layouts import CPUS
from foreign_minidump import GUID, STACK, Dump, Module, rsds
from harness import unspool, walk

DEBUG_ID = "0403020106050807090A0B0C0D0E0F100"  # of GUID, at the age of 0
APP, SYSTEM, OTHER = (Dump.base(number) for number in range(3))


def sym_text(body, cpu="x86_64", system="Linux", debug_id=DEBUG_ID, name="app"):
    return f"MODULE {system} {cpu} {debug_id} {name}\n{textwrap.dedent(body).strip()}\n"


def write_sym(path, body, *head, **named):
    path.write_bytes(sym_text(body, *head, **named).encode())
    return path


def look_up(path, *addresses):
    """For each address, "function file:line" for each of its calls, innermost first."""
    done = unspool("lookup", "--json", path, *map(hex, addresses))
    return [in_words(json.loads(line)) for line in done.stdout.splitlines()], done.stderr


def in_words(symbol):
    def place(p):
        where = f" {p['file']}:{p['line']}" if p["file"] or p["line"] else ""
        return f"{p['function']}{where}"

    return " < ".join(map(place, [*symbol["inlines"], symbol]))


def words(cpu, values):
    return struct.pack(f"<{len(values)}{'I' if CPUS[cpu].word_size == 4 else 'Q'}", *values)


def walk_written(folder, platform, cpu, sym, pc, stack, library="ntdll.dll", **registers):
    """Walks a thread whose sp is STACK. Only the module at APP has symbols."""
    modules = [Module("app", rsds(b"app", guid=GUID)), Module(library), Module("other")]
    registers = dict.fromkeys(("rbp", "ebp", "fp"), 1) | registers
    dump = Dump(platform, cpu, modules=modules, calls=(pc,), exception=(1, 0), address=0)
    dump.stack, dump.registers = words(cpu, stack), registers
    (folder / "app.sym").write_text(sym)
    return walk(dump.write(folder / "crash.dmp"), folder / "app.sym")["crashing_thread"]


def story(thread):
    """Each frame as "function/how it was found", and then why the walk stopped."""
    frames = (f"{f['function'] or f['module']}/{f['unwound_by']}" for f in thread["frames"])
    return " ".join([*frames, thread["stop_reason"]])


def sps(thread):
    return [int(frame["sp"], 16) - STACK for frame in thread["frames"]]
