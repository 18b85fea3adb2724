import pytest

from support.host import import_host
from support.server import serving

import_host()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("comfyui"), "--cpu") as running:
        yield running
