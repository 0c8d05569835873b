"""Unspool's walk beside a shadow call stack, an instruction at a time. See docs/accuracy.md."""

import oracle
import pytest
from harness import compile_program


def assert_tables_are_followed(result):
    wrong = result.unexplained
    assert not wrong, "\n".join([f"{len(wrong)} disagreements, such as:", *map(str, wrong[:5])])


def assert_every_part_was_stepped(result, jumps):
    """The shadow stack found just the signals and jumps that the workload's source has."""
    assert result.totals["signals"] == 4
    assert result.totals["jumps"] == jumps
    assert result.totals["threads"] >= 1
    assert result.totals["deepest"] >= 12


def test_a_native_slice(tmp_path):
    result = oracle.step_through(oracle.RUNS["amd64"], tmp_path, oracle.ESSENTIAL_PARTS, "--brisk")
    assert result.totals["described"] >= 5000
    assert_every_part_was_stepped(result, jumps=6)
    assert_tables_are_followed(result)


def test_a_planted_wrong_table_is_caught(tmp_path):
    program = compile_program(tmp_path / "miscounted", "miscounted.c")
    result = oracle.examine(oracle.RUNS["amd64"], program, [], "--brisk")
    (caught,) = result.unexplained
    assert caught.truth[0]["function"] == "miscounted"
    assert caught.truth[1]["function"] == "main"
    assert caught.frames_in_common == 1


@pytest.mark.large
@pytest.mark.parametrize("name", [name for name in oracle.RUNS if name != "amd64"])
def test_each_cpu_briskly(name, tmp_path):
    result = oracle.step_through(oracle.RUNS[name], tmp_path, oracle.ESSENTIAL_PARTS, "--brisk")
    assert result.totals["addresses"] >= 5000
    assert_every_part_was_stepped(result, jumps=6)
    assert_tables_are_followed(result)


@pytest.mark.large
@pytest.mark.parametrize("name", ["arm64-bare", "ppc64le-bare", "s390x-bare"])
def test_tracing_stands_in_for_every_table(name, tmp_path):
    how = oracle.BARE_RUNS[name]
    result = oracle.step_through(how, tmp_path, how.essential_parts, "--brisk")
    assert result.totals["described"] == 0
    assert oracle.count_addresses(result.disagreements) < 0.01 * result.totals["addresses"]


@pytest.mark.soak
@pytest.mark.parametrize("name", oracle.RUNS)
def test_each_cpu_at_every_instruction(name, tmp_path):
    how = oracle.RUNS[name]
    result = oracle.step_through(how, tmp_path, how.all_parts)
    agreeing = result.totals["described"] - oracle.count_addresses(result.described)
    assert agreeing >= (5000 if how.target.qemu else 20000)
    assert_every_part_was_stepped(result, jumps=7)
    assert_tables_are_followed(result)
