"""A report as files: one picture, one self-contained HTML page, and JSON."""

import json
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from torch import Tensor

from ..files import write_text
from ..imaging.encoding import data_url
from ..photos import save_photo
from ..score.settings import REPORT_FILES
from .findings import PHOTOS, RUNS, CheckReport
from .pictures import COLOURS, report_losses, report_picture, report_rows
from .verdict import BANDS

TEMPLATE = Path(__file__).with_name("page.html.jinja")


def page(report: CheckReport) -> str:
    environment = Environment(autoescape=True, trim_blocks=True, undefined=StrictUndefined)
    environment.filters["data_url"] = data_url
    visibility = [f"Visibility: {report.visibility}."] if report.visibility else []
    return environment.from_string(TEMPLATE.read_text("utf-8")).render(
        report=report,
        colour=COLOURS[report.verdict],
        run_titles=RUNS,
        photo_titles=PHOTOS,
        pictures=report_rows(report),
        losses=report_losses(report),
        method=[*report.evidence.conditions, *visibility, BANDS],
    )


def save_report(report: CheckReport, folder: Path) -> Tensor:
    """Returns the picture."""
    picture, (png, html, data) = report_picture(report), (folder / name for name in REPORT_FILES)
    losses = {name: list(run.losses) for name, run in report.evidence.runs.items()}
    save_photo(picture, png)
    write_text(page(report), html)
    write_text(json.dumps(report.as_dict() | {"losses": losses}, allow_nan=False), data)
    return picture
