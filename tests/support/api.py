"""ComfyUI's own API, on a server that a test has started."""

import json
import time
import urllib.request


def call(server, path, body=None):
    request = urllib.request.Request(
        server.url + path, body and json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request) as response:
        return json.loads(response.read() or "null")


def until(condition):
    deadline = time.monotonic() + 180
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def post(server, workflow):
    prompt_id = call(server, "/prompt", {"prompt": workflow})["prompt_id"]
    return until(lambda: call(server, f"/history/{prompt_id}"))[prompt_id]
