"""ComfyUI's page in Chromium. What it queues reaches the real server, with fewer steps and pixels."""

import json

import pytest
import torch
from safetensors.torch import save_file

from myopia_core.photos import save_photo
from myopia_core.probe.settings import ProbeSettings
from support.browser import ComfyPage, page_at
from support.checks import another_portrait
from support.photos import group, portrait, stranger
from support.quick import NOISE, READY

ATTACKER = {name: each.default for name, each in ProbeSettings.declared().items() if name not in ("method", "prompts")}
SMALL = {
    "MyopiaSettings": NOISE,
    "MyopiaProbeSettings": {"batch": 1, "size": 64, "samples": 1, "sampler_steps": 2},
    "MyopiaFullCheck": {"settings": ["attacker", 0], "anyway": True, "laundering": "none"},
    "MyopiaImageQuality": {"lpips": False},
    "EmptyLatentImage": {"width": 64, "height": 64, "batch_size": 2},
    "ImageScale": {"width": 64, "height": 64},
    "KSampler": {"steps": 2},
    "TrainLoraNode": {"steps": 1, "rank": 2, "training_dtype": "fp32", "lora_dtype": "fp32"},
}


def pair():
    """Two people side by side."""
    return torch.cat([stranger(0), stranger(1)], 2)


def missed():
    """The second face is covered down to the nose, so only a closer look at its place finds it."""
    photo = pair()
    photo[:, :105, 160:] = 90 / 255
    return photo


def shrink(route):
    body = route.request.post_data_json
    prompt = body["prompt"]
    prompt["small"] = {"class_type": "MyopiaSettings", "inputs": {}}
    prompt["attacker"] = {"class_type": "MyopiaProbeSettings", "inputs": ATTACKER | {"steps": 1}}
    for node in prompt.values():
        node["inputs"] |= SMALL.get(node["class_type"], {})
        if node["class_type"] == "MyopiaProtect":
            node["inputs"].setdefault("settings", ["retouching" if node["inputs"].get("candidates") else "small", 0])
            node["inputs"]["preset"] = "fast"
        if node["class_type"] == "MyopiaDreamBoothProbe":
            node["inputs"]["prompts"] = "sks"
    prompt["retouching"] = {"class_type": "MyopiaSettings", "inputs": READY}
    route.continue_(post_data=json.dumps(body))


def save_upscaler(file):
    """A real architecture with no weights, so that it only doubles each pixel."""
    from spandrel.architectures.Compact import Compact

    file.parent.mkdir(exist_ok=True)
    weights = Compact(num_feat=4, num_conv=1, upscale=2).state_dict()
    torch.save({name: 0 * each for name, each in weights.items()}, file)


@pytest.fixture(scope="module")
def comfy(server):
    photos = {"her/a": portrait(), "him/a": stranger(), "group/a": group(), "pair/pair": pair(), "missed/m": missed()}
    photos |= {"also her/b": another_portrait(), "hers/c": portrait(2), "hers/d": another_portrait()}
    for name, photo in photos.items():
        save_photo(photo, server.base / f"input/{name}.png")
    (server.base / "models/loras").mkdir(exist_ok=True)
    for name, value in (("clean", 0.05), ("cloaked", -0.05)):
        weights = {"down": torch.eye(4, 320), "up": torch.full((320, 4), value).tril()}
        lora = {f"lora_unet_mid_block_attentions_0_proj_out.lora_{key}.weight": each for key, each in weights.items()}
        save_file(lora, server.base / f"models/loras/{name}.safetensors")
    save_upscaler(server.base / "models/upscale_models/RealESRGAN_x4plus.pth")
    with page_at(server.url) as page:
        page.route("**/prompt", lambda route: shrink(route) if route.request.method == "POST" else route.continue_())
        opened = ComfyPage(page)
        yield opened
        assert not [each for each in opened.errors if "myopia" in each]


@pytest.fixture(params=[(False, "dark"), (True, "light")], ids=["canvas, dark", "newer, light"])
def page(request, comfy):
    """The page in each of its renderers and themes."""
    newer, theme = request.param
    comfy.set("Comfy.VueNodes.Enabled", newer)
    comfy.set("Comfy.ColorPalette", theme)
    yield comfy.page
    comfy.set("Comfy.VueNodes.Enabled", False)
