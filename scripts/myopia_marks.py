"""The tab's forms for marking and tracing."""

from pathlib import Path

from myopia_core.errors import MyopiaError
from myopia_core.imaging.formats import Format
from myopia_core.marks.keys import CREATE_HELP, KEEP_IT, NAME_HELP, Key, Keyring
from myopia_core.options import MARK_ID, Option
from scripts.myopia_forms import Fields, Filled, fields, more_fields, photos_field
from scripts.myopia_runs import Form, Run, Shown, shown_album

#: Gradio serves any file in the WebUI's own folder, so the keys are not there.
KEYS = Keyring.of_host(Path.home() / ".myopia/keys")
KEY = {"key": Option("", NAME_HELP)}
CREATE = {"create": Option(False, CREATE_HELP)}
ID = {"id": MARK_ID}


def marking_fields() -> Fields:
    return fields(KEY | CREATE | ID, True)


def _key_name(form: Filled) -> str:
    if not form.text("key"):
        raise MyopiaError("Type the name of a key first.")
    return form.text("key")


def chosen_key(form: Filled) -> Key:
    return KEYS.load(_key_name(form), **form.settings(CREATE))


def key_notes(form: Filled) -> list[str]:
    return [f"The key is in {KEYS.file(form.text('key'))}. {KEEP_IT}"] if form.text("key") else []


def _mark(run: Run) -> Shown:
    from myopia_core.jobs.mark import mark_files
    from myopia_core.marks.photo.mark import Marker

    form = run.form
    photos, format = form.files("photos", "photos"), Format(**form.settings(Format.declared()))
    id = form.settings(ID).get("id", MARK_ID.default)
    marker = Marker(chosen_key(form), id)
    album, destination = mark_files(photos, marker, run.outputs / "marked", format, callback=run.callback)
    return shown_album(album, destination, key_notes(form))


def _trace(run: Run) -> Shown:
    from myopia_core.jobs.sources import Source, find_album
    from myopia_core.jobs.trace import trace_album

    form = run.form
    album = find_album(form.files("photos", "pictures"))
    originals = [Source(each, each.name) for each in form.files("original")]
    if len(originals) > 1:
        raise MyopiaError("This takes one original at a time. Remove the others.")
    traced = trace_album(KEYS.load(_key_name(form)), album, next(iter(originals), None), run.callback)
    return Shown("\n".join([traced.headline, *traced.failure_lines, *traced.lines()]))


def _trace_fields() -> Fields:
    made = {"photos": photos_field("Pictures to trace")} | fields(KEY)
    return made | {"original": photos_field("The photo before it was marked (optional)")}


MARK_FORMS = [
    Form(
        "mark",
        "Mark",
        "Mark, with no cloak",
        lambda: {"photos": photos_field("Photos")} | marking_fields() | more_fields(Format.declared()),
        _mark,
        pictures="Before and after (private)",
        downloads="Marked",
    ),
    Form("trace", "Trace", "Look for the mark", _trace_fields, _trace),
]
