"""ComfyUI's own API, on a server that a test has started."""

import asyncio
import json
import time
import urllib.error
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor

import aiohttp

MODEL, VAE, TEXT = (["model", slot] for slot in range(3))


def node(kind, **inputs):
    return {"class_type": kind, "inputs": inputs}


def sampler(seed, **more):
    settings = {"seed": seed, "steps": 1, "cfg": 1, "sampler_name": "euler", "scheduler": "simple", **more}
    inputs = {"model": MODEL, "conditions": ["encode", 0], "positive": TEXT, "negative": TEXT}
    return node("VideoCanvasSampler", **inputs | settings)


def rendering(canvas, seed=0, **options):
    """From a node that gives a canvas to Decode Video, on the sketch model. `options` go to Encode Conditions."""
    return {
        "canvas": canvas,
        "model": node("VideoCanvasSketchModel", prompt="any"),
        "encode": node("EncodeConditions", canvas=["canvas", 0], model=MODEL, vae=VAE, method="auto", **options),
        "sample": sampler(seed),
        "decode": node("DecodeVideo", latent=["sample", 0], vae=VAE, restore="auto"),
    }


def editor(width, height, length, *placements, **more):
    layout = {"version": 2, "width": width, "height": height, "length": length, "placements": placements, **more}
    return node("VideoCanvasEditor", layout=json.dumps(layout))


def save_video(prefix, source="decode"):
    return node("SaveVideo", video=[source, 0], filename_prefix=prefix, format="auto", codec="auto")


def call(server, path, body=None):
    request = urllib.request.Request(
        server.url + path, body and json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    try:
        with urllib.request.urlopen(request) as response:
            return json.loads(response.read() or "null")
    except urllib.error.HTTPError as error:
        error.msg += f": {error.read().decode()}"
        raise


def until(condition):
    deadline = time.monotonic() + 180
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def post(server, workflow):
    prompt_id = call(server, "/prompt", {"prompt": workflow})["prompt_id"]
    return until(lambda: call(server, f"/history/{prompt_id}"))[prompt_id]


def outputs_of(server, workflow):
    """Of a run that must succeed."""
    entry = post(server, workflow)
    assert entry["status"]["completed"], entry["status"]["messages"][-1][1].get("exception_message")
    return entry["outputs"]


def refusal_of(server, workflow):
    return post(server, workflow)["status"]["messages"][-1][1].get("exception_message", "")


def events_of(server, workflow):
    """What a browser is told of a run that must succeed, as kinds and their data."""

    async def listen():
        events, client = [], uuid.uuid4().hex
        async with aiohttp.ClientSession() as session, session.ws_connect(f"{server.url}/ws?clientId={client}") as ws:
            assert not call(server, "/prompt", {"prompt": workflow, "client_id": client})["node_errors"]
            async for message in ws:
                if message.type == aiohttp.WSMsgType.TEXT:
                    events.append((kind := message.json()["type"], data := message.json()["data"]))
                    assert kind != "execution_error", data["exception_message"]
                    if kind == "execution_success":
                        return events
        raise ConnectionError("the server went away")

    with ThreadPoolExecutor(1) as thread:  # Playwright may have an event loop running on this one
        return thread.submit(asyncio.run, listen()).result()


def path_of(server, file):
    return server.folder / file["type"] / file["subfolder"] / file["filename"]
