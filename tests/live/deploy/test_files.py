"""Each file in deploy/, read by the program that it is meant for."""

import shutil
import sys
from pathlib import Path

import pytest
import yaml

from placerd.local import KafkaServer
from tests import CHECKOUT
from tests.live.deploy.files import (
    DEPLOY,
    compose_config,
    instructions,
    output_of,
    run,
    services,
    unit_text,
)
from tests.support.debian import debian_program

pytestmark = pytest.mark.deploy
UNITS = sorted((DEPLOY / "systemd").glob("*.service"))


def test_the_files_that_the_image_copies_are_let_through_and_build_the_package(tmp_path):
    allowed = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    copies = [words for words in instructions("COPY") if not words[0].startswith("--from")]
    for *sources, target in copies:
        for source in sources:
            assert f"!{source}" in allowed
            copy = shutil.copytree if (CHECKOUT / source).is_dir() else shutil.copy
            copy(CHECKOUT / source, tmp_path / target)
    output_of(sys.executable, "-m", "hatchling", "build", "--target=wheel", cwd=tmp_path)
    [install] = instructions("RUN")
    assert (tmp_path / install[install.index("--constraint") + 1]).exists()


def test_the_image_runs_as_a_numbered_user_other_than_root():
    [[user]] = instructions("USER")
    assert all(int(number) > 0 for number in user.split(":"))


def test_compose_mounts_what_exists_and_publishes_only_on_loopback():
    for service in services().values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        for volume in service.get("volumes", ()):
            assert volume["type"] == "volume" or any(Path(volume["source"]).iterdir())
        if build := service.get("build"):
            assert Path(build["context"], build["dockerfile"]) == DEPLOY / "Dockerfile"


def test_compose_has_no_default_secrets():
    done = compose_config({"GRAFANA_PASSWORD": "secret"})
    assert done.returncode and "PLACERD_TOKEN" in done.stderr


def test_prometheus_scrapes_and_alerts_the_services_of_compose():
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    jobs = config["scrape_configs"] + config["alerting"]["alertmanagers"]
    targets = {each for job in jobs for group in job["static_configs"] for each in group["targets"]}
    assert targets == {"placerd-1:9464", "placerd-2:9464", "alerts:9465", "alertmanager:9093"}
    assert {target.partition(":")[0] for target in targets} <= services().keys()


def test_kafka_accepts_the_settings_that_compose_gives_it(tmp_path):
    config = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): value
        for name, value in services()["kafka"]["environment"].items()
    }
    KafkaServer(tmp_path, config=config | {"log.dirs": tmp_path / "data"}).prepare()
    assert (tmp_path / "data/meta.properties").exists()


def test_alertmanager_accepts_its_configuration():
    amtool = debian_program("amtool", "prometheus-alertmanager")
    assert "SUCCESS" in output_of(amtool, "check-config", DEPLOY / "alertmanager/alertmanager.yml")


@pytest.mark.parametrize(
    ("unit", "with_drop_ins"),
    [*((unit, False) for unit in UNITS), (DEPLOY / "systemd/placerd-agent.service", True)],
    ids=lambda value: getattr(value, "stem", None),
)
def test_systemd_accepts_a_unit_and_finds_it_hardened(unit, with_drop_ins, tmp_path):
    analyze = shutil.which("systemd-analyze")
    assert analyze, "systemd-analyze is needed; on Debian it is in the package systemd"
    installed = tmp_path / unit.name
    text = unit_text(unit.stem) if with_drop_ins else unit.read_text()
    installed.write_text(text.replace("/opt/placerd", sys.prefix))
    verified = run(analyze, "verify", "--recursive-errors=no", installed)
    assert (verified.returncode, verified.stderr) == (0, "")
    output_of(analyze, "security", "--offline=true", "--threshold=20", installed)  # 2.0 of 10
