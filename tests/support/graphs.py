"""Prompts for ComfyUI's HTTP API."""

import itertools

from support.host import checkpoint
from support.quick import NOISE

MODEL, CLIP, VAE = (["checkpoint", slot] for slot in range(3))
SPACES = itertools.count()


def node(kind, **inputs):
    return {"class_type": kind, "inputs": inputs}


def loader():
    return {"checkpoint": node("CheckpointLoaderSimple", ckpt_name=checkpoint().name)}


def listed(*names):
    return node("CreateList", **{f"inputs.input{index}": [name, 0] for index, name in enumerate(names)})


def cloaking(changes=NOISE, faces="none", **inputs):
    """Protect with these changes to the `fast` preset. An input that is None is left open, and so is `faces`."""
    wiring = {
        "vae": VAE,
        "preset": "fast",
        "seed": 0,
        "settings": ["settings", 0],
        "face_model": faces and ["faces", 0],
    }
    return {
        **loader(),
        "settings": node("MyopiaSettings", **changes),
        "faces": node("MyopiaFaceModel", name=faces or "none"),
        "protect": node(
            "MyopiaProtect", **{name: each for name, each in (wiring | inputs).items() if each is not None}
        ),
    }


def ksampler(model=MODEL, clip=CLIP):
    """Always the same image. Its prompt ends in more spaces each time, so that the host's cache cannot answer."""
    options = {"seed": 1, "steps": 2, "cfg": 4, "sampler_name": "euler", "scheduler": "normal", "denoise": 1}
    text, empty = ["text", 0], ["empty", 0]
    return {
        "text": node("CLIPTextEncode", clip=clip, text="a photo of sks person" + " " * next(SPACES)),
        "empty": node("EmptyLatentImage", width=64, height=64, batch_size=1),
        "sampler": node("KSampler", model=model, positive=text, negative=text, latent_image=empty, **options),
        "decode": node("VAEDecode", samples=["sampler", 0], vae=VAE),
        "save": node("SaveImage", images=["decode", 0], filename_prefix="sample"),
    }


def with_defaults(server, kind, **inputs):
    """A node as the page would add it."""
    required = server.get(f"/object_info/{kind}").json()[kind]["input"]["required"]
    return node(kind, **{name: spec[1]["default"] for name, spec in required.items() if "default" in spec[1]} | inputs)
