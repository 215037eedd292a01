"""One page at a time, kept for a whole module, as a page takes long to open.

A test of the editor alone runs on the newest front end. Mark one that touches the host with `pytest.mark.host`: its
`ui` and `server` then come once for each front end and renderer.
"""

import pytest

from videocanvas.tests.support.browser import NEWEST, OLDEST, open_comfy
from videocanvas.tests.support.editor import Driver

HOSTS = [f"{version} {renderer}" for version in (NEWEST, OLDEST) for renderer in ("classic", "nodes_2")]


def pytest_generate_tests(metafunc):
    if "host" in metafunc.fixturenames:
        hosts = HOSTS if metafunc.definition.get_closest_marker("host") else HOSTS[:1]
        metafunc.parametrize("host", hosts, indirect=True, scope="module")


@pytest.fixture(scope="module")
def host(request):
    return request.param.split()


@pytest.fixture(scope="module")
def server(host, server_with):
    return server_with(host[0])


@pytest.fixture(scope="module")
def comfy_page(host, browser, server):
    page, errors = open_comfy(browser, server.url, vue_nodes=host[1] == "nodes_2")
    assert page.evaluate("window.__COMFYUI_FRONTEND_VERSION__") == host[0]
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.set_default_timeout(15_000)
    page.on("dialog", lambda dialog: dialog.accept())  # on leaving unsaved workflows
    yield page, errors
    page.close()


@pytest.fixture
def ui(comfy_page):
    """Its `errors` must be none in the end."""
    page, errors = comfy_page
    (driver := Driver(page)).errors = errors
    yield driver
    page.unroute_all(behavior="ignoreErrors")
    page.mouse.up()
    driver.dismiss_toasts()
    found, errors[:] = errors[:], []
    assert found == []
