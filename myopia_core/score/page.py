"""A report as files: one picture, one self-contained HTML page, and JSON."""

import base64
import io
import json
from collections.abc import Iterable
from html import escape
from pathlib import Path

from torch import Tensor

from ..files import write_text
from ..images import to_pil
from ..photos import save_photo
from .pictures import COLOURS, report_losses, report_picture, report_rows
from .report import PHOTOS, RUNS, Finding, Report
from .settings import REPORT_FILES
from .verdict import BANDS

HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>MYOPIA report</title>
<style>
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 85rem; margin: auto; padding: 1rem }
h1 { color: white; padding: .5rem 1rem; text-transform: capitalize }
h3 { font-size: 1rem; margin-bottom: .3rem }
figure { display: inline-block; width: 160px; margin: 0 .4rem .4rem 0; font-size: .85rem }
img { display: block; max-width: 100% }
th, td { text-align: left; padding-right: 1.5rem }
</style>
"""


def _image(picture: Tensor, description: str, codec: str = "jpeg") -> str:
    file = io.BytesIO()
    to_pil(picture).save(file, codec, quality=90)
    data = base64.b64encode(file.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/{codec};base64,{data}">'


def _tagged(tag: str, *texts: object) -> str:
    return "".join(f"<{tag}>{escape(str(text))}</{tag}>" for text in texts)


def _list(items: Iterable[str]) -> str:
    return f"<ul>{_tagged('li', *items)}</ul>"


def _table(finding: Finding) -> str:
    rows = [_tagged("th", "", "ISM", "95% interval", "No face (FDFR)", "Images")]
    for titles, scores in ((RUNS, finding.runs), (PHOTOS, finding.photos)):
        for name, each in scores.items():
            ism = "undefined" if each.ism is None else f"{each.ism:.2f}"
            rows.append(_tagged("td", titles[name], ism, each.interval or "", f"{each.fdfr:.0%}", len(each.faces)))
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def page(report: Report) -> str:
    parts = [HEAD, f'<h1 style="background: {COLOURS[report.verdict]}">{report.verdict}</h1>']
    parts.append(_tagged("p", report.advice, "Keep this page private: it shows uncloaked faces."))
    for finding in report.findings:
        parts += [_tagged("h2", finding.title), _list(finding.sentences()), _table(finding)]
    parts.append(_tagged("h2", "Pictures, each with its likeness"))
    for title, tiles in report_rows(report):
        parts.append(_tagged("h3", title))
        parts += [
            f"<figure>{_image(image, title)}{_tagged('figcaption', caption)}</figure>" for caption, image in tiles
        ]
    if (losses := report_losses(report)) is not None:
        parts.append(_image(losses, "The training loss of each run", "png"))
    method = [*report.evidence.conditions, *([f"Visibility: {report.visibility}."] if report.visibility else []), BANDS]
    parts += [_tagged("h2", "How it was tested"), _list(method), _tagged("h2", "Not tested"), _list(report.not_tested)]
    return "\n".join(parts)


def save_report(report: Report, folder: Path) -> Tensor:
    """Returns the picture."""
    picture, (png, html, data) = report_picture(report), (folder / name for name in REPORT_FILES)
    losses = {name: list(run.losses) for name, run in report.evidence.runs.items()}
    save_photo(picture, png)
    write_text(page(report), html)
    write_text(json.dumps(report.as_dict() | {"losses": losses}, allow_nan=False), data)
    return picture
