"""A server on the loopback address that stands for the Hugging Face hub."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import huggingface_hub
import pytest

COMMIT = "0" * 40


class _Handler(BaseHTTPRequestHandler):
    def _content(self):
        """None for what is not there."""
        api, name, rest = re.match(r"/(api/models/)?([^/]*/?[^/]*)(.*)", urlsplit(self.path).path).groups()
        if name not in self.server.repositories:
            return None
        folder = self.server.repositories[name]
        files = {each.relative_to(folder).as_posix(): each for each in folder.rglob("*") if each.is_file()}
        if not api:
            file = files.get(rest.split("/", 3)[-1])
            return file and file.read_bytes()
        if rest.startswith("/tree/"):
            tree = [
                {"type": "file", "path": key, "size": each.stat().st_size, "oid": _oid(each.read_bytes())}
                for key, each in files.items()
            ]
            return json.dumps(tree).encode()
        return json.dumps({"id": name, "sha": COMMIT, "siblings": [{"rfilename": key} for key in files]}).encode()

    def do_HEAD(self):
        self.server.asked.append(f"{self.command} {self.path}")
        content = self._content()
        refused = self.server.refused and self.path.endswith(self.server.refused)
        self.send_response(403 if refused else 404 if content is None else 200)
        if content is None:
            known = any(name in self.path for name in self.server.repositories)
            self.send_header("X-Error-Code", "EntryNotFound" if known else "RepoNotFound")
        self.send_header("Content-Length", str(len(content or b"")))
        self.send_header("ETag", _oid(content or b""))
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self._content() or b"")

    def log_message(self, *_):
        pass


def _oid(content):
    return hashlib.sha1(content).hexdigest()


def _only_loopback(request):
    assert request.url.host == "127.0.0.1", f"A test asked for {request.url}."


@contextmanager
def local_hub(cache):
    """Gives the hub's client an empty cache, and yields the server that it now asks.

    Its `repositories` are folders by their names. `asked` lists the requests. A path that ends in `refused` gets 403.
    """
    with HTTPServer(("127.0.0.1", 0), _Handler) as server, pytest.MonkeyPatch.context() as patch:
        server.repositories, server.asked, server.refused = {}, [], None
        address, constants = f"http://127.0.0.1:{server.server_port}", huggingface_hub.constants
        patch.setattr(constants, "ENDPOINT", address)
        patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}")
        patch.setattr(constants, "HF_HUB_CACHE", str(cache))
        patch.setattr("huggingface_hub.hf_api.api.endpoint", address)
        patch.setenv("no_proxy", "127.0.0.1")
        huggingface_hub.close_session()
        huggingface_hub.get_session().event_hooks["request"].append(_only_loopback)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
            huggingface_hub.close_session()
