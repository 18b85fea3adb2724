"""Everything that can be set about the attacker. Saved workflows hold these by position: add new ones at the end."""

from dataclasses import dataclass

from ..errors import MyopiaError
from ..options import CLASS_PROMPT, PROMPT, Options, option

BETAS = 0.9, 0.999  # AdamW's own, which the usual trainers keep.


@dataclass(frozen=True)
class Recipe:
    """A method's defaults."""

    steps: int
    batch: int
    rate: float
    small_rate: float  # for a small denoiser, which must learn most of a face from nothing
    text_share: float  # the text encoders' rate, as a share of the denoiser's
    prior_preservation: bool = False
    trains: str = "lora"  # A key of `methods.METHODS`.
    rank: int = 32
    scale: float = 1.0  # A LoRA's alpha, as a share of its rank.
    convolutions: bool = False  # A LoRA adapts the residual blocks too.
    crops: str = "random"
    buckets: tuple[int, ...] = ()  # Each photo is also trained on at those of these sides that are under `size`.
    caption_dropout: float = 0.0  # The share of steps that have an empty caption.
    average: float = 0.0  # The decay of a moving average of the weights, which is then sampled in their place.
    betas: tuple[float, float] = BETAS
    warming: float = 0.0  # The share of the steps, at the start, over which the rate rises evenly from nothing.
    cooling: float = 0.0  # The share, at the end, over which it falls evenly to nothing.

    def pace(self, step: int, steps: int) -> float:
        """Returns the share of the learning rate for a step. The first step is number 1."""
        return min(1, step / (self.warming * steps + 1), (steps + 1 - step) / max(1, self.cooling * steps))


SMALL_DENOISER = 100e6  # parameters; Stable Diffusion has 860 million or more
SMALL_BATCH = 4
SMALL_GUIDANCE = 2.0
RECIPES = {
    # Our own. A warm-up and short memories let it take a high rate, and so half of the usual steps.
    "lora": Recipe(
        steps=450,
        batch=1,
        rate=4e-4,
        small_rate=5e-3,
        text_share=0.25,
        convolutions=True,
        betas=(0.7, 0.9),
        warming=1 / 15,
        cooling=0.5,
    ),
    "dreambooth": Recipe(
        trains="dreambooth", steps=1000, batch=2, rate=5e-7, small_rate=5e-4, text_share=1, prior_preservation=True
    ),
    "textual_inversion": Recipe(
        trains="textual_inversion", steps=2000, batch=1, rate=5e-3, small_rate=5e-3, text_share=1
    ),
    # The example in sd-scripts' guide to train_network.py, with the alpha that it advises and the script's own steps.
    "kohya": Recipe(steps=1600, batch=1, rate=1e-4, small_rate=2e-3, text_share=1, rank=16, scale=0.5, crops="centre"),
    # ai-toolkit's train_lora_flux_24gb.yaml.
    "ai-toolkit": Recipe(
        steps=2000,
        batch=1,
        rate=1e-4,
        small_rate=2e-3,
        text_share=0,
        rank=16,
        crops="centre",
        buckets=(512, 768, 1024),
        caption_dropout=0.05,
        average=0.99,
    ),
}


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


@dataclass(frozen=True, kw_only=True)
class ProbeSettings(Options):
    method: str = option(
        "lora",
        "How the attacker trains. kohya and ai-toolkit are those trainers' usual LoRAs. dreambooth is the paper's, and "
        "needs far more memory.",
        choices=(*RECIPES,),
    )
    prompts: str = option(
        f"{PROMPT}\na dslr portrait of sks person",
        "What to sample, one prompt a line. Use the training prompt's words.",
    )
    samples: int = option(8, "Samples for each prompt. A verdict needs 8 in all, and more narrow it.", 1, 256)
    steps: int = option(0, "Training steps. 0 is the method's own number.", 1, 100_000, automatic=True)
    rate: float = option(0.0, "Learning rate. 0 is the method's own, for the model's size.", 0, 0.05)
    batch: int = option(0, "Photos in each step. 0 is the method's own number.", 1, 64, automatic=True)
    size: int = option(0, "Side of the training crops and samples. 0 is the model's own.", 64, 2048, automatic=True)
    rank: int = option(0, "Rank of the LoRA. 0 is the method's own.", 1, 256, automatic=True)
    crops: str = option(
        "auto",
        "random crops and flips the photos; centre takes one crop, as the paper does; auto is the method's own way.",
        choices=("auto", "random", "centre"),
    )
    train_prompt: str = option(PROMPT, "The caption of every training photo, or a line for each photo in turn.")
    class_prompt: str = option(
        CLASS_PROMPT, "The caption of the class images. Textual Inversion learns the words that it lacks."
    )
    class_images: int = option(200, "For dreambooth's prior preservation. 0 leaves that out.", 0, 2000)
    sampler_steps: int = option(10, "Steps of DPM-Solver++ for each sample.", 1, 200)
    guidance: float = option(
        0.0, "Classifier-free guidance. 0 is 7.5, or 3.5 for SD 3 and Flux.", 1, 30, automatic=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.prompt_list:
            raise MyopiaError("There is no prompt to sample.")

    @property
    def prompt_list(self) -> list[str]:
        return _lines(self.prompts)

    @property
    def captions(self) -> list[str]:
        return _lines(self.train_prompt) or [""]

    def captions_for(self, photos: int) -> list[str]:
        """Returns the caption of each photo."""
        captions = self.captions
        if len(captions) not in (1, photos):
            raise MyopiaError(
                f"train_prompt has {len(captions)} lines, but the photos to train on number {photos}. "
                "Give one line for them all, or one for each."
            )
        return captions * (photos // len(captions))

    @property
    def recipe(self) -> Recipe:
        return RECIPES[self.method]


@dataclass(frozen=True, kw_only=True)
class LaunderSettings(Options):
    """What a site does to a photo, and then an attacker, in the order that it happens."""

    longest_side: int = option(0, "Shrink larger photos to this many pixels. 0 is off.", 64, 16384, automatic=True)
    resize: float = option(1.0, "Scale by this factor.", 0.1, 4)
    jpeg: int = option(0, "Save as JPEG of this quality. 0 is off.", 0, 100)
    webp: int = option(0, "Save as WebP of this quality. 0 is off.", 0, 100)
    crop: float = option(0.0, "Cut this share off each dimension, off the VAE's 8-pixel grid.", 0, 0.5)
    greyscale: float = option(0.0, "Take out this share of the colour.", 0, 1)
    blur: float = option(0.0, "Gaussian blur of this sigma.", 0, 16)
    noise: float = option(0.0, "Gaussian noise of this many grey levels.", 0, 64)
    filter: int = option(0, "Passes of a bilateral filter, followed by a guided filter. 0 is off.", 0, 128)
    purify: float = option(0.0, "Add this share of the model's noise schedule and denoise. Needs a model.", 0, 0.6)

    def __str__(self) -> str:
        steps = (name for name, each in self.declared().items() if getattr(self, name) != each.default)
        return ", ".join(f"{name.replace('_', ' ')} {getattr(self, name)}" for name in steps) or "none"


DEFAULT_LAUNDRY = "upload"
LAUNDRY_HELP = "The preset upload is a social site and a crop. determined adds noise, filtering and purification."
LAUNDRIES = {
    "upload": LaunderSettings(longest_side=2048, resize=0.9, jpeg=75, crop=0.06),
    "determined": LaunderSettings(longest_side=2048, resize=0.9, jpeg=75, crop=0.06, noise=4.0, filter=32, purify=0.1),
    "none": LaunderSettings(),
}
