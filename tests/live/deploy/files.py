"""Reading what is in deploy/."""

import json
import os
import shlex
import subprocess
from functools import cache

import yaml

from placerd.local.programs import conda_program
from tests import CHECKOUT

DEPLOY = CHECKOUT / "deploy"
SECRETS = {"PLACERD_TOKEN": "a-token-that-is-only-for-these-tests", "GRAFANA_PASSWORD": "secret"}


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def output_of(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compose_config(secrets):
    compose = conda_program("docker-compose", "docker-compose")
    command = compose, "--file", DEPLOY / "compose.yaml", "config", "--format=json"
    return run(*command, env={"PATH": os.environ["PATH"], **secrets})


@cache
def services():
    done = compose_config(SECRETS)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


@cache
def manifests():
    kubectl = conda_program("kubectl", "kubernetes-client")
    return list(yaml.safe_load_all(output_of(kubectl, "kustomize", DEPLOY / "kubernetes")))


def instructions(name):
    """The words of each of the Dockerfile's instructions with this name."""
    lines = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "").splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith(f"{name} ")]


def image_settings():
    pairs = (word.split("=") for words in instructions("ENV") for word in words)
    return {name: value for name, value in pairs if name.startswith("PLACERD_")}


def unit_text(name):
    """With its drop-ins."""
    folder = DEPLOY / "systemd"
    files = folder / f"{name}.service", *folder.glob(f"{name}-exec.conf")
    return "\n".join(file.read_text() for file in files)


def unit_arguments(name):
    """What a unit passes to placerd."""
    lines = unit_text(name).splitlines()
    *_, start = (line for line in lines if line.startswith("ExecStart="))
    return shlex.split(start)[1:]
