"""A report as files: one picture, a private page, JSON, and a page for a client. The pages are self-contained."""

import json
from datetime import date
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from torch import Tensor

from ..files import write_text
from ..imaging.encoding import data_url
from ..imaging.upload import LONGEST_SIDE, QUALITY, SCALE
from ..photos import save_photo
from ..score.settings import REPORT_FILES
from .check_report import CheckReport
from .evidence import RUNS, VIEWS
from .pictures import COLOURS, head_rows, reference_tiles, report_losses, report_picture, run_rows
from .verdict import BANDS

UPLOAD = f"shrunk to at most {LONGEST_SIDE} pixels, scaled by {SCALE} and saved as a JPEG of quality {QUALITY}"


def _render(template: str, report: CheckReport, **values: object) -> str:
    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=StrictUndefined)
    environment.filters["data_url"] = data_url
    return environment.get_template(template).render(report=report, colours=COLOURS, upload=UPLOAD, **values)


def page(report: CheckReport) -> str:
    return _render(
        "page.html.jinja",
        report,
        run_titles=RUNS,
        view_titles=VIEWS,
        runs=run_rows(report),
        heads=head_rows(report),
        references=reference_tiles(report.person) if report.person else [],
        losses=report_losses(report),
        bands=BANDS,
    )


def client_page(report: CheckReport) -> str:
    """It holds no picture, and no name of an original or a reference."""
    return _render("client.html.jinja", report, today=date.today().isoformat())


def save_report(report: CheckReport, folder: Path) -> Tensor:
    """Returns the picture."""
    picture = report_picture(report)
    png, html, data, client = (folder / name for name in REPORT_FILES)
    losses = {name: list(run.losses) for name, run in report.evidence.runs.items()}
    save_photo(picture, png)
    write_text(page(report), html)
    write_text(json.dumps(report.as_dict() | {"losses": losses}, allow_nan=False), data)
    write_text(client_page(report), client)
    return picture
