import hashlib

import torch
from PIL import Image
from skimage import data

from myopia_core.imaging.tensors import from_pil, quantise, to_pil

P3 = (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06)  # Display P3's white, red, green and blue


def face(height=64, width=64):
    """The head in scikit-image's public-domain astronaut photo."""
    return from_pil(
        Image.fromarray(data.astronaut()[20:220, 125:325]).resize((width, height), Image.Resampling.BICUBIC)
    )


def cat(height=64, width=64):
    return from_pil(Image.fromarray(data.chelsea()).resize((width, height), Image.Resampling.BICUBIC))


def digest(*modules):
    """One hash of all the weights."""
    total = hashlib.sha256()
    for module in modules:
        for name, tensor in module.state_dict().items():
            total.update(name.encode())
            total.update(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy())
    return total.hexdigest()


def portrait(variant=0):
    """The astronaut's head and shoulders, turned a little differently for each variant."""
    image = Image.fromarray(data.astronaut()).rotate(3 * variant, Image.Resampling.BICUBIC, center=(225, 120))
    return from_pil(image.crop((97, 0, 353, 256)))


def group():
    """Six people, none of them the astronaut. It is the sample that ships with InsightFace."""
    from insightface.data import get_image

    return from_pil(Image.fromarray(get_image("t1")[..., ::-1].copy()))


def stranger(index=0):
    """One of the people in `group`, alone."""
    left, top = [(440, 235), (1105, 235), (715, 305)][index]
    return group()[:, top : top + 210, left : left + 160]


def hands():
    """The part of `group` that is below the faces: hands, playing cards and food."""
    return group()[:, 490:]


def tilted(photo, degrees):
    """The photo turned anticlockwise, on a canvas that holds all of it."""
    return from_pil(to_pil(photo).rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=(128, 128, 128)))


def scene(size, *pieces):
    """A grey picture of this height and width. Each piece is a photo with the row and column at which it starts."""
    canvas = torch.full((3, *size), 128 / 255)
    for photo, (top, left) in pieces:
        canvas[:, top : top + photo.shape[1], left : left + photo.shape[2]] = quantise(photo)
    return canvas


def couple():
    """The astronaut on the left and a stranger on the right. Their noses are near `NOSES`."""
    return scene((256, 480), (portrait(), (0, 0)), (stranger(), (20, 300)))


NOSES = [(128, 125), (376, 130)]  # The x and y in `couple`.
