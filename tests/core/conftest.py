import pytest


@pytest.fixture
def myopia(capsys, tiny_folder, tmp_path, monkeypatch):
    """The command, run in an empty folder. Its `protect` uses the tiny model."""
    from support.commands import Myopia

    monkeypatch.chdir(tmp_path)
    return Myopia(capsys, tiny_folder)
