import json
import os
import shutil
import subprocess
import sys
import sysconfig
from importlib.util import find_spec

import pytest

from myopia_core.dependencies import dependencies
from myopia_core.photos import save_photo
from support import CACHE, ROOT
from support.photos import portrait
from support.quick import READY, flags

needs_webui = pytest.mark.skipif(
    not (CACHE / "webui").exists(), reason="make test installs into the old libraries, before Python 3.12"
)


def test_every_line_of_the_dependencies_is_read_and_a_hosts_pip_is_given_none():
    def lines(name):
        return [line for line in (ROOT / name).read_text().splitlines() if line and not line.startswith("#")]

    declared = [line.split()[0] for line in lines("myopia_core/dependencies.txt")]
    assert [each.requirement for each in dependencies()] == declared
    assert all(find_spec(each.module) for each in dependencies())
    assert not lines("requirements.txt")


@needs_webui
def test_what_a_broken_uninstall_left_does_not_stop_the_install(tmp_path):
    for folder, text in {"~one-1.0": "Name: gone\nVersion: 1.0\n", "cut-1.0": "Name: cut\n", "empty-1.0": ""}.items():
        (tmp_path / f"{folder}.dist-info").mkdir()
        (tmp_path / f"{folder}.dist-info/METADATA").write_text(text)
    command, paths = [CACHE / "webui/bin/python", ROOT / "install.py"], os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, capture_output=True, text=True, env=paths)
    assert done.returncode == 0, done.stderr


@needs_webui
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
    save_photo(portrait(), tmp_path / "me.png")
    # Without `site`, the checkout's own editable install is out of reach, and its libraries are on the path.
    paths = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])}
    protect = ["protect", "me.png", "--out", "out", *flags(READY), "--json"]
    assert json.loads(run(sys.executable, "-S", "site/bin/myopia", *protect, env=paths))["photos"][0]["rms"] > 0
    # The list of dependencies and the report's template are in the package only if they are named as its data.
    assert json.loads(run(sys.executable, "-S", "site/bin/myopia", "doctor", "--json", env=paths))["versions"]["torch"]
    assert (tmp_path / "site/myopia_core/report/page.html.jinja").exists()
