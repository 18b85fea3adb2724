"""Which trials each table holds. The numbers of the paper's tables are in brackets."""

from dataclasses import dataclass, field, replace
from typing import Any

from myopia_core.cloak.settings import PRESETS
from myopia_core.probe.settings import LAUNDRIES, LaunderSettings


@dataclass(frozen=True)
class Trial:
    method: str  # "clean", "random", or a key of `methods.SETTINGS`
    changes: dict[str, Any] = field(default_factory=dict)
    faces: bool = True  # whether Protect has the face model; `paper` and the peers never do
    laundry: LaunderSettings = LAUNDRIES["none"]
    share: float = 1.0  # of the training photos that are cloaked
    models: tuple[int, int] = (0, 0)  # the one that cloaks, and the attacker's
    seed: int = 0  # the cloak's
    prior: bool = False  # the built-in prior cloaks, and no model
    large: bool = False  # the photos are cloaked at their own size, and the attacker crops the head


def _with_upload(trials: dict[str, Trial]) -> dict[str, Trial]:
    uploads = {f"{name}, upload": replace(each, laundry=LAUNDRIES["upload"]) for name, each in trials.items()}
    return trials | uploads


def tables(method: str, models: list[str]) -> dict[str, dict[str, Trial]]:
    """`method` is the one that the paper's tables vary."""
    posted, count = LaunderSettings(longest_side=2048, jpeg=85), range(len(models))
    budgets = [(63.75, decay) for decay in (1, 0.995, 0.985, 0.975)] + [
        (each, 0.985) for each in (31.875, 12.75, 6.375)
    ]
    return {
        "targets": _with_upload({name: Trial(name) for name in ("clean", "paper", "balanced")}),
        "presets": _with_upload({name: Trial(name) for name in ("clean", *PRESETS) if name != "paper"}),
        "parts": _with_upload(
            {
                "random": Trial("random"),
                "no face model": Trial("balanced", faces=False),
                "built-in prior": Trial("balanced", prior=True),
                "longer": Trial("balanced", {"steps": 30, "identity_ratio": 1.4, "surrogate_steps": 3}),
                "noise with a surrogate": Trial("noise", {"surrogate_steps": 3}),
            }
        ),
        "gradients": _with_upload(
            {
                f"{gradient}, seed {seed}": Trial("balanced", {"gradient": gradient}, seed=seed)
                for seed in (1, 2)
                for gradient in ("exact", "distilled")
            }
        ),
        "large": {
            "direct": Trial("balanced", large=True),
            "posted": Trial("balanced", laundry=posted, large=True),
        },
        # [1]
        "methods": {
            name: Trial(name) for name in ("clean", "random", "aspl", "photoguard", "sds", "paper", "balanced")
        },
        # [3]
        "budgets": {f"budget {b}, decay {d}": Trial(method, {"budget": b, "decay": d}) for b, d in budgets},
        # [2] and [4]
        "transfer": {f"{models[a]} -> {models[b]}": Trial(method, models=(a, b)) for a in count for b in count},
        # [5]
        "share": {f"{each}/4 cloaked": Trial(method, share=each / 4) for each in (4, 3, 2, 1)},
        # [6], with the sigma that OpenCV gives each kernel
        "blur": {f"kernel {k}": Trial(method, laundry=LaunderSettings(blur=0.15 * k + 0.35)) for k in (3, 5, 7, 9)},
        # [7]
        "jpeg": {f"quality {each}": Trial(method, laundry=LaunderSettings(jpeg=each)) for each in (10, 30, 50, 70)},
    }
