"""`make install`: its files, and the man pages and completions that are made from --help."""

import os
import pty
import re
import select
import subprocess

import pytest
from daemon import PATIENCE
from harness import BUILD, ROOT, compile_program, functions, run, unspool, walk
from install_kit import PREFIX, Stage, make


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    return Stage(tmp_path_factory.mktemp("stage"))


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()]


def test_it_installs_under_the_prefix_and_uninstalls_only_its_own(tmp_path):
    destination = tmp_path / "a stage"
    prefix = destination / PREFIX.relative_to("/")
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin" / "other").touch()
    mask = os.umask(0o077)
    try:
        make("install", destination)
    finally:
        os.umask(mask)

    for path in set(destination.rglob("*")) - {prefix / "bin" / "other"}:
        assert path.is_relative_to(prefix) or prefix.is_relative_to(path)
        assert path.stat().st_mode & 0o046 == 0o044, f"{path} has the wrong mode"
    assert run(prefix / "bin" / "unspool", "--version").stdout == unspool("--version").stdout
    unit = (prefix / "lib/systemd/system/unspoold.service").read_text()
    assert f"\nExecStart={PREFIX}/bin/unspoold\n" in unit
    for template in *prefix.rglob("*.pc"), *prefix.rglob("man1/*"), *prefix.rglob("*.service"):
        assert not re.search(rf"@\w+@|{re.escape(str(tmp_path))}", template.read_text())

    make("uninstall", destination)
    assert files_in(destination) == [prefix / "bin" / "other"]


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_installed_pages_link_to_files_and_headings_that_exist(stage):
    link = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
    pages = (stage.prefix / "share" / "doc" / "unspool").rglob("*.md")
    links = [(page, *found) for page in pages for found in link.findall(page.read_text())]
    assert len(links) > 50
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), f"{page.name} links to {path}"
        assert not anchor or anchor in anchors_in(target), f"{page.name} links to {path}#{anchor}"


def test_the_capture_library_links_through_pkg_config(stage, tmp_path):
    flags = "-Wl,--no-as-needed", "-include", "unspool_capture.h"
    flags += stage.flags_for("libunspool-capture")
    program = compile_program(tmp_path / "simple", "simple.c", *flags)
    run(program, status=-11, env={"UNSPOOL_SPOOL": str(tmp_path / "spool")})
    (dump,) = (tmp_path / "spool").glob("*.dmp")
    assert functions(walk(dump)["crashing_thread"])[:3] == ["parse_row", "load", "main"]


def commands_in_the_source(program):
    """Found otherwise than the generator finds them, which is by reading --help."""
    sources = *(ROOT / "clients" / "cli").rglob("*.c"), *(ROOT / "server").glob("*.c")
    text = "".join(path.read_text() for path in sources)
    return {program, *re.findall(rf'"({program}(?: [a-z-]+)+)"', text)}


@pytest.mark.parametrize("program", ["unspool", "unspoold"])
def test_the_man_page_has_every_command_and_all_of_its_help(stage, program):
    page = stage.prefix / "share" / "man" / "man1" / f"{program}.1"
    assert run("mandoc", "-T", "lint", "-W", "warning", page).stdout == ""
    shown = re.sub(".\b", "", run("mandoc", "-T", "ascii", "-O", "width=1000", page).stdout)
    top, *parts = re.split(rf"^   ({program} .*)\n", shown, flags=re.M)
    sections = {program: top} | dict(zip(parts[::2], parts[1::2], strict=True))
    assert sections.keys() == commands_in_the_source(program)
    for command, section in sections.items():
        said = run(BUILD / program, *command.split()[1:], "--help").stdout
        for line in said.removeprefix("Usage: ").splitlines():
            assert " ".join(line.split()) in " ".join(section.split()), command


SHELLS = {
    "bash": ("bash --norc -i", "for f in {0}/bash-completion/completions/*; do . $f; done"),
    "zsh": ("zsh -f -i", "fpath+={0}/zsh/site-functions; autoload compinit; compinit -u -D"),
    "fish": ("fish -i", "set -p fish_complete_path {0}/fish/vendor_completions.d"),
}

# What is typed, and what it comes to.
COMPLETIONS = {
    "unspool wa\t--sy\tcra\t--js\tcra\t": "walk --symbols crash.dmp --json crash.dmp",
    "unspool symbols mi\t--li\t": "symbols missing --limit",
    "unspool symbols --product mi\t": "symbols --product mi",
    "unspool symbols up\t--exc\t": "symbols upload --exclude",
    "unspool group reso\t1 --i\t": "group resolve 1 --in",
    "unspool token create cre\t": "token create cre",
    "unspool run --output=cra\t": "run --output crash.dmp",
    "unspool run -- cat cra\t": "run -- cat crash.dmp",
    "unspool show cra\t": "show cra",
    "unspoold --open\t--data c\t": "--open-submit --data cellar",
    "unspoold bac\t--js\t": "backup --json",
}


def type_into(shell, lines, folder, env):
    terminal, far_end = pty.openpty()
    command = ["setsid", "--ctty", *shell.split()]
    streams = {"stdin": far_end, "stdout": far_end, "stderr": far_end}
    with subprocess.Popen(command, cwd=folder, env=env, **streams) as process:
        os.close(far_end)
        try:
            os.write(terminal, "".join(f"{line}\n" for line in [*lines, "exit"]).encode())
            while select.select([terminal], [], [], PATIENCE)[0] and os.read(terminal, 65536):
                continue
        except OSError:
            pass  # the shell has left
        finally:
            process.kill()
            os.close(terminal)


@pytest.mark.parametrize(
    "shell", ["bash", *(pytest.param(name, marks=pytest.mark.large) for name in ("zsh", "fish"))]
)
def test_tab_completes_commands_options_and_files(stage, tmp_path, shell):
    home, work, record = tmp_path / "home", tmp_path / "work", tmp_path / "record"
    (work / "cellar").mkdir(parents=True)
    (work / "crash.dmp").touch()
    # Or fish would start reading all the machine's man pages, in the background.
    (home / ".local/share/fish/generated_completions").mkdir(parents=True)
    for name in "unspool", "unspoold":
        (home / name).write_text(f'#!/bin/sh\necho "$*" >>{record}\n')
        (home / name).chmod(0o755)
    command, set_up = SHELLS[shell]
    env = {"PATH": f"{home}:{os.environ['PATH']}", "HOME": str(home), "TERM": "xterm"}
    type_into(command, [set_up.format(stage.prefix / "share"), *COMPLETIONS], work, env)
    ran = record.read_text().replace("=", " ").replace("/", "")  # in which the shells differ
    assert ran.splitlines() == [*COMPLETIONS.values()]
