"""The README's own commands, as a script that types them, and what they have to give."""

import re
import shlex

from debian_kit import URL
from harness import ROOT

README = (ROOT / "README.md").read_text()
SETTING_UP, *USING = re.findall(r"```sh\n(.*?)```", README, re.S)
(SAMPLE,) = re.findall(r"```text\n(.*?)```", README, re.S)

WAIT_FOR_THE_SERVER = f"curl -s --retry 30 --retry-delay 1 --retry-connrefused {URL}/healthz"
# By a part of the command. Every other one has to succeed.
STATUSES = {"./ledger": 128 + 11, "unspool compare": 4}
OUTPUTS = {
    "symbols upload": "unwind tables, names, lines, inlines",
    "submit crash.dmp": "largest_first",
    "token create": "Sentry DSN",
    "submit --spool": "in_euros",
    "unspool top": "2 groups, 3 crashes",
    "unspool search": "in_euros",
    "group resolve": "in_euros",
    "unspool delete": "erased 1 crash",
}


def commands():
    return "".join(USING).replace("\\\n", "").splitlines()


def as_typed(command):
    if "unspoold" in command:
        return f"{command}\nserver=$!; {WAIT_FOR_THE_SERVER}"
    if "unspool delete" in command:  # it asks only on a terminal
        return f"echo y | script --quiet --return --command {shlex.quote(command)} /dev/null"
    return command


def script():
    steps = (f'{as_typed(command)}\necho "[status $?]"' for command in commands())
    return "\n".join(("set +e; exec 2>&1", *steps, "kill $server; wait $server"))


def without_what_varies(backtrace):
    """Ids, the time, the columns' widths, and the lines of libc's source."""
    steady = re.sub(r"(pid|Thread) \d+|\S+Z$|:\d+(?= +libc)", "", backtrace, flags=re.M)
    return [" ".join(line.split()) for line in steady.splitlines()]


def check_transcript(transcript):
    """Of script(), on a machine with libc6-dbg."""
    results = re.findall(r"(.*?)\[status (\d+)\]", transcript, re.S)
    steps = dict(zip(commands(), results, strict=True))
    for command, (output, status) in steps.items():
        expected = next((STATUSES[part] for part in STATUSES if part in command), 0)
        assert int(status) == expected, f"{command}\n{output}"

    def output_of(part):
        (output,) = (output for command, (output, _) in steps.items() if part in command)
        return output

    for part, text in OUTPUTS.items():
        assert text in output_of(part), f"{part}\n{output_of(part)}"
    shown = without_what_varies(output_of("unspool walk"))
    absent = [line for line in without_what_varies(SAMPLE) if line not in shown]
    assert absent == ["…"], absent
