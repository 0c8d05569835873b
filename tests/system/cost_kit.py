"""What a crash costs the CLI and the server, in measures that a busy machine hardly moves."""

import json
import os
import re
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from daemon import Server
from harness import UNSPOOL, run
from server_kit import SYMBOLS, dump_part, form, submit, workers
from snapshots import write
from wire_kit import peak_mib

IS_SANITIZED = b"__asan_init" in UNSPOOL.read_bytes()
RUNAWAY_SECONDS = 200


@dataclass
class Cost:
    seconds: float  # of CPU
    mib: int  # resident, at the peak

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.mib} MiB"

    def is_within(self, cap):
        time_factor, memory_factor = (10, 4) if IS_SANITIZED else (1, 1)
        return self.seconds <= time_factor * cap.seconds and self.mib <= memory_factor * cap.mib


SERVER_CAP = Cost(seconds=3, mib=150)


def walk_command(case, folder):
    command = [UNSPOOL, "walk", "--cache", folder / "cache"]
    if case.symbols:
        command += "--symbols", write(folder / "symbols", case.symbols)
    for name, contents in case.attachments.items():
        command += "--attach", write(folder / name, contents)
    return [*command, write(folder / "snapshot", case.snapshot)]


def measure(command, folder):
    """GNU time stands between, as a child's peak would otherwise start at Python's size."""
    figures = folder / "figures"
    timed = "time", "--quiet", "--format=%U %S %M", f"--output={figures}"
    done = run(*timed, "prlimit", f"--cpu={RUNAWAY_SECONDS}", *command, status=None, timeout=None)
    assert done.returncode in (0, 1), f"{command} gave {done.returncode}: {done.stderr}"
    user, system, kib = figures.read_text().split()
    return done, Cost(float(user) + float(system), int(kib) >> 10)


def instructions(command, folder):
    counter = "valgrind", "--tool=cachegrind", "--cache-sim=no"
    run(*counter, f"--cachegrind-out-file={folder}/counts", *command, timeout=None)
    return int(re.search(r"^summary: (\d+)", (folder / "counts").read_text(), re.M)[1])


def walk_by_cli(case, folder):
    """The report, or else the complaint; and the cost."""
    done, cost = measure([*walk_command(case, folder), "--json"], folder)
    return json.loads(done.stdout) if done.stdout else done.stderr, cost


def cpu_seconds(pid):
    """Its own, and those of the children that it has reaped."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user, system, *reaped = (int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in fields[11:15])
    return user + system, sum(reaped)


def costs_so_far(server):
    """Those of the server itself, and of its workers: their sum, and the largest that lives."""
    own, reaped = cpu_seconds(server.process.pid)
    theirs = Cost(reaped, 0)
    for worker in workers(server):
        with suppress(FileNotFoundError, ProcessLookupError):
            theirs.seconds += cpu_seconds(worker)[0]
            peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker}/status").read_text())
            theirs.mib = max(theirs.mib, int(peak[1]) >> 10 if peak else 0)
    return Cost(own, peak_mib(server)), theirs


def walk_by_server(case, server):
    if case.symbols:
        reply = server.request("POST", f"{SYMBOLS}?name=app", case.symbols)
        assert reply.status == 201, reply.body
    files = ((name, name, contents) for name, contents in case.attachments.items())
    return server.crash(submit(server, *form(*files, dump_part(case.snapshot))))


@contextmanager
def capped_server(folder, own_cap, workers_cap, *flags):
    """Fails if by the end it or its workers have cost more. The kernel ends one that runs away."""
    with Server(folder / "data", *flags) as server:
        run("prlimit", f"--pid={server.process.pid}", f"--cpu={RUNAWAY_SECONDS}")
        yield server
        own, theirs = costs_so_far(server)
        print(f"server: {own}; workers: {theirs}")
        assert own.is_within(own_cap) and theirs.is_within(workers_cap)


def capped_walk(where, case, folder, cap):
    """The report from the CLI or from a server. A server itself has to stay far below the cap."""
    if where == "server":
        with capped_server(folder, SERVER_CAP, cap, "--worker-memory", "1G") as server:
            return walk_by_server(case, server)
    report, cost = walk_by_cli(case, folder)
    print(f"{case.size >> 10} KiB: {cost}")
    assert cost.is_within(cap)
    return report
