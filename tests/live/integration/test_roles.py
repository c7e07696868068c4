"""Every route with every role, what a write token cannot get round, and where `data` may go."""

import json
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from jsonschema import Draft202012Validator

from placerd.model.catalogue import COMMANDS, QUESTIONS
from placerd.service.http.routes import api_routes
from tests.offline.schema.published import load
from tests.support import LiveCell
from tests.support.api import call
from tests.support.events import place
from tests.support.waiting import wait_until

SECRET = "hunter2"
TOKENS = """
- {name: viewer, role: read, token: read}
- {name: agent-a, role: node, token: node, pattern: "a*"}
- {name: agent-b, role: node, token: other-node, pattern: b}
- {name: shop-ci, role: write, token: write, owner: shop, labels: {team: shop}}
- {name: bank-ci, role: write, token: bank, owner: bank}
- {name: root, role: admin, token: admin}
"""
CALLERS = (None, "wrong", "read", "node", "other-node", "write", "admin")
OPEN = (200, 200, 200, 200, 200, 200, 200)
ASKED = (200, 401, 200, 403, 403, 200, 200)
# By the route's name: an example of its path and body, and each caller's status.
ROUTES = {
    "metrics": ("/metrics", None, OPEN),
    "healthz": ("/healthz", None, OPEN),
    "readyz": ("/readyz", None, OPEN),
    "query": ("/v1/query", {"type": "query.workloads"}, ASKED),
    "status": ("/v1/status", None, ASKED),
    "decisions": ("/v1/decisions", None, ASKED),
    "decision": ("/v1/decisions/{seq}", None, ASKED),
    "events": ("/v1/events", place("tried", dry_run=True), (401, 401, 403, 403, 403, 200, 200)),
    "assignments": ("/v1/nodes/a/assignments", None, (401, 401, 403, 200, 403, 403, 200)),
}
SERVED = {route.kwargs["name"]: route for route in api_routes(Mock(), Mock(), Mock(), Mock())}
VAULT = place("vault", data={"password": SECRET}, selector={"zone": "a"}, max_unavailable=1)


@pytest.fixture(scope="module")
def site(servers, tmp_path_factory):
    """The bank's vault is part of the way from one secret to another, and a third one waits."""
    folder = tmp_path_factory.mktemp("roles")
    (folder / "tokens").write_text(TOKENS)
    with LiveCell(servers, folder) as cell:
        cell.start_with_two_zones(tokens_file=folder / "tokens", log_level="debug")
        site = SimpleNamespace(cell=cell, daemon=cell.daemons[0], file=folder / "tokens")
        vault = VAULT | {"replicas": 3}
        send(site, "bank", vault)
        started = {"type": "replica.status", "workload": "vault", "node": "a", "state": "started"}
        cell.send("heartbeats", *(started | {"replica": number} for number in range(3)))
        wait_until(lambda: listed(site, "admin", "vault")["available"] == 3, "the reports")
        rolled = send(site, "bank", vault | {"id": "v2", "data": [SECRET]})[1]
        assert SECRET in json.dumps(rolled["revisions"]) and rolled["data"] == [SECRET]
        site.seq = rolled["seq"]
        assert (
            send(site, "bank", place("big", 999, data=SECRET, wait_s=999))[1]["hints"] is not None
        )
        send(site, "admin", place("unowned", data=SECRET))
        yield site


def request(site, token, path, body=None, headers=None):
    method = "POST" if body else "GET"
    return call(site.daemon.address, method, path, body, token, headers)


def send(site, token, event):
    status, _, body = request(site, token, "/v1/events", event)
    return status, json.loads(body)


def listed(site, token, name):
    body = request(site, token, "/v1/query", {"type": "query.workloads", "workload": name})[2]
    return json.loads(body)["workloads"][0]


@pytest.mark.parametrize("name", SERVED)
def test_every_route_with_every_role_answers_as_its_document_says(site, name):
    path, body, expected = ROUTES[name]
    path = path.format(seq=site.seq)
    document = load("openapi")
    [operation] = [
        each
        for at in document["paths"].values()
        for each in at.values()
        if each["operationId"] == name
    ]
    for token, status in zip(CALLERS, expected, strict=True):
        found, headers, reply = request(site, token, path, body)
        assert found == status, (token, reply)
        assert headers["Placerd-Cell"] == (site.cell.name if path.startswith("/v1/") else None)
        assert token in ("admin", "node") or SECRET.encode() not in reply
        if described := operation["responses"][str(status)]["content"].get("application/json"):
            schema = described["schema"] | {"components": document["components"]}
            Draft202012Validator(schema).validate(json.loads(reply))
    if path.startswith("/v1/"):
        assert request(site, "admin", path, body, {"Placerd-Cell": site.cell.name})[0] == 200
        status, headers, _ = request(site, "admin", path, body, {"Placerd-Cell": "caf\xe9"})
        assert (status, headers["Placerd-Cell"]) == (409, site.cell.name)


def test_an_event_for_another_cell_does_nothing(site):
    assert request(site, "admin", "/v1/events", place("lost"), {"Placerd-Cell": "x"})[0] == 409
    assert "duplicate" not in send(site, "admin", place("lost"))[1]
    assert request(site, None, "/v1/nothing")[1]["Placerd-Cell"] == site.cell.name


EXAMPLES = {
    "query.history": {"workload": "vault"},
    "query.explain": {"workload": "big", "node": "a"},
    "query.simulate": {"workload": "vault"},
    "query.fail": {"selector": {"zone": "a"}},
}


