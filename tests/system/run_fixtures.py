"""The fixtures of the tests of `unspool run` and `unspool capture`, which load this as a plugin."""

import pytest
from harness import compile_program


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("run") / "cases", "run_cases.c")


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
