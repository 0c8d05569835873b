"""Stages `make install`, and builds programs against the result as its users would."""

import os
from pathlib import Path

from harness import BUILD, ROOT, run

PREFIX = Path("/opt/unspool")


def without_make():
    """The environment, less what the make that runs the tests has put there."""
    theirs = ("MAKEFLAGS", "MAKELEVEL", "MFLAGS", "BUILD", "CC", "CFLAGS")
    return {name: value for name, value in os.environ.items() if name not in theirs}


def make(target, destination, prefix=PREFIX):
    """Builds nothing, as other tests are using the build."""
    settings = f"BUILD={BUILD}", f"DESTDIR={destination}", f"PREFIX={prefix}"
    run("make", "-s", "--assume-old=all", target, *settings, cwd=ROOT, env=without_make())


class Stage:
    def __init__(self, destination):
        make("install", destination)
        self.destination = destination
        self.prefix = destination / PREFIX.relative_to("/")

    def pkg_config(self, *arguments):
        places = {
            "PKG_CONFIG_LIBDIR": str(self.prefix / "lib" / "pkgconfig"),
            "PKG_CONFIG_SYSROOT_DIR": str(self.destination),
        }
        return run("pkg-config", *arguments, env=os.environ | places).stdout.split()

    def flags_for(self, library):
        return *self.pkg_config("--cflags", "--libs", library), f"-Wl,-rpath,{self.prefix}/lib"

    def link_with_libunspool(self, output, source):
        """A library that was built with a sanitizer needs a program that is."""
        compiler = *os.environ.get("CC", "cc").split(), *os.environ.get("CFLAGS", "").split()
        strict = "-Wall", "-Wextra", "-Werror"
        run(*compiler, *strict, "-o", output, source, *self.flags_for("libunspool"))
        return output
