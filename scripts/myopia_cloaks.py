"""The tab's forms for cloaking: what each holds, and the job that it calls."""

import gradio as gr

from myopia_core.cloak.settings import (
    DEFAULT_PRESET,
    PRESETS,
    TRANSFORM_LIST,
    CloakSettings,
    MaskSettings,
    parse_transforms,
)
from myopia_core.imaging.formats import Format
from myopia_core.jobs.settings import CHOICE_HELP, AlbumSettings, TypedChoices
from myopia_core.options import Option
from scripts.myopia_forms import SEEDED, Fields, Filled, face_model_field, fields, more_fields, photos_field
from scripts.myopia_marks import chosen_key, key_notes, marking_fields
from scripts.myopia_runs import Form, Run, Shown, shown_album

EOT = {"eot": Option("", f"{TRANSFORM_LIST}.")}
CHANGES = CloakSettings.declared() | MaskSettings.declared()
TYPED = ("include", "exclude", "add", "pick")


def _choice_fields() -> Fields:
    with gr.Accordion("Whom to cloak (default: every face)", open=False):
        made = {"reference": photos_field("Photos of that person")}
        made |= fields({"reference_face": AlbumSettings.declared()["reference_face"]})
        made |= fields({name: Option("", f"{CHOICE_HELP[name]} One photo a line.") for name in TYPED})
        made["masks"] = photos_field("Masks")
        gr.Markdown(CHOICE_HELP["mask"])
    return made


def _choices(form: Filled) -> TypedChoices:
    return TypedChoices(**{name: form.lines(name) for name in TYPED}, masks=form.files("masks"))


def _protect_fields() -> Fields:
    preset = Option(DEFAULT_PRESET, "From subtle to strong, it shows more and protects more.", choices=(*PRESETS,))
    made = {"photos": photos_field("Photos")} | fields({"preset": preset}, True) | face_model_field(optional=True)
    made |= _choice_fields()
    with gr.Accordion("Mark them too (default: no mark)", open=False):
        made |= marking_fields()
    rest = SEEDED | Format.declared() | AlbumSettings.declared() | CHANGES | EOT
    return made | more_fields({name: each for name, each in rest.items() if name not in made})


def _protect(run: Run) -> Shown:
    from myopia_core.jobs.protect import ProtectRequest, protect_files

    form = run.form
    eot = {"eot": parse_transforms(form.text("eot"))} if form.text("eot") else {}
    request = ProtectRequest(
        photos=form.files("photos", "photos"),
        out=run.outputs / "cloaked",
        preset=form.text("preset"),
        changes=form.settings(CHANGES) | eot,
        references=form.files("reference"),
        choices=_choices(form),
        face_model=form.text("face_model"),
        models=run.models,
        album=AlbumSettings(**form.settings(AlbumSettings.declared())),
        format=Format(**form.settings(Format.declared())),
        key=chosen_key(form) if form.text("key") else None,
        **form.settings(SEEDED),
    )
    settings = PRESETS[request.preset].changed(request.changes)
    training = bool(settings.surrogate_steps) or settings.gradient != "distilled"
    protected = protect_files(request, run.callback, load=run.loader(training=training))
    return shown_album(protected.album, protected.destination, key_notes(form))


def _faces(run: Run) -> Shown:
    from myopia_core.jobs.faces import find_faces

    found = find_faces(
        run.form.files("photos", "photos"),
        run.private_folder(),
        references=run.form.files("reference"),
        choices=_choices(run.form),
        face_model=run.form.text("face_model"),
        callback=run.callback,
        **run.form.settings({"reference_face": AlbumSettings.declared()["reference_face"]}),
    )
    lines = [*(f"{each.name} was NOT read: {each.reason}" for each in found.failures), *map(str, found.photos)]
    return Shown("\n".join(lines), [each.picture for each in found.photos if each.picture])


def _mask(run: Run) -> Shown:
    from myopia_core.jobs.previews import show_mask

    picture = run.private_folder() / "mask.png"
    settings = MaskSettings(**run.form.settings(MaskSettings.declared()))
    coverage = show_mask(run.form.one_photo(), picture, settings, over_photo=True)
    return Shown(f"The mask covers {coverage:.0%}. The noise may go where the photo is tinted pink.", [picture])


def _eot(run: Run) -> Shown:
    from myopia_core.jobs.previews import show_transforms

    picture = run.private_folder() / "eot.png"
    transforms = parse_transforms(run.form.text("eot")) if run.form.text("eot") else None
    names = show_transforms(run.form.one_photo(), picture, transforms, **run.form.settings(SEEDED))
    return Shown(f"The photo after {', '.join(names) or 'nothing'}.", [picture])


CLOAK_FORMS = [
    Form(
        "protect",
        "Protect",
        "Cloak",
        _protect_fields,
        _protect,
        pictures="Before and after (private)",
        downloads="Ready to post",
    ),
    Form(
        "faces",
        "Faces",
        "Number the faces",
        lambda: {"photos": photos_field("Photos")} | face_model_field() | _choice_fields(),
        _faces,
    ),
    Form(
        "mask",
        "JND mask",
        "Show the mask",
        lambda: {"photos": photos_field("One photo")} | fields(MaskSettings.declared(), True),
        _mask,
    ),
    Form(
        "eot", "EoT", "Show one draw", lambda: {"photos": photos_field("One photo")} | fields(EOT | SEEDED, True), _eot
    ),
]
