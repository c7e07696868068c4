"""The manifests, in a dry run against a real kube-apiserver."""

import pytest

from placerd.local.programs import conda_program
from tests.live.deploy.files import image_settings, manifests
from tests.tools.peer.kube import cluster

pytestmark = pytest.mark.deploy


def of_kind(kind):
    return [each for each in manifests() if each["kind"] == kind]


@pytest.fixture(scope="module")
def dry_run():
    programs = conda_program("kube-apiserver", "kubernetes-server", "etcd").parent
    with cluster(str(programs)) as kube:
        kube.create("/api/v1/namespaces", of_kind("Namespace"))

        def create(manifest):
            version, plural = manifest["apiVersion"], f"{manifest['kind'].lower()}s"
            root = "api" if version == "v1" else "apis"
            path = f"/{root}/{version}/namespaces/placerd/{plural}"
            kube.create(f"{path}?dryRun=All&fieldValidation=Strict", [manifest], workers=1)

        yield create


def pod_of(deployment, **changes):
    spec = deployment["spec"]["template"]["spec"] | changes
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one"}, "spec": spec}


def test_the_server_accepts_every_manifest_and_admits_the_pods_as_restricted(dry_run):
    namespaced = [each for each in manifests() if each["kind"] != "Namespace"]
    assert len(namespaced) == 6
    for manifest in [*namespaced, *map(pod_of, of_kind("Deployment"))]:
        dry_run(manifest)


def test_it_would_refuse_a_misspelt_field_or_a_pod_that_may_be_root(dry_run):
    deployment = of_kind("Deployment")[0]
    with pytest.raises(OSError, match="unknown field"):
        dry_run(deployment | {"spec": deployment["spec"] | {"replica": 2}})
    with pytest.raises(OSError, match="violates PodSecurity"):
        dry_run(pod_of(deployment, securityContext={}))


def test_selectors_and_ports_meet_the_pods():
    pods = [each["spec"]["template"] for each in of_kind("Deployment")]
    selectors = [each["spec"]["selector"] for each in of_kind("Service")]
    selectors += [e["spec"]["selector"]["matchLabels"] for e in of_kind("PodDisruptionBudget")]
    for selector in selectors:
        assert sum(selector.items() <= pod["metadata"]["labels"].items() for pod in pods) == 1
    for [container] in (pod["spec"]["containers"] for pod in pods):
        setting = "PLACERD_HTTP" if container["args"] == ["run"] else "PLACERD_ALERTS_HTTP"
        assert image_settings()[setting].endswith(f":{container['ports'][0]['containerPort']}")
