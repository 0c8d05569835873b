"""Starts and examines the processes that `unspool run` and `unspool capture` are tried on."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import UNSPOOL, run


def dumps():
    return sorted(Path().glob("*.dmp*"))


def function_at(dump, address):
    """Asks binutils, which is right only if the main module's base is."""
    main = dump.modules[0]
    first_load = re.search(r"LOAD +\S+ (\S+)", run("readelf", "-lW", main.path).stdout)
    in_file = address - main.base + int(first_load[1], 16)
    return run("addr2line", "-f", "-e", main.path, hex(in_file)).stdout.split()[0]


@contextmanager
def started(*command):
    """A command in a process group of its own, as a shell starts it, and the pid that it prints."""
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        bufsize=1,
        process_group=0,
        preexec_fn=reset_signals,
    ) as process:
        try:
            yield process, int(process.stdout.readline())
        finally:
            process.kill()


def job(*words):
    return started(UNSPOOL, "run", *words)


def reset_signals():
    """A test run that was started in the background ignores some of these."""
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP:
        signal.signal(number, signal.SIG_DFL)


def echoes(process):
    process.stdin.write("still here\n")
    return process.stdout.readline() == "still here\n"


def stop_signal(process):
    return os.waitid(os.P_PID, process.pid, os.WSTOPPED).si_status


def status_of(pid, field):
    status = Path(f"/proc/{pid}/status").read_text(errors="replace")
    return re.search(rf"\n{field}:\t(\w+)", status)[1]


def children_of(parent):
    children = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if int(status_of(pid, "PPid")) == parent:
                children.append(int(pid))
    return children
