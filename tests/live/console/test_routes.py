"""The routes that the console needs, without a browser."""

from tests.support.daemon import WITHOUT_PROXIES


def test_the_page_has_a_strict_policy_and_only_its_own_files_are_served(site):
    with WITHOUT_PROXIES.open(f"http://{site.leader.address}/") as reply:
        policy = reply.headers["Content-Security-Policy"]
    assert "default-src 'none'; script-src 'self';" in policy and "unsafe" not in policy
    assert site.leader.request("/console/app.js")[0] == 200
    assert site.leader.request("/console/missing.js")[0] == 404


def test_a_wrong_parameter_or_seq_is_refused(site):
    assert site.leader.request("/v1/decisions?outcom=placed")[0] == 400
    assert site.leader.request("/v1/decisions/1")[0] == 404  # that one is an ack
    assert site.leader.request("/v1/decisions/999999")[0] == 404
