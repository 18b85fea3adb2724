"""A server on the loopback address that stands where packs are published."""

import hashlib
import io
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.weights import face_pack, second_pack


def _archive(pack):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for each in pack.iterdir():
            archive.write(each, each.name)
    return file.getvalue()


def _content(path):
    if path.endswith(".onnx"):
        return next(face_pack().glob("scrfd*" if "scrfd" in path else "w600k*")).read_bytes()
    return _archive(second_pack() if "antelopev2" in path else face_pack())


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = _content(self.path)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()

    def do_GET(self):
        self.server.asked.append(self.path)
        if self.server.state == "down":
            self.send_error(503)
            return
        self.do_HEAD()
        content = _content(self.path)
        self.wfile.write(content[:1000] if self.server.state == "cut off" else content)

    def log_message(self, *_):
        pass


@contextmanager
def fresh_install(home):
    """Gives the user an empty home and no chosen face model, and yields the server that packs now come from.

    It serves the tests' packs under any name, unless its `state` is "down" or "cut off". `asked` lists the requests.
    """
    with HTTPServer(("127.0.0.1", 0), _Handler) as server, pytest.MonkeyPatch.context() as patch:
        server.state, server.asked = "up", []
        address = f"http://127.0.0.1:{server.server_port}/"
        patch.setattr("insightface.utils.storage.MODEL_ZOO_RELEASE_DOWNLOAD_URL", address)
        hub = "huggingface_hub.constants"
        patch.setattr(f"{hub}.HUGGINGFACE_CO_URL_TEMPLATE", address + "{repo_id}/resolve/{revision}/{filename}")
        patch.setattr("pathlib.Path.home", lambda: home)
        patch.setenv("no_proxy", "127.0.0.1")
        patch.delenv("MYOPIA_FACE_MODEL")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
