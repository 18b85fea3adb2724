"""The tab's forms for checking: what each holds, and the job that it calls."""

import gradio as gr

from myopia_core.faces.packs import CHECKING_PACKS, LICENCE
from myopia_core.jobs.settings import CheckSettings
from myopia_core.options import Option
from myopia_core.probe.settings import DEFAULT_LAUNDRY, LAUNDRIES, LAUNDRY_HELP, ProbeSettings
from myopia_core.score.settings import REPORT_FILES
from scripts.myopia_forms import SEEDED, Fields, face_model_field, fields, more_fields, photos_field
from scripts.myopia_runs import Form, Run, Shown

PROBE_FIRST = ("method", "prompts")
QUICK = {"quick": Option(False, "Train nothing, and only say whether face swaps and the like still know you.")}
LAUNDERING = {"laundering": Option(DEFAULT_LAUNDRY, LAUNDRY_HELP, choices=(*LAUNDRIES,))}
JUDGES = {
    "face_models": Option(
        "", f"Names or folders, with commas between. Empty is {' and '.join(CHECKING_PACKS)}. {LICENCE}"
    ),
    "optimised_against": Option("", "The face model that Protect used. For photos that were cloaked here it is known."),
}
OWN_LAUNDERING = {"laundered_clean": "Originals after your purifier", "laundered_cloaked": "Cloaked photos after it"}


def _check_fields() -> Fields:
    made = {"clean": photos_field("Originals"), "cloaked": photos_field("Cloaked photos")}
    made |= fields(QUICK | {"method": ProbeSettings.declared()["method"]} | LAUNDERING, True)
    with gr.Accordion("Other photos of you (default: some originals are kept from training)", open=False):
        made["reference"] = photos_field("References")
    with gr.Accordion("Your own purifier or upscaler, in place of the laundering", open=False):
        made |= {name: photos_field(label) for name, label in OWN_LAUNDERING.items()}
    rest = SEEDED | CheckSettings.declared() | JUDGES | ProbeSettings.declared()
    return made | more_fields({name: each for name, each in rest.items() if name not in made})


def _check(run: Run) -> Shown:
    from myopia_core.jobs.attack import Attack
    from myopia_core.jobs.check_files import CheckRequest, full_check, quick_check

    form = run.form
    request = CheckRequest(
        out=run.private_folder(),
        clean=form.files("clean", "the originals"),
        cloaked=form.files("cloaked", "the cloaked photos"),
        references=form.files("reference"),
        laundered_clean=form.files("laundered_clean"),
        laundered_cloaked=form.files("laundered_cloaked"),
        face_models=[each.strip() for each in form.text("face_models").split(",") if each.strip()],
        optimised_against=form.text("optimised_against"),
    )
    if form.settings(QUICK)["quick"]:
        report = quick_check(request, run.models, run.callback, load=run.loader(training=False))
    else:
        attack = Attack(
            attacker=ProbeSettings(**form.settings(ProbeSettings.declared())),
            laundry=LAUNDRIES[form.text("laundering")],
            settings=CheckSettings(**form.settings(CheckSettings.declared())),
            **form.settings(SEEDED),
        )
        report = full_check(request, run.models, attack, run.callback, load=run.loader(training=True))
    _, page, _, client_page = (request.out / name for name in REPORT_FILES)
    where = f"The report is below, and in outputs/myopia/private/{request.out.name}. Pass on only {client_page.name}."
    return Shown(f"{report}\n{where}", downloads=[page, client_page], page=page)


def _probe_fields() -> Fields:
    declared = ProbeSettings.declared() | SEEDED
    first = {name: declared.pop(name) for name in PROBE_FIRST}
    return {"photos": photos_field("Training photos")} | fields(first, True) | more_fields(declared)


def _probe(run: Run) -> Shown:
    from myopia_core.jobs.probe import probe_files

    photos = run.form.files("photos", "training photos")
    settings = ProbeSettings(**run.form.settings(ProbeSettings.declared()))
    folder, load = run.private_folder(), run.loader(training=True)
    done = probe_files(
        photos, folder, run.models, settings, callback=run.callback, load=load, **run.form.settings(SEEDED)
    )
    return Shown(f"{done.probed} They are in outputs/myopia/private/{folder.name}.", done.samples)


def _score_fields() -> Fields:
    photos = {"photos": photos_field("Images to score"), "reference": photos_field("Clean photos of the person")}
    return photos | face_model_field()


def _score(run: Run) -> Shown:
    from myopia_core.jobs.score import score_files

    sheet = run.private_folder() / "scores.png"
    images, references = run.form.files("photos", "images"), run.form.files("reference", "clean photos of the person")
    scored = score_files(images, references, face_model=run.form.text("face_model"), sheet=sheet, callback=run.callback)
    return Shown("\n".join([str(scored.score), *scored.lines()]), [sheet])


CHECK_FORMS = [
    Form("check", "Check", "Check them", _check_fields, _check, downloads="The report's pages"),
    Form("probe", "Probe", "Train and sample", _probe_fields, _probe),
    Form("score", "Score", "Score them", _score_fields, _score),
]
