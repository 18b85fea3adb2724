import json
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from myopia_core.photos import save_photo
from support import CACHE, ROOT
from support.photos import face


@pytest.mark.skipif(
    not (CACHE / "webui").exists(), reason="make test installs into the old libraries, before Python 3.12"
)
def test_installing_adds_to_the_host_and_changes_nothing_that_it_had():
    before, after = (set((CACHE / f"webui/{name}.txt").read_text().split()) for name in ("before", "after"))
    added = {line.partition("==")[0] for line in after - before}
    assert before < after and "insightface" in added and not {"opencv-python", "onnxruntime"} & added


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_package_cloaks_from_outside_the_checkout(source, tmp_path):
    def run(*command, **options):
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    pip, wanted = [sys.executable, "-m", "pip", "--quiet"], f"git+{ROOT.as_uri()}"
    if source == "wheel":
        shutil.copytree(ROOT, tmp_path / "copy", ignore=shutil.ignore_patterns(".*", "out", "*.egg-info"))
        run(*pip, "wheel", "--no-deps", "./copy")
        [wanted] = tmp_path.glob("*.whl")
    run(*pip, "install", "--no-deps", "--target", "site", wanted)
    save_photo(face(), tmp_path / "me.png")
    # Without `site`, the checkout's own editable install is out of reach, and its libraries are on the path.
    paths = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])}
    protect = ["protect", "me.png", "--out", "out", "--steps", "1", "--size", "64", "--json"]
    assert json.loads(run(sys.executable, "-S", "site/bin/myopia", *protect, env=paths))["photos"][0]["rms"] > 0
