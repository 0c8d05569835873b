"""Runs the oracle and prints the table of docs/accuracy.md, or the disagreements behind it."""

import argparse
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import oracle
from harness import BUILD

COLUMNS = ["Run", "Steps", "Described addresses", "Agree", "Listed", "Unexplained"]
COLUMNS += ["All addresses", "Agree"]
EVERY_RUN = oracle.RUNS | oracle.BARE_RUNS
SAMPLE_COLUMNS = ["Sample", "Unspool", "eu-stack"]


def parse_arguments():
    parser = argparse.ArgumentParser(prog="make oracle RUNS=", description=__doc__)
    add = parser.add_argument
    add("runs", nargs="*", metavar="RUN", help=f"by default all: {', '.join(EVERY_RUN)}")
    add("--brisk", action="store_true", help="the essential parts, and each call once")
    add("--parts", type=lambda text: text.split(","), help=f"of {','.join(oracle.ALL_PARTS)}")
    add("--causes", action="store_true", help="count disagreements by the last right frame")
    add("--verbose", action="store_true", help="print each disagreement that is not listed")
    add("--listed", action="store_true", help="with either, include those that are listed")
    add("--keep", metavar="MODULE+OFFSET", help="keep the snapshot taken there")
    add("--eu-stack", type=int, metavar="N", help="give eu-stack every Nth distinct address")
    arguments = parser.parse_args()
    if unknown := set(arguments.runs) - set(EVERY_RUN):
        parser.error(f"no run is called {unknown.pop()}")
    return arguments


def share(part, whole):
    """Rounded down, so that only all is 100%."""
    return f"{part * 10000 // whole / 100:.2f}%" if whole else "-"


def pcs(frames):
    return [frame["pc"] for frame in frames]


def eu_stack_pcs(result, core):
    command = ["eu-stack", "--quiet", "--core", core, "--executable", result.program]
    environment = {"PATH": os.environ["PATH"], "DEBUGINFOD_URLS": ""}
    text = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    mask = ~1 if result.run.target.cpu == "arm" else ~0
    return [int(pc, 16) & mask for pc in re.findall(r"^#\d+ +(0x\w+)", text.stdout, re.MULTILINE)]


def sample_cells(result):
    """eu-stack prints no stack pointers, so here both are judged on their pcs alone."""
    ours = theirs = 0
    for kept in result.kept:
        ours += pcs(kept["walked"]) == pcs(kept["truth"])
        theirs += eu_stack_pcs(result, kept["path"]) == pcs(kept["truth"])
        Path(kept["path"]).unlink()
    size = len(result.kept)
    # It does not read SFrame, and would have used the .eh_frame that Unspool was denied.
    theirs = "-" if result.run.sframe_only or not result.run.has_tables else share(theirs, size)
    return [f"{size:,}", share(ours, size), theirs]


def cells(result):
    described, addresses = result.totals["described"], result.totals["addresses"]
    wrong = oracle.count_addresses(result.described)
    unexplained = oracle.count_addresses(result.unexplained)
    return [
        result.run.name,
        f"{result.totals['steps']:,}",
        f"{described:,}",
        f"{described - wrong:,}",
        f"{wrong - unexplained:,}",
        f"{unexplained:,}",
        f"{addresses:,}",
        share(addresses - oracle.count_addresses(result.disagreements), addresses),
    ]


def print_causes(result, disagreements):
    """A line for each function, or each 256 nameless bytes, from which a wrong step was made."""
    groups = defaultdict(list)
    for each in disagreements:
        frame, after = each.right_frames[-1], each.walked[each.frames_in_common :]
        outcome = f"wrong by {after[0]['unwound_by']}" if after else each.stop_reason
        notes = [frame["table"] or "no table", outcome, "jumping" * each.jumping]
        notes = ", ".join(filter(None, [*notes, each.wrong_table(result.run.name)]))
        groups[frame["path"], frame["function"] or frame["offset"] // 256, notes].append(each)
    for (_, _, notes), group in sorted(groups.items(), key=lambda item: -len(item[1])):
        frames = {each.right_frames[-1]["offset"]: each.right_frames[-1] for each in group}
        more = f" and {len(frames) - 1} more up to {max(frames):#x}" * (len(frames) > 1)
        print(f"{len(group):6} from {oracle.place(frames[min(frames)])}{more}  [{notes}]")


def print_details(result, arguments):
    name = result.run.name
    shown = [e for e in result.disagreements if arguments.listed or not e.wrong_table(name)]
    print(f"== {name}: {result.totals}")
    if arguments.verbose:
        print(*shown, sep="\n")
    if arguments.causes:
        print_causes(result, shown)
        for entry, count in Counter(each.wrong_table(name) for each in result.described).items():
            print(f"{count:6} described and {f'listed as {entry}' if entry else 'unexplained'}")


def measure(name, arguments):
    how, folder = EVERY_RUN[name], BUILD / "oracle-runs" / name
    folder.mkdir(parents=True, exist_ok=True)
    options = ["--folder", folder, "--sample", arguments.eu_stack or 0]
    options += ["--brisk"] * arguments.brisk + ["--keep", arguments.keep] * bool(arguments.keep)
    parts = arguments.parts or (how.essential_parts if arguments.brisk else how.all_parts)
    result = oracle.step_through(how, folder, parts, *options)
    return result, cells(result) + (sample_cells(result) if arguments.eu_stack else [])


def main():
    arguments = parse_arguments()
    columns = COLUMNS + (SAMPLE_COLUMNS if arguments.eu_stack else [])
    rows, unexplained = [], 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        names = arguments.runs or EVERY_RUN
        for result, row in pool.map(lambda name: measure(name, arguments), names):
            rows.append(row)
            unexplained += len(result.unexplained)
            if arguments.verbose or arguments.causes:
                print_details(result, arguments)
            if arguments.keep and result.kept:
                print("kept", result.kept[-1]["path"])
    for row in columns, ["---"] + ["--:"] * (len(columns) - 1), *rows:
        print(f"| {' | '.join(row)} |")
    return 1 if unexplained else 0


if __name__ == "__main__":
    sys.exit(main())
