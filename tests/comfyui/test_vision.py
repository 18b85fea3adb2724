"""ComfyUI's own CLIP_VISION object as an encoder, with DINOv2's real weights."""

import json

import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS
from myopia_core.errors import MyopiaError
from myopia_core.faces.vision import load_vision_encoder
from myopia_core.imaging.tensors import rgb_array
from support.faces import faces_in
from support.host import COMFYUI
from support.photos import digest, portrait
from support.pipelines import tiny_backbone
from support.quick import READY

NAME = "facebook/dinov2-small"


@pytest.fixture(scope="module")
def clip_vision():
    """The host's loader knows only the large sizes, so this is its class with the small one's shape."""
    from comfy.clip_vision import ClipVisionModel

    config = json.loads((COMFYUI / "comfy/image_encoders/dino2_large.json").read_text())
    with torch.inference_mode():  # The host loads every model so.
        small = {"hidden_size": 384, "num_attention_heads": 6, "num_hidden_layers": 12}
        model = ClipVisionModel(config | small)
        missing, _ = model.load_sd(load_file(hf_hub_download(NAME, "model.safetensors")))
    assert not missing
    model.image_size = 224  # DINOv2 takes any size, and this one is quicker.
    return model


def test_it_embeds_as_transformers_does_and_is_optimised_against_without_being_changed(clip_vision, face_model):
    from pack.nodes.adapter.vision import with_clip_vision

    before, photo = digest(clip_vision.model), portrait()
    joined = with_clip_vision(face_model, clip_vision)
    reference = load_vision_encoder(NAME, torch.device("cpu"), face_model.detector)
    [found] = faces_in(face_model, photo)
    ours, theirs = (each.embed(rgb_array(photo), found) for each in (joined.encoders[1], reference))
    assert ours @ theirs > 0.98
    [status] = Protector(tiny_backbone(), PRESETS["fast"].changed(READY), face_model=joined)(photo).report.faces
    assert status.readings[1].encoder == "CLIP Vision" and status.readings[1].likeness < 0.9  # Left alone, it is 0.99.
    assert digest(clip_vision.model) == before


def test_it_needs_a_face_model(clip_vision):
    from pack.nodes.adapter.vision import with_clip_vision

    with pytest.raises(MyopiaError, match="needs a face model"):
        with_clip_vision(None, clip_vision)
