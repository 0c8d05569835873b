"""Dies with eight threads, each some fifty native frames deep in the interpreter."""

import ctypes
import threading
import time
from collections.abc import Callable

THREADS = 8
everyone_is_deep = threading.Barrier(THREADS)


def descend(depth: int, at_the_bottom: Callable[[], object]) -> int:
    if depth == 0:
        everyone_is_deep.wait()
        at_the_bottom()
        return 0
    # A call from one Python function to another makes no native frame; one through sorted() does.
    return len(sorted([depth - 1], key=lambda rest: descend(rest, at_the_bottom)))


def crash() -> None:
    time.sleep(0.2)
    ctypes.string_at(0x45)


for _ in range(THREADS - 1):
    threading.Thread(target=descend, args=(2, lambda: time.sleep(60)), daemon=True).start()
descend(2, crash)
