import pytest

pytest.register_assert_rewrite("support")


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
