"""One page for each renderer and module, as a page takes long to open."""

import pytest

from videocanvas.tests.support.browser import open_comfy
from videocanvas.tests.support.editor import Driver


@pytest.fixture(scope="module", params=["classic", "nodes_2"])
def comfy_page(request, browser, server):
    page, errors = open_comfy(browser, server.url, vue_nodes=request.param == "nodes_2")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.set_default_timeout(15_000)
    yield page, errors
    page.close()


@pytest.fixture
def ui(comfy_page):
    """Its `errors` must be none in the end."""
    page, errors = comfy_page
    errors.clear()
    (driver := Driver(page)).errors = errors
    yield driver
    page.unroute_all(behavior="ignoreErrors")
    page.mouse.up()
    assert errors == []
