"""A group's faces, cloaked together as on a GPU, and with only the operations that every Mac has."""

import pytest
import torch

from myopia_core.cloak.face_layer.layer import drawing_device
from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS
from myopia_core.imaging.tensors import resampling, resize
from support.devices import DEVICES
from support.operations import Operations
from support.photos import face, portrait, scene, stranger
from support.pipelines import tiny_backbone

#: The last head is cut off by the edge, so it has another shape.
TRIO = scene((300, 595), (portrait(), (20, 0)), (stranger(), (60, 290)), (stranger(1)[:, 35:, 25:], (0, 460)))
SETTINGS = PRESETS["balanced"].changed({"steps": 2, "size": 96, "identity_ratio": 2})


def cloaked(face_model, device, most, monkeypatch):
    """Returns the cloak, and how many convolutions were run for it."""
    for module in ("protect", "noise", "face_layer.layer"):
        monkeypatch.setattr(f"myopia_core.cloak.{module}.most_heads", lambda _: most)
    protector = Protector(tiny_backbone(device=device), SETTINGS, face_model=face_model)
    with Operations() as operations:
        result = protector(TRIO)
    assert len({each.working_size for each in result.report.faces}) == 2 and len(result.report.faces) == 3
    return result.cloak, operations.counts["convolution"]


@pytest.mark.parametrize("device", DEVICES)
def test_a_batch_gives_each_face_the_cloak_that_it_gets_alone(face_model, device, monkeypatch):
    (alone, calls), (together, fewer) = (cloaked(face_model, device, most, monkeypatch) for most in (1, 16))
    assert (together - alone).norm() < 0.15 * alone.norm() and fewer < 0.5 * calls


def test_the_noise_uses_no_gradient_that_a_mac_lacks_and_a_macs_faces_are_drawn_on_its_cpu():
    certain = [type(each)(each.transform, each.strength, 1.0) for each in SETTINGS.eot]
    with Operations() as operations:
        Protector(tiny_backbone(), SETTINGS.changed({"eot": tuple(certain)}))(face(90, 70))
    backward = [name for name in operations.counts if name.endswith("backward")]
    assert backward and not [name for name in backward if "grid_sampler" in name or "_aa" in name]
    assert drawing_device(torch.device("mps")).type == "cpu" and drawing_device(torch.device("cuda")).type == "cuda"


@pytest.mark.parametrize("lengths", [(64, 64), (64, 23), (37, 100), (64, 333, 48), (5, 1)])
def test_a_resampling_matrix_is_torchs_antialiased_bicubic_without_calling_it(lengths):
    expected = column = torch.rand(1, lengths[0], 4, generator=torch.Generator().manual_seed(0))
    for length in lengths[1:]:
        expected = resize(expected, (length, 4))
    with Operations() as operations:
        matrix = resampling(lengths, torch.device("cpu"))
    torch.testing.assert_close(matrix @ column, expected, atol=1e-4, rtol=0)
    assert not [name for name in operations.counts if "upsample" in name]
