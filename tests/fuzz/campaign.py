"""Runs the fuzzing targets, one to a core, and prints what came of each."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, ROOT, run
from parsers import SOURCES, sources_of
from seeds import LARGEST, STEADY, make_seeds

FUZZ = BUILD / "fuzz"
KEPT = ROOT / "tests" / "fuzz" / "kept"

# Most inputs take milliseconds. One that walks all the frames that a crash may have takes seconds.
LIMITS = f"-max_len={LARGEST}", "-timeout=10", "-malloc_limit_mb=512", "-rss_limit_mb=2048"

# What was compared would guide the mutations too, and some of that is addresses.
CHECK_RUNS = 6000
REPEATABLY = "-seed=1", "-use_cmp=0", "-use_memmem=0", "-reload=0", f"-runs={CHECK_RUNS}"

# The numbers at which arithmetic goes wrong: as integers, in LEB128 and as text.
EXTREMES = {
    *(r"\xff" * size + last for size in (3, 7) for last in (r"\xff", r"\x7f")),
    *(r"\x00" * size + r"\x80" for size in (3, 7)),
    *(r"\xff" * 4 + r"\x0f", r"\xff" * 9 + r"\x01", r"\x80" * 9 + r"\x7f"),
    *(
        text % (2**bits - less)
        for text in ("%d", "-%d", "%x")
        for bits in (31, 32, 63, 64)
        for less in (0, 1)
    ),
}


@dataclass
class Outcome:
    target: str
    executions: int = 0
    seconds: float = 0
    finding: str = ""  # the end of libFuzzer's log
    lines: tuple[int, int] | None = None  # covered, and in all


def existing(*folders: Path) -> list[Path]:
    return [folder for folder in folders if folder.is_dir()]


def made(*names: str) -> Path:
    folder = FUZZ.joinpath(*names)
    folder.mkdir(parents=True, exist_ok=True)
    return Path(folder)


def dictionary_for(target: str) -> Path:
    """The words that a parser looks for are in its source."""
    text = "".join(re.sub("#include.*", "", path.read_text()) for path in sources_of(target))
    literals = re.findall(r"""'\\?.'|"((?:[^"\\\n]|\\.)*)\"""", text)
    words = {word for word in literals if 1 < len(word) < 32 and not re.search(r"[%\\]", word)}
    path = made("dictionaries") / target
    path.write_text("".join(f'"{word}"\n' for word in sorted(words | EXTREMES)))
    return path


def run_fuzzer(outcome: Outcome, program: list[object], *arguments: object) -> str:
    """Notes any finding, and returns the log."""
    target = outcome.target
    scratch, log = made("scratch", target), made("logs") / target
    findings = f"-artifact_prefix={made('findings', target)}/"
    command = [*program, f"--target={target}", findings, *LIMITS, *arguments]
    settings = {
        "TMPDIR": str(scratch),
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "LLVM_PROFILE_FILE": str(made("profiles") / f"{target}.raw"),
    }
    with log.open("w") as output:
        status = subprocess.call([*map(str, command)], stderr=output, env=os.environ | settings)
    shutil.rmtree(scratch)
    said = log.read_text(errors="replace")
    if status != 0:
        telling = [line for line in said.splitlines() if not re.match(r"#\d|INFO|stat::", line)]
        outcome.finding = "\n".join(telling[-150:]) or f"it ended with status {status}"
    return said


def fuzz(outcome: Outcome, *arguments: object) -> None:
    started = time.monotonic()
    log = run_fuzzer(outcome, [FUZZ / "sanitized" / "fuzzer"], "-print_final_stats=1", *arguments)
    outcome.seconds += time.monotonic() - started
    outcome.executions += sum(map(int, re.findall(r"number_of_executed_units: (\d+)", log)))


def replay_in_valgrind(outcome: Outcome, *arguments: object) -> None:
    """It sees what the sanitizers cannot: the use of memory that was never written."""
    program = ["valgrind", "--quiet", "--error-exitcode=1", FUZZ / "measured" / "fuzzer"]
    run_fuzzer(outcome, program, "-runs=0", "-timeout=600", "-rss_limit_mb=0", *arguments)


def lines_covered(target: str) -> tuple[int, int]:
    """In the last replay."""
    raw, profile = (made("profiles") / f"{target}.{suffix}" for suffix in ("raw", "profdata"))
    run("llvm-profdata", "merge", "--output", profile, raw)
    program = f"--instr-profile={profile}", FUZZ / "measured" / "fuzzer", *sources_of(target)
    (made("coverage") / target).write_text(run("llvm-cov", "show", *program).stdout)
    (summary,) = json.loads(run("llvm-cov", "export", "--summary-only", *program).stdout)["data"]
    return summary["totals"]["lines"]["covered"], summary["totals"]["lines"]["count"]


def explore(target: str, seconds: int) -> Outcome:
    outcome = Outcome(target)
    folders = existing(made("corpus", target), KEPT / target, FUZZ / "seeds" / target)
    duration = f"-max_total_time={seconds}" if seconds > 0 else "-runs=0"
    favour_the_quick = "-entropic_scale_per_exec_time=1"
    fuzz(
        outcome,
        "--sparing",
        duration,
        favour_the_quick,
        f"-dict={dictionary_for(target)}",
        *folders,
    )
    if not outcome.finding:
        replay_in_valgrind(outcome, "--sparing", *folders)
    if not outcome.finding:
        outcome.lines = lines_covered(target)
    return outcome


def check(target: str) -> Outcome:
    """Replays everything, and then mutates only what is the same in every run."""
    outcome, seeds = Outcome(target), FUZZ / "seeds" / target
    fuzz(outcome, "-runs=0", *existing(KEPT / target), seeds)
    if not outcome.finding and existing(KEPT / target):
        replay_in_valgrind(outcome, KEPT / target)
    if not outcome.finding:
        shutil.rmtree(made("checked", target))
        folders = existing(made("checked", target), KEPT / target, seeds / STEADY)
        fuzz(outcome, "--sparing", *REPEATABLY, f"-dict={dictionary_for(target)}", *folders)
    return outcome


def row_of(outcome: Outcome) -> str:
    row = f"{outcome.target:10} {outcome.seconds:7.0f} {outcome.executions:11,}"
    row += f" {bool(outcome.finding):9}"
    if outcome.lines:
        covered, count = outcome.lines
        row += f" {covered / count:7.1%} of {count:,}"
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"some of: {' '.join(SOURCES)}")
    parser.add_argument("--seconds", type=int, help="for each; without this, a brief fixed check")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(SOURCES):
        parser.error(f"there is no target {min(unknown)}; there are: {' '.join(SOURCES)}")

    print("Making seeds", flush=True)
    shutil.rmtree(made("scratch"))
    make_seeds(FUZZ / "seeds", FUZZ / "scratch")
    is_check = options.seconds is None
    print("target     seconds  executions  findings" + ("" if is_check else "   lines"), flush=True)
    outcomes = []
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for outcome in pool.map(
            lambda target: check(target) if is_check else explore(target, options.seconds),
            options.targets or SOURCES,
        ):
            print(row_of(outcome), flush=True)
            outcomes.append(outcome)

    failed = [outcome for outcome in outcomes if outcome.finding]
    for outcome in failed:
        print(f"\n== {outcome.target}\n{outcome.finding}")
    print(f"{len(outcomes) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
