import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(scope="session", autouse=True)
def downloads(tmp_path_factory):
    """Puts the metrics' weights where their libraries look, and keeps the tests out of the user's caches."""
    from support.weights import face_pack, fill_torch_home

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_HOME", str(fill_torch_home(tmp_path_factory.mktemp("torch"))))
        patch.setenv("MYOPIA_FACE_MODEL", str(face_pack()))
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
