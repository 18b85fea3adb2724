"""What may be done to a marked photo. Each edit takes a Pillow image and random numbers, and gives a Pillow image."""

import random
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageChops, ImageEnhance, ImageFilter, ImageOps
from skimage import data

from myopia_core.backbone.base import Autoencoder, Backbone
from myopia_core.backbone.devices import place
from myopia_core.backbone.loading import load_backbone, load_vae
from myopia_core.backbone.sampling import sample, starting_noise
from myopia_core.imaging.tensors import from_pil, to_pil, working_size
from myopia_core.imaging.upload import through_codec, upload_scale, uploaded

Edit = Callable[[Image.Image, random.Random], Image.Image]
OTHER_VAE = "stabilityai/sdxl-vae"  # The mark's constants were chosen with Stable Diffusion 1's.
INSTRUCTIONS = ["make it winter", "turn it into a watercolour", "make it sunset", "add sunglasses"]


def upload(image: Image.Image, _: random.Random) -> Image.Image:
    return Image.fromarray(uploaded(np.array(image), upload_scale((image.height, image.width))))


def crop(image: Image.Image, draw: random.Random, area: float = 0.6) -> Image.Image:
    """Keeps this share of the area, in any shape and at any place."""
    across = area ** draw.random()
    width, height = round(across * image.width), round(area / across * image.height)
    left, top = draw.randint(0, image.width - width), draw.randint(0, image.height - height)
    return image.crop((left, top, left + width, top + height))


def filtered(image: Image.Image, _: random.Random) -> Image.Image:
    """Sepia, more contrast, sharpening and a vignette."""
    sepia = ImageOps.colorize(image.convert("L"), "#1a0f05", "#fff3dc", "#a07850")
    sharp = ImageEnhance.Contrast(sepia).enhance(1.3).filter(ImageFilter.SHARPEN)
    vignette = Image.radial_gradient("L").point(lambda level: 255 - level**2 // 400).resize(image.size)
    return ImageChops.multiply(sharp, vignette.convert("RGB"))


def repainted(image: Image.Image, draw: random.Random) -> Image.Image:
    """Covers the left, right, upper or lower half with another photo."""
    width, height = image.size
    halves = [(0, 0, width // 2, height), (width // 2, 0, width, height)]
    halves += [(0, 0, width, height // 2), (0, height // 2, width, height)]
    box, result = draw.choice(halves), image.copy()
    result.paste(Image.fromarray(data.coffee()).resize(image.size).crop(box), box)
    return result


def recoloured(image: Image.Image, draw: random.Random) -> Image.Image:
    """Turns the hue by a third of the circle, raises the saturation by half, and applies a gamma of 2 or 0.5."""
    hue, *rest = image.convert("HSV").split()
    turned = Image.merge("HSV", [hue.point(lambda level: (level + 85) % 256), *rest]).convert("RGB")
    gamma = draw.choice([0.5, 2])
    return ImageEnhance.Color(turned).enhance(1.5).point(lambda level: round(255 * (level / 255) ** gamma))


PLAIN: dict[str, Edit] = {
    "Nothing": lambda image, _: image,
    "An upload": upload,
    "JPEG 30": lambda image, _: through_codec(image, "JPEG", 30),
    "Half size": lambda image, _: image.resize((image.width // 2, image.height // 2)),
    "A crop to 60% of the area": crop,
    "Mirroring": lambda image, _: ImageOps.mirror(image),
    "A filter": filtered,
    "Half repainted": repainted,
    "Colour and tone": recoloured,
    "The crop, mirroring and an upload": lambda image, draw: upload(ImageOps.mirror(crop(image, draw)), draw),
    "Rotation by 5 degrees": lambda image, _: image.rotate(5, Image.Resampling.BICUBIC),
}


def _at(image: Image.Image, side: int) -> Image.Image:
    return image.resize(working_size((image.height, image.width), side, 32)[::-1], Image.Resampling.LANCZOS)


@cache
def _vae() -> Autoencoder:
    return load_vae(place(), OTHER_VAE)


@cache
def _backbone(model: str) -> Backbone:
    return load_backbone(model, place())


@cache
def _editor(name: str) -> Any:
    from diffusers import StableDiffusionInstructPix2PixPipeline

    return StableDiffusionInstructPix2PixPipeline.from_pretrained(name, safety_checker=None).to(place().device)


@torch.no_grad()
def round_trip(side: int, image: Image.Image, _: random.Random) -> Image.Image:
    return to_pil(_vae().round_trip(from_pil(_at(image, side))[None])[0])


@torch.no_grad()
def regenerated(model: str, side: int, timestep: int, image: Image.Image, draw: random.Random) -> Image.Image:
    backbone, small = _backbone(model), _at(image, side)
    size = small.height, small.width
    start, empty = starting_noise(backbone, size, [draw.randrange(2**32)]), backbone.condition("", size)
    source, strength = backbone.vae.encode(from_pil(small)[None]), timestep / (len(backbone.schedule) - 1)
    latents = sample(backbone, start, empty, empty, steps=5, guidance=1, source=source, strength=strength)
    return to_pil(backbone.vae.decode(latents)[0])


def instructed(editor: str, image: Image.Image, draw: random.Random) -> Image.Image:
    generator = torch.Generator().manual_seed(draw.randrange(2**32))
    edit = partial(_editor(editor), num_inference_steps=20, image_guidance_scale=1.5, generator=generator)
    return edit(draw.choice(INSTRUCTIONS), image=_at(image, 512)).images[0]


def generative(model: str | None, editor: str | None) -> dict[str, Edit]:
    edits: dict[str, Edit] = {f"SDXL's VAE at {side} px": partial(round_trip, side) for side in (512, 256)}
    for side, timestep in [(512, 100), (256, 100), (256, 300)] if model else []:
        edits[f"Regeneration from timestep {timestep} at {side} px"] = partial(regenerated, model, side, timestep)
    if editor:
        edits["InstructPix2Pix"] = partial(instructed, editor)
    return edits
