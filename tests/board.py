"""Fixtures that serve a log with stock TensorBoard, and look at it in headless Chromium.

Use them with `from tests.board import browser, dashboard, tensorboard  # noqa: F401`.
"""

import http.client
import json
import shutil
import time
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from dfgraph import board

PATIENCE_SECONDS = 120
CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome")
# Without these, Chromium calls its makers' servers whenever it starts.
OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
]


def get(url, route):
    """Return the body of TensorBoard's reply to a route such as `data/runs`."""
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.netloc, timeout=PATIENCE_SECONDS)
    try:
        connection.request("GET", address.path + route)
        reply = connection.getresponse()
        assert reply.status == 200, f"{route}: {reply.status} {reply.reason}"
        return reply.read()
    finally:
        connection.close()


def await_json(url, route):
    """Return a route's JSON once it is not empty: TensorBoard reads logs in the background."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := json.loads(get(url, route))):
        assert time.monotonic() < deadline, f"{route} stayed empty"
        time.sleep(0.2)
    return value


class GraphsDashboard:
    """The Graphs page, addressed by the full names of nodes and scopes."""

    def __init__(self, page):
        self.page = page

    def node(self, name):
        return self.page.locator(f"tf-graph-scene g.node[data-name={json.dumps(name)}]").first

    def is_drawn(self, name):
        return self.node(name).is_visible()

    def wait_for(self, name):
        self.node(name).wait_for(state="visible")

    def expand(self, scope):
        self.wait_for(scope)
        self.node(scope).locator("> .nodeshape").dispatch_event("dblclick")


@pytest.fixture
def tensorboard():
    """A function that serves a log directory until the test ends, and returns the address."""
    with ExitStack() as servers:
        yield lambda logdir: servers.enter_context(board.serve(logdir, port=0)).url


@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, CHROMIUM_NAMES)), None)
    if executable is None:
        pytest.skip(f"no Chromium on PATH (looked for {', '.join(CHROMIUM_NAMES)})")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=executable, args=OFFLINE_FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def dashboard(browser, tensorboard):
    """A function that opens the Graphs page on a log directory."""
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    page.set_default_timeout(PATIENCE_SECONDS * 1000)

    def open_graphs(logdir):
        url = tensorboard(logdir)
        await_json(url, "data/plugin/graphs/info")
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page.goto(f"{url}#graphs")
        return GraphsDashboard(page)

    yield open_graphs
    page.close()
