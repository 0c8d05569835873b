"""The image, which buildah builds and runs."""

import json
import os
import re
import signal
import subprocess

import pytest
from compose_kit import own_network, running, services_of
from daemon import PATIENCE, eventually
from debian_kit import (
    LONG,
    bare_debian,
    build_sample,
    check_a_crash_gets_its_backtrace,
    check_the_web_ui_is_served,
    libraries_loaded_on_first_use,
)
from harness import run

pytestmark = pytest.mark.soak


@pytest.fixture
def network(tmp_path):
    with own_network(tmp_path) as words:
        yield words


@pytest.fixture
def buildah(tmp_path):
    """The words that run it with no engine, and with a store apart from the machine's own."""
    store = tmp_path / "store"
    how = "env", "BUILDAH_ISOLATION=chroot", "BUILDAH_FORMAT=docker", "buildah"
    yield *how, "--root", store / "root", "--runroot", store / "run", "--storage-driver", "vfs"
    run("rm", "-rf", "--one-file-system", store)


def build_image(buildah, debian, service):
    """The base is a bare Debian from apt's mirror, so that no registry is needed."""
    base = run(*buildah, "from", "scratch").stdout.strip()
    run(*buildah, "add", base, debian.root, "/")
    run(*buildah, "config", *(f"--env={k}={v}" for k, v in debian.variables.items()), base)
    run(*buildah, "commit", "--rm", base, "debian:12")
    context = service["build"]["context"]
    recipe = "--file", f"{context}/{service['build']['dockerfile']}"
    run(*buildah, "build", "--pull-never", "--tag", "unspool", *recipe, context, timeout=LONG)


def test_the_image_serves_without_root_and_knows_its_health(
    buildah, network, tmp_path, record_property
):
    (service,) = services_of("compose.yaml").values()
    with bare_debian(tmp_path / "debian") as debian:
        build_image(buildah, debian, service)
    image = json.loads(run(*buildah, "inspect", "--type=image", "unspool").stdout)
    config = image["Docker"]["config"]
    assert [volume["target"] for volume in service["volumes"]] == list(config["Volumes"])
    assert [f"{port['target']}/tcp" for port in service["ports"]] == list(config["ExposedPorts"])
    container = run(*buildah, "from", "--pull-never", "unspool").stdout.strip()
    sample = f"--volume={build_sample(tmp_path / 'sample')}:/sample:ro"
    entering = *network, *buildah, "run", "--cap-drop=ALL", sample, container, "--"

    def inside(*words, **options):
        return run(*entering, *words, stdin=subprocess.DEVNULL, **options)

    form, *health_check = config["Healthcheck"]["Test"]
    assert form == "CMD" and inside(*health_check, status=None).returncode != 0
    with running(*entering, *config["Entrypoint"], stderr=subprocess.PIPE, text=True) as server:
        eventually(lambda: inside(*health_check, status=None).returncode == 0)
        pid = int(re.search(r"pid=(\d+)", run(*network, "ss", "-Hltnp").stdout)[1])
        assert os.stat(f"/proc/{pid}").st_uid == 7878
        token = inside("cat", "/data/admin-token").stdout.strip()
        check_a_crash_gets_its_backtrace(inside, token, "/sample")
        check_the_web_ui_is_served(inside)
        os.kill(pid, signal.SIGTERM)
        log = server.communicate(timeout=PATIENCE)[1]
        assert server.returncode == 0 and not re.search("warning|error", log, re.I), log

    for library in libraries_loaded_on_first_use():
        preloading = f"--env=LD_PRELOAD={library}", container, "--", "unspool", "--version"
        assert run(*buildah, "run", *preloading).stderr == ""
    size = sum(layer["size"] for layer in json.loads(image["Manifest"])["layers"])
    record_property("image", f"{size / 1e6:.0f} MB")
    assert size < 100e6
