"""A real ComfyUI server with the pack, on loopback. Run as a module, it is `make comfyui`."""

import json
import socket
import subprocess
import sys
import time
import uuid
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

import requests
import torch
import websocket
from skimage import data, io

from support import CACHE, ROOT
from support.host import COMFYUI, checkpoint
from support.weights import face_pack, second_pack


def command(base, *arguments):
    """Lays out a base directory with the pack, the test models and a photo, and gives the command to serve it."""
    links = {
        "custom_nodes/myopia": ROOT,
        f"models/checkpoints/{checkpoint().name}": checkpoint(),
        **{f"models/insightface/models/{each.name}": each for each in (face_pack(), second_pack())},
    }
    for link, target in links.items():
        (base / link).parent.mkdir(parents=True, exist_ok=True)
        (base / link).unlink(missing_ok=True)
        (base / link).symlink_to(target)
    (base / "input").mkdir(exist_ok=True)
    io.imsave(base / "input/example.png", data.astronaut())
    flags = ["--listen", "127.0.0.1", "--disable-api-nodes", "--database-url", "sqlite:///:memory:"]
    return [sys.executable, str(COMFYUI / "main.py"), *flags, "--base-directory", str(base), *arguments]


@dataclass
class Run:
    """What the server said while it ran one prompt."""

    ending: str = ""
    error: str = ""
    outputs: dict = field(default_factory=dict)
    cached: list = field(default_factory=list)
    progress: list = field(default_factory=list)
    live: list = field(default_factory=list)  # what was sent to the panels while their nodes ran
    starts: dict = field(default_factory=dict)  # when each node began, and last when the run ended

    def seconds(self, node):
        return min(each for each in self.starts.values() if each > self.starts[node]) - self.starts[node]


class Server:
    def __init__(self, base, port, pid):
        self.base, self.url, self.pid = base, f"http://127.0.0.1:{port}", pid

    def get(self, path):
        response = requests.get(self.url + path, timeout=60)
        response.raise_for_status()
        return response

    def run(self, prompt, on_progress=lambda progress: None):
        client, run = uuid.uuid4().hex, Run()
        address = f"{self.url.replace('http', 'ws')}/ws?clientId={client}"
        with closing(websocket.create_connection(address, timeout=300)) as connection:
            queued = requests.post(f"{self.url}/prompt", json={"prompt": prompt, "client_id": client}, timeout=60)
            assert queued.ok and not queued.json()["node_errors"], queued.text
            while not run.ending:
                message = connection.recv()
                if isinstance(message, bytes):
                    continue
                kind, content = (json.loads(message)[key] for key in ("type", "data"))
                if kind in ("executing", "execution_success"):
                    run.starts[content.get("node")] = time.perf_counter()
                if kind == "progress":
                    run.progress.append(content)
                    on_progress(content)
                elif kind == "myopia.progress":
                    run.live.append(content["output"])
                elif kind == "executed":
                    run.outputs.setdefault(content["node"], content["output"])
                elif kind == "execution_cached":
                    run.cached = content["nodes"]
                elif kind in ("execution_success", "execution_error", "execution_interrupted"):
                    run.ending, run.error = kind.removeprefix("execution_"), content.get("exception_message", "")
        return run

    def interrupt(self):
        requests.post(f"{self.url}/interrupt", timeout=60).raise_for_status()

    def files(self, run, node):
        assert run.ending == "success", run.error
        return [self.base / each["type"] / each["subfolder"] / each["filename"] for each in run.outputs[node]["images"]]


@contextmanager
def listening(command_for, log, **options):
    """Starts the command for a free port, and gives that and its process once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with log.open("w") as file:
        process = subprocess.Popen(command_for(str(port)), stdout=file, stderr=file, **options)
    try:
        deadline = time.monotonic() + 180
        while True:
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            try:
                requests.get(f"http://127.0.0.1:{port}", timeout=60)
                break
            except requests.ConnectionError:
                time.sleep(0.5)
        yield port, process.pid
    finally:
        process.kill()
        process.wait()


@contextmanager
def serving(base, *arguments, log="log.txt"):
    with listening(lambda port: command(base, "--port", port, *arguments), base / log) as (port, pid):
        yield Server(base, port, pid)


if __name__ == "__main__":
    device = [] if torch.accelerator.is_available() else ["--cpu"]
    sys.exit(subprocess.call(command(CACHE / "comfyui-home", *device, *sys.argv[1:])))
