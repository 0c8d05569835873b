"""backup, restore and check, when one of their allocations fails."""

import itertools
import shutil
import struct

import pytest
from folder_kit import faults, query, unspoold
from harness import BUILD, run

pytest_plugins = ["folder_fixtures"]

ORDERS = struct.Struct("4i")  # as in tests/frail/allocator.c
strides = pytest.mark.parametrize(
    "stride", [pytest.param(307, marks=pytest.mark.large), pytest.param(41, marks=pytest.mark.soak)]
)


def failures(work, source, stride, *words):
    """Runs a command on a new copy of `source`, until no allocation is left to fail."""
    for spared in itertools.count(0, stride):
        shutil.rmtree(work, ignore_errors=True)
        shutil.copytree(source, work)
        (work / "orders").write_bytes(ORDERS.pack(1, spared, 0, 0))
        done = run(BUILD / "unspoold-frail", *words, cwd=work, status=None)
        assert done.returncode in (0, 1), (spared, done.stderr)
        assert done.returncode == 0 or "error: " in done.stderr, (spared, done.stdout)
        assert "lost" not in done.stdout and "LACKS" not in done.stdout, (spared, done.stdout)
        if not ORDERS.unpack((work / "orders").read_bytes())[2]:
            assert done.returncode == 0 and spared > 0
            return
        yield done.returncode == 0


@pytest.fixture
def source(data, tmp_path):
    (tmp_path / "source").mkdir()
    return data.rename(tmp_path / "source" / "data").parent


@strides
def test_a_backup_is_whole_either_way(source, tmp_path, stride):
    unspoold("backup", source / "data", source / "backup")
    work = tmp_path / "work"
    for _ in failures(work, source, stride, "backup", "backup", "--data", "data"):
        assert faults(work / "backup", "--dry-run") == []


@strides
def test_a_restore_is_whole_or_is_refused(source, tmp_path, stride):
    unspoold("backup", source / "data", source / "backup")
    work = tmp_path / "work"
    for is_done in failures(work, source, stride, "restore", "backup", "--data", "new"):
        said = unspoold("check", work / "new", "--dry-run", status=0 if is_done else None)
        assert said.returncode == 0 or said.stdout == ""


@strides
def test_a_check_finds_no_false_loss_and_the_next_one_mends_the_rest(source, tmp_path, stride):
    data, work = source / "data", tmp_path / "work"
    tables = "crash_groups", "reports", "crash_files", "resend_keys", "releases"
    before = [query(data, f"SELECT * FROM {table}") for table in tables]
    query(data, "DELETE FROM postings")
    query(data, "UPDATE crash_groups SET kept = 0")
    query(data, "UPDATE reports SET packed = zeroblob(length(packed)) WHERE crash = 1")
    min((data / "indexes").iterdir()).write_bytes(b"damaged")
    for is_done in failures(work, source, stride, "check", "--data", "data"):
        assert faults(work / "data") == [] or not is_done
        assert not (work / "data" / "strays").exists()
        assert [query(work / "data", f"SELECT * FROM {table}") for table in tables] == before
