"""Gets from conda-forge the programs that Debian 12 lacks."""

import fcntl
import shutil

from harness import BUILD, run


def installed(name, version, package=None):
    """The prefix of a package, which is put into the build folder when first asked for."""
    prefix = BUILD / f"{name}-{version}"
    mark = prefix / "installed"
    BUILD.mkdir(parents=True, exist_ok=True)
    with open(BUILD / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests run in parallel
        if not mark.exists():
            assert shutil.which("micromamba"), (
                f"this test needs {name} {version}, which it gets from conda-forge: "
                "put micromamba on the PATH"
            )
            shutil.rmtree(prefix, ignore_errors=True)
            wanted = ("--override-channels", "-c", "conda-forge", f"{package or name}={version}")
            run("micromamba", "create", "-y", "-p", prefix, *wanted, timeout=500)
            mark.touch()
    return prefix
