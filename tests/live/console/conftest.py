from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from playwright.sync_api import Error, expect

from tests.live.console import stack
from tests.live.console.lab import Lab
from tests.support import LiveCell
from tests.support.waiting import wait_until

PATIENCE_MS = 60_000
WIDE = {"width": 1280, "height": 720}
_LESSER_TOKENS = """
- {name: reader, role: read, token: reader}
- {name: shop, role: write, token: shop, owner: shop}
"""
_REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (e) => console.error(`violates ${e.violatedDirective}`))
"""


# Not for the session: Playwright holds this thread's event loop, which later tests need.
@pytest.fixture(scope="package")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with stack.browser() as running:
        yield running


@pytest.fixture(scope="package")
def site(servers, tmp_path_factory):
    """A populated cell. The console is served by its standby, where it must work just as well."""
    folder = tmp_path_factory.mktemp("console")
    (folder / "tokens").write_text(_LESSER_TOKENS)
    with LiveCell(servers, folder) as cell:
        daemons = [cell.start(token=stack.TOKEN, tokens_file=folder / "tokens") for _ in range(2)]
        wait_until(lambda: all(each.health()["ok"] for each in daemons), "two daemons")
        roles = wait_until(lambda: _by_role(daemons), "a leader and a standby")
        stack.populate(cell, roles["standby"])
        yield SimpleNamespace(cell=cell, **roles)


@pytest.fixture(scope="package")
def lab(servers, tmp_path_factory):
    with LiveCell(servers, tmp_path_factory.mktemp("lab")) as cell:
        yield Lab(cell)


def _by_role(daemons):
    roles = {each.health()["role"]: each for each in daemons}
    return roles if roles.keys() == {"leader", "standby"} else None


class Visitor:
    """One person's browser. Whatever it logs, or fetches from elsewhere, fails the test."""

    def __init__(self, browser):
        self.daemon = None
        self.complaints = []
        self.tolerated = []
        self.context = browser.new_context(viewport=WIDE)
        self.context.set_default_timeout(PATIENCE_MS)
        self.context.add_init_script(_REPORT_VIOLATIONS)
        self.context.on("console", lambda message: self.complaints.append(message.text))
        self.context.on("weberror", lambda failure: self.complaints.append(str(failure.error)))
        self.context.on("dialog", lambda dialog: self.complaints.append(dialog.message))
        self.context.on("request", self._check)
        self.page = self.context.new_page()

    def _check(self, request):
        origin, _, path = request.url.partition("#")[0].removeprefix("http://").partition("/")
        is_own = origin == self.daemon.address and path.split("/")[0] in ("", "console", "v1")
        if not is_own or stack.TOKEN in path:
            self.complaints.append(f"fetched {request.url}")

    @contextmanager
    def visiting(self, daemon):
        self.daemon, self.tolerated, self.complaints = daemon, [], []
        yield
        page = self.page
        with suppress(Error):
            print(page.locator("body").inner_text())  # shown on failure
            page.evaluate("sessionStorage.clear(); localStorage.clear()")
        page.goto("about:blank")
        page.unroute_all(behavior="ignoreErrors")
        page.emulate_media(color_scheme="light")
        page.set_viewport_size(WIDE)
        assert [c for c in self.complaints if not any(t in c for t in self.tolerated)] == []

    def open(self, fragment, unlocked=False):
        if unlocked:
            self.page.goto(f"http://{self.daemon.address}/#token={stack.TOKEN}")
            expect(self.page.get_by_role("button", name="Lock", exact=True)).to_be_visible()
        self.page.goto(f"http://{self.daemon.address}/#/{fragment}")
        return self.page


@pytest.fixture(scope="package")
def regular(browser):
    """One tab for all tests, since opening one costs as much as most of them."""
    return Visitor(browser)


@pytest.fixture
def visitor(regular, site):
    with regular.visiting(site.standby):
        yield regular


@pytest.fixture
def tester(regular, lab):
    """A visitor of the lab, which is emptied afterwards."""
    with regular.visiting(lab.daemon):
        yield regular
    lab.clear()


@pytest.fixture
def time_traveller(browser, lab):
    """A tester whose clock is three hours fast, and can be put forward."""
    visitor = Visitor(browser)
    with visitor.context:
        visitor.context.clock.install(time=datetime.now(UTC) + timedelta(hours=3))
        with visitor.visiting(lab.daemon):
            yield visitor
    lab.clear()
