"""A server on the loopback address that stands where InsightFace publishes its packs."""

import io
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.weights import face_pack


def _archive():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for each in face_pack().iterdir():
            archive.write(each, each.name)
    return file.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.server.state == "down":
            self.send_error(503)
            return
        archive = _archive()
        self.send_response(200)
        self.send_header("Content-Length", str(len(archive)))
        self.end_headers()
        self.wfile.write(archive[:1000] if self.server.state == "cut off" else archive)

    def log_message(self, *_):
        pass


@contextmanager
def fresh_install(home):
    """Gives the user an empty home and no chosen face model, and yields the server that packs now come from.

    It serves the tests' pack under any name, unless its `state` is "down" or "cut off". `asked` lists the requests.
    """
    with HTTPServer(("127.0.0.1", 0), _Handler) as server, pytest.MonkeyPatch.context() as patch:
        server.state, server.asked = "up", []
        address = f"http://127.0.0.1:{server.server_port}/"
        patch.setattr("insightface.utils.storage.MODEL_ZOO_RELEASE_DOWNLOAD_URL", address)
        patch.setattr("pathlib.Path.home", lambda: home)
        patch.setenv("no_proxy", "127.0.0.1")
        patch.delenv("MYOPIA_FACE_MODEL")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
