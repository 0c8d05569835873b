"""The fixtures of the tests of backups and checks, which load this as a plugin."""

import shutil

import pytest
from daemon import Server
from folder_kit import KEPT_FOLDERS, check, survey, unpack
from harness import compile_program
from server_kit import settle


@pytest.fixture(scope="session")
def stocked(tmp_path_factory):
    """A folder with some of everything, as this build leaves it; and what a server says of it."""
    data, _ = unpack(KEPT_FOLDERS[-1], tmp_path_factory.mktemp("stocked"))
    with Server(data) as server:
        settle(server)
        whole = survey(server)
    check(data)  # which builds the indexes
    return data, whole


@pytest.fixture
def data(stocked, tmp_path):
    return shutil.copytree(stocked[0], tmp_path / "data")


@pytest.fixture
def whole(stocked):
    return stocked[1]


@pytest.fixture(scope="session")
def halter(tmp_path_factory):
    library = tmp_path_factory.mktemp("halting") / "halting.so"
    return compile_program(library, "halting.c", "-shared", "-fPIC", "-D_GNU_SOURCE")
