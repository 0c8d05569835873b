"""Keeps the tests apart from the machine's settings, and sanitizers' findings from going unseen."""

import os
import re
import resource
import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite(
    "harness", "daemon", "raw_minidump", "stacks", "table_kit", "emit_kit", "dwarf_kit", "web_kit"
)

pytest_plugins = ["back_ends"]

# Far more than any test needs: it turns a hang into a failure with a traceback.
PATIENCE_SECONDS = 600
SOAK_PATIENCE_SECONDS = 3600


def is_a_setting(name):
    ours = name.startswith("UNSPOOL_") and name != "UNSPOOL_BUILD"
    return ours or name.lower().endswith("_proxy") or name == "NO_COLOR"


@pytest.fixture(scope="session", autouse=True)
def isolation(tmp_path_factory):
    # Each xdist worker has a folder of its own inside the run's. They share one cache, so that
    # libc is indexed once.
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    # Only the soft limit, so that a test which wants a core can still ask for one.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    # A shell ignores these for a job in the background, and every child would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    with pytest.MonkeyPatch.context() as patch:
        for name in list(filter(is_a_setting, os.environ)):
            patch.delenv(name)
        patch.setenv("XDG_CACHE_HOME", str(shared / "cache"))
        patch.setenv("DEBUGINFOD_URLS", "")
        yield


@pytest.fixture(scope="session", autouse=True)
def sanitizer_logs(tmp_path_factory):
    """Where sanitizers write. Standard error would not do: nobody reads a worker's."""
    folder = tmp_path_factory.mktemp("sanitizers")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASAN_OPTIONS", f"log_path={folder}/report:allocator_may_return_null=1")
        patch.setenv("UBSAN_OPTIONS", f"log_path={folder}/report:print_stacktrace=1")
        excuses = f"suppressions={Path(__file__).parents[1]}/tools/races.supp"
        patch.setenv(
            "TSAN_OPTIONS", f"log_path={folder}/report:allocator_may_return_null=1:{excuses}"
        )
        yield folder
    fail_on_reports(folder)  # from servers that outlived their last test


def fail_on_reports(folder):
    reports = []
    for path in sorted(folder.iterdir()):
        reports.append(path.read_text(errors="replace"))
        path.unlink()
    # LeakSanitizer works by ptrace, so in a process that is already traced it can only give up.
    findings = [text for text in reports if re.search("ERROR: |runtime error: |WARNING: Thr", text)]
    if findings:
        pytest.fail("\n".join(findings), pytrace=False)


@pytest.fixture(autouse=True)
def no_sanitizer_reports(sanitizer_logs):
    yield
    fail_on_reports(sanitizer_logs)


@pytest.fixture(autouse=True)
def no_hangs(request):
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test hangs"))
    is_long = request.node.get_closest_marker("soak")
    signal.alarm(SOAK_PATIENCE_SECONDS if is_long else PATIENCE_SECONDS)
    yield
    signal.alarm(0)
