import gc
import shutil
from contextlib import ExitStack

import pytest

from myopia_core.faces.packs import ATTACKERS_PACKS
from support.host import import_host
from support.server import serving
from support.weights import face_pack, second_pack

import_host()
gc.freeze()  # The adapter collects garbage whenever it borrows a model, and the imports are most of what there is.


@pytest.fixture(scope="session")
def restarted(server, tmp_path_factory):
    """A second server on the same folders. No variable names its face model, and the default set is on its disk."""
    for name, pack in zip(ATTACKERS_PACKS, (face_pack(), second_pack()), strict=True):
        shutil.copytree(pack, server.base / "models/insightface/models" / name, dirs_exist_ok=True)
    own_temp = "--temp-directory", str(tmp_path_factory.mktemp("restarted"))
    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("MYOPIA_FACE_MODEL")
            running = stack.enter_context(serving(server.base, "--cpu", *own_temp, log="restarted.txt"))
        yield running
