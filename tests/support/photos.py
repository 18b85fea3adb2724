import hashlib

import torch
from PIL import Image
from skimage import data

from myopia_core.images import from_pil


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
