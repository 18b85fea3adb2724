"""What the nodes that give a report share: their sockets, the way into the job, and the way out of it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from comfy_api.latest import io

from ...myopia_core.faces.packs import DEFAULT_SET, FREE_PACK
from ...myopia_core.score.settings import REPORT_FILES
from ..common.album import Photos, as_batch, reference_sources, sources_in
from ..common.display import answer_cards, progress_bar
from ..common.folders import described, face_packs, receipts, saved_result
from ..common.inputs import FACE_MODEL, scoring_model

if TYPE_CHECKING:
    from ...myopia_core.jobs.check import Check

JUDGES = ("face_model", "second_face_model")


def report_inputs() -> list[Any]:
    return [
        io.String.Input(
            "folder_prefix",
            default="private-reports/report",
            tooltip="Where in the output folder the report goes. It shows uncloaked faces.",
        ),
        FACE_MODEL.Input(
            "face_model",
            optional=True,
            tooltip=f"From Face Model. With both left open, {DEFAULT_SET} and {FREE_PACK} are downloaded and used.",
        ),
        FACE_MODEL.Input("second_face_model", optional=True, tooltip="Another recogniser. The worse verdict stands."),
        FACE_MODEL.Input(
            "optimised_against",
            optional=True,
            tooltip="The face model that Protect used, which cannot vouch for the cloak. For photos that were cloaked "
            "in this ComfyUI it is on record.",
        ),
    ]


def report_outputs() -> list[Any]:
    return [
        io.Image.Output("picture", display_name="picture", tooltip="The report as one picture. Keep it private."),
        io.String.Output(
            "verdict",
            display_name="verdict",
            tooltip="protected, weakened, not protected or inconclusive: for a trained model's likeness to you, or "
            "with no training for tools that need one photo. The summary has all three answers.",
        ),
        io.String.Output("summary", display_name="summary", tooltip="The report in words, and where its files are."),
    ]


def started_check(
    given: Mapping[str, Any], clean: Photos | None, cloaked: Photos | None, references: Photos | None, *, trained: bool
) -> Check:
    from ...myopia_core.jobs.check import Check, CheckInputs
    from ...myopia_core.jobs.models import checking_face_models

    connected = [scoring_model(given, name) for name in JUDGES if name in given]
    inputs = CheckInputs(
        clean=sources_in(clean),
        cloaked=sources_in(cloaked),
        references=reference_sources(references),
        face_models=connected or checking_face_models((), face_packs()),
        optimised_against=given.get("optimised_against"),
        receipts=receipts(),
    )
    return Check(inputs, trained=trained, callback=progress_bar())


def reported(check: Check, folder: Path) -> io.NodeOutput:
    from ...myopia_core.report.page import save_report

    report = check.report()
    picture = save_report(report, folder)
    picture_file, page, _, client_page = (saved_result(folder / name) for name in REPORT_FILES)
    where = f"The files are in {described(folder)}."
    on_node = answer_cards(report.answers, [*map(str, report.photos), where], [page, client_page])
    return io.NodeOutput(
        as_batch([picture]), report.verdict, f"{report}\n{where}", ui=on_node | {"images": [picture_file]}
    )
