"""Finding things on a page, and getting between it and its daemon."""

from playwright.sync_api import expect

from tests.support.waiting import wait_until


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def stat(page, label):
    return page.locator(".stats > div", has=page.get_by_text(label, exact=True)).locator("dd")


def receipt(page):
    return page.get_by_label("Changes sent").locator(".notice")


def preview(form, saying):
    button(form, "Preview").click()
    expect(form.get_by_label("Preview")).to_contain_text(saying)


def add_field_expression(form, path):
    button(form, "Add an expression").click()
    second = form.get_by_label("Expression 2")
    second.get_by_label("Source").select_option("field")
    second.get_by_label("Field path").fill(path)
    return second


class Held:
    """Holds back the next request to `path` whose body has `text`. The test says what follows."""

    def __init__(self, page, path, text):
        self._page, self._text, self._route = page, text, None
        page.route(f"**/v1/{path}", self._take)

    def _take(self, route):
        if self._route is None and self._text in (route.request.post_data or ""):
            self._route = route
        else:
            route.fallback()

    @property
    def route(self):
        # Playwright calls its handlers only during a call of its own.
        return wait_until(lambda: self._page.evaluate("true") and self._route, "the request")
