"""Small Kubernetes objects, and importing them."""

import json

from placerd.importers import kubernetes
from tests.offline.importers.importing import Imported
from tests.tools.agreement.cases import HOSTNAME

GIB = 1 << 30
NO_SCHEDULE = {"effect": "NoSchedule"}
WEB = {"matchLabels": {"app": "web"}}


def node(name, labels=None, spec=None, **allocatable):
    status = {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110", **allocatable}}
    metadata = {"name": name, "labels": {HOSTNAME: name, **(labels or {})}}
    return {"kind": "Node", "metadata": metadata, "spec": spec, "status": status}


def container(cpu, **more):
    return {"name": "c", "resources": {"requests": {"cpu": cpu}}, **more}


def pod(name, labels=None, namespace=None, owner=None, status=None, **spec):
    owners = owner and [{"kind": owner[0], "name": owner[1]}]
    metadata = {"name": name, "namespace": namespace, "labels": labels, "ownerReferences": owners}
    spec = {"containers": [container(1)], **spec}
    return {"kind": "Pod", "metadata": metadata, "spec": spec, "status": status}


def controller(kind, replicas=None, **spec):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod("", **spec)["spec"]}
    spec = {"replicas": replicas, "template": template}
    return {"kind": kind, "metadata": {"name": "web"}, "spec": spec}


def machine(domain, **spec):
    template = {"spec": {"domain": domain, "evictionStrategy": "LiveMigrate"}}
    spec = {"template": template, "runStrategy": "Always", **spec}
    return {"kind": "VirtualMachine", "metadata": {"name": "vm"}, "spec": spec}


def run(*objects, before=()):
    return Imported(kubernetes, json.dumps({"kind": "List", "items": objects}), before)
