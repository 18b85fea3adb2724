import pytest

pytest.register_assert_rewrite("support")


def pytest_sessionstart(session):
    """Unpacks the face models before there are two workers to race for them."""
    if not hasattr(session.config, "workerinput"):
        from support.weights import second_pack

        second_pack()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests that share a ComfyUI stay on one worker, and so do those of any other file."""
    for item in items:
        in_host = item.path.parent.name in ("comfyui", "browser")
        item.add_marker(pytest.mark.xdist_group("comfyui" if in_host else item.path.stem))


@pytest.fixture(scope="session", autouse=True)
def downloads(tmp_path_factory):
    """Puts the metrics' weights where their libraries look, and keeps the tests out of the user's caches."""
    from support.weights import face_pack, fill_torch_home

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_HOME", str(fill_torch_home(tmp_path_factory.mktemp("torch"))))
        patch.setenv("MYOPIA_FACE_MODEL", str(face_pack()))
        patch.delenv("MYOPIA_KEYS", raising=False)
        yield


@pytest.fixture(scope="session")
def face_model():
    from myopia_core.faces.model import FaceModel
    from support.weights import face_pack

    return FaceModel(face_pack())


@pytest.fixture(scope="session")
def prior():
    """The built-in prior on the real VAE."""
    from myopia_core.backbone.devices import place
    from myopia_core.backbone.loading import load_backbone

    return load_backbone(None, place("cpu", "fp32"))


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    from support.pipelines import tiny_pipeline

    folder = tmp_path_factory.mktemp("tiny")
    tiny_pipeline("sd1").save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    from support.server import serving

    with serving(tmp_path_factory.mktemp("comfyui"), "--cpu") as running:
        yield running
