"""Dies with eight threads, each some fifty native frames deep in the interpreter.

Takes a seed, which picks the way down for each thread, so that no two crashes are alike.
"""

import ctypes
import functools
import random
import sys
import threading
import time
from collections.abc import Callable

THREADS, LEVELS = 8, 2
Rest = Callable[[], object]

# A call from one Python function to another makes no native frame; one through a builtin does.
WAYS: list[Callable[[Rest], object]] = [
    lambda rest: sorted([0], key=lambda _: bool(rest())),
    lambda rest: max([0], key=lambda _: bool(rest())),
    lambda rest: list(filter(lambda _: rest(), [0])),
    lambda rest: functools.reduce(lambda *_: bool(rest()), [0, 0]),
    lambda rest: any(rest() for _ in [0]),
    lambda rest: eval("rest()", {"rest": rest}),
]
everyone_is_deep = threading.Barrier(THREADS)


def descend(ways: list[Callable[[Rest], object]], at_the_bottom: Rest) -> object:
    if ways:
        return ways[0](lambda: descend(ways[1:], at_the_bottom))
    everyone_is_deep.wait()
    return at_the_bottom()


def crash() -> None:
    time.sleep(0.05)
    ctypes.string_at(0x45)


rng = random.Random(sys.argv[1])
threading.stack_size(256 << 10)  # keeps the core small
for _ in range(THREADS - 1):
    plan = (rng.choices(WAYS, k=LEVELS), lambda: time.sleep(60))
    threading.Thread(target=descend, args=plan, daemon=True).start()
descend(rng.choices(WAYS, k=LEVELS), crash)
