"""Writes docs/settings.md from the settings' declarations. Run it after changing a setting, a preset or a recipe."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from myopia_core.cloak.settings import DEFAULT_PRESET, PRESETS, Transform
from myopia_core.imaging.formats import Format
from myopia_core.jobs.settings import AlbumSettings, CheckSettings
from myopia_core.options import SEED, Option, Options
from myopia_core.probe.settings import DEFAULT_LAUNDRY, LAUNDRIES, RECIPES, ProbeSettings

PAGE = Path(__file__).with_suffix(".md")
INTRODUCTION = f"""# Settings

<!-- docs/settings.py writes this page. Change the declarations, and run it again. -->

These are the names in the nodes and in Python. A flag has hyphens: `step_size` is `--step-size`.
`seed` is from {SEED.low} to {SEED.high}. {SEED.help}"""
RECIPE_COLUMNS = {
    "steps": "`steps`",
    "batch": "`batch`",
    "rate": "`rate`",
    "small_rate": "`rate` on a small model",
    "rank": "`rank`",
    "crops": "`crops`",
}


def shown(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, str):
        return "<br>".join(f"`{line}`" for line in value.splitlines()) or "empty"
    return f"{value:g}"


def allowed(option: Option) -> str:
    if option.low is None:
        return ", ".join(map(shown, option.choices))
    return "0, or " * option.automatic + f"{shown(option.low)} to {shown(option.high)}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def options_table(columns: Mapping[str, Options]) -> str:
    """Has a row for each setting, with its value in each column. A value that the first column has is left out."""
    rows = []
    for name, option in next(iter(columns.values())).declared().items():
        first, *rest = (shown(getattr(each, name)) for each in columns.values())
        values = [first, *("" if each == first else each for each in rest)]
        rows.append([f"`{name}`", *values, allowed(option), option.help])
    return table(["Setting", *columns, "Allowed", "Meaning"], rows)


def titled(presets: Mapping[str, Options], default: str) -> dict[str, Options]:
    """Puts the default first."""
    others = {f"`{name}`": each for name, each in presets.items() if name != default}
    return {f"`{default}` (default)": presets[default], **others}


def transforms_table() -> str:
    def cell(transforms: Sequence[Transform], name: str) -> str:
        uses = (f"{each.strength:g}, {each.probability:g}" for each in transforms if each.transform == name)
        return "; ".join(uses) or "not used"

    sharing: dict[tuple[Transform, ...], list[str]] = {}
    for name, preset in PRESETS.items():
        sharing.setdefault(preset.eot, []).append(f"`{name}`")
    names = Transform.declared()["transform"].choices
    rows = ([f"`{name}`", *(cell(transforms, name) for transforms in sharing)] for name in names)
    return table(["Transform", *(", ".join(presets) for presets in sharing.values())], rows)


def recipes_table() -> str:
    rows = []
    for method, recipe in RECIPES.items():
        values = {name: shown(getattr(recipe, name)) for name in RECIPE_COLUMNS}
        if recipe.trains != "lora":
            values["rank"] = ""
        rows.append([f"`{method}`", *values.values()])
    return table(["`method`", *RECIPE_COLUMNS.values()], rows)


def page() -> str:
    presets = titled(PRESETS, DEFAULT_PRESET)
    parts = [
        INTRODUCTION,
        "## The cloak",
        "[The cloak](cloak.md) explains these. An empty cell has the default preset's value.",
        options_table(presets),
        "### The JND mask",
        options_table({"Default": PRESETS[DEFAULT_PRESET].mask}),
        "### Transforms",
        options_table({"Default": Transform()}),
        "The presets have these strengths and probabilities.",
        transforms_table(),
        "## Albums",
        options_table({"Default": AlbumSettings()}),
        "## Saving",
        options_table({"Default": Format()}),
        "## The attacker",
        options_table({"Default": ProbeSettings()}),
        "[Each method](check.md#the-attacker) has these values of its own.",
        recipes_table(),
        "## Laundering",
        "The steps run in this order. An empty cell has the default preset's value.",
        options_table(titled(LAUNDRIES, DEFAULT_LAUNDRY)),
        "## The full check",
        options_table({"Default": CheckSettings()}),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