@pytest.mark.parametrize("token", [None, "read", "write"])
def test_no_question_or_decision_shows_anothers_data(site, token):
    for kind in QUESTIONS:
        status, _, body = request(site, token, "/v1/query", {"type": kind} | EXAMPLES.get(kind, {}))
        assert status == 200 and SECRET.encode() not in body, (kind, body)
    for output in site.cell.outputs("decisions"):
        status, _, body = request(site, token, f"/v1/decisions/{output['seq']}")
        assert SECRET.encode() not in body
        assert status == 404 or (b'"withheld"' in body) >= (SECRET in json.dumps(output))
    vault = listed(site, token, "vault")
    assert (vault["withheld"], vault["revisions"]) == (["data"], {"1": {"needs": {"cpu": 1}}})
    assert "data" not in vault
    on_a = {"type": "query.workloads", "node": "a"}
    assert request(site, token, "/v1/query", on_a)[0] == (403 if token else 401)
    assert request(site, token, "/v1/query", on_a | {"brief": True})[0] == 200
    assert SECRET not in site.daemon.log_file.read_text()


def test_an_owner_and_an_admin_see_it(site):
    for token in ("bank", "admin"):
        assert listed(site, token, "vault")["data"] == [SECRET]
        assert SECRET.encode() in request(site, token, f"/v1/decisions/{site.seq}")[2]
    assert listed(site, "bank", "unowned")["withheld"] == ["data"]


def test_a_write_token_stamps_its_name_owner_and_labels(site):
    event = place("cart", actor="root", labels={"team": "bank", "tier": "web"}, data="own")
    _, answer = send(site, "write", event)
    assert (answer["actor"], answer["owner"], answer["data"]) == ("shop-ci", "shop", "own")
    assert listed(site, "write", "cart")["labels"] == {"team": "shop", "tier": "web"}
    for number, labels in enumerate([None, {"team": None}]):
        send(site, "write", event | {"id": f"cart-{number}", "labels": labels, "owner": None})
        assert listed(site, "write", "cart")["labels"] == {"team": "shop"}
    assert send(site, "write", event | {"id": "odd", "labels": "team"})[0] == 400
    assert send(site, "write", event | {"id": "erase", "withheld": ["data"]})[0] == 400


def test_a_write_token_cannot_get_round_its_limits(site):
    before = [listed(site, "admin", name) for name in ("vault", "unowned")]
    for fields in ({"pin": ["a"]}, {"all_pools": True}, {"take_over": True}, {"owner": "bank"}):
        assert send(site, "write", place("mine") | fields)[0] == 403
    for number, fields in enumerate([{"take_over": 1}, {"take_over": "true"}, {"all_pools": 1}]):
        assert send(site, "write", VAULT | {"id": f"loose-{number}"} | fields)[0] == 400
    for kind in COMMANDS:
        assert send(site, "write", {"type": kind, "workload": "vault"})[0] == 403

    sync = {"sync": {"set": "shop", "digest": "0" * 32}}
    for name in ("vault", "unowned", "big"):
        same = {k: v for k, v in VAULT.items() if k != "id"} | {"replicas": 3, "data": [SECRET]}
        for event in (
            {"type": "workload.place"},
            {"type": "workload.place", "dry_run": True},
            {"type": "workload.scale", "replicas": 0},
            {"type": "workload.release"},
            {"type": "workload.release", "dry_run": True},
            {"type": "workload.release"} | sync,
            same | sync,
        ):
            _, answer = send(site, "write", event | {"workload": name})
            assert answer["outcome"] == "rejected", answer
            assert SECRET not in json.dumps(answer)
    assert [listed(site, "admin", name) for name in ("vault", "unowned")] == before
    assert site.daemon.ask("query.marks")["marks"] == []
    assert [each["workload"] for each in site.daemon.ask("query.workloads")["waiting"]] == ["big"]


def test_a_repeated_id_shows_nothing_of_a_later_owner(site):
    send(site, "write", place("sold"))
    sale = place("sold", data=SECRET, owner="bank", take_over=True) | {"id": "sale"}
    assert send(site, "admin", sale)[1]["actor"] == "root"
    _, again = send(site, "write", place("sold"))
    assert (again["duplicate"], again["withheld"]) == (True, ["data"])
    status, borrowed = send(site, "write", VAULT | {"id": "v2", "data": None})
    assert status == 400 and SECRET not in json.dumps([again, borrowed])


def test_a_write_token_cannot_scale_a_pin_past_the_checks(site):
    send(site, "admin", place("pinned", owner="shop", pin="b"))
    scale = {"type": "workload.scale", "workload": "pinned", "replicas": 999}
    assert send(site, "write", scale)[1]["outcome"] == "rejected"


def test_the_file_is_read_again_and_a_broken_one_changes_nothing(site):
    def status(token):
        code, _, body = request(site, token, "/v1/status")
        return code, json.loads(body).get("tokens_problem")

    site.file.write_text(TOKENS.replace("token: read", "token: dear"))
    assert (status("read"), status("dear")) == ((401, None), (200, None))
    for broken in ("", f"- {{name: x, {SECRET}", f"- {{{SECRET}: x}}"):
        site.file.write_text(broken)
        code, problem = status("dear")
        assert code == 200 and "tokens_file" in problem and SECRET not in problem
    site.file.unlink()
    assert "cannot read" in status("dear")[1]
    assert "keeping the tokens" in site.daemon.log_file.read_text()
    site.file.write_text(TOKENS)
    assert status("read") == (200, None)
