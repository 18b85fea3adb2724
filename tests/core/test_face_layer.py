"""The face layer: that it fools encoders with the least change, and that it retouches and never marks."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from myopia_core.backbone.randomness import RandomSource
from myopia_core.cloak.face_layer import anatomy as zones
from myopia_core.cloak.face_layer.anatomy import Anatomy
from myopia_core.cloak.face_layer.fields import Fields
from myopia_core.cloak.face_layer.layer import FaceLayer
from myopia_core.cloak.face_layer.search import Sitter
from myopia_core.cloak.heads import head_of
from myopia_core.cloak.judge import Judge
from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import FEATURE_NAMES, PRESETS
from myopia_core.errors import MyopiaError
from myopia_core.faces.alignment import alignment, crop
from myopia_core.faces.model import FaceModel
from myopia_core.faces.vision import load_vision_encoder
from myopia_core.imaging.tensors import as_rgb, pixels_in, quantise, resize, rgb_array, size_of
from myopia_core.probe.launder import launder
from myopia_core.probe.settings import LAUNDRIES
from myopia_core.progress import silent
from myopia_core.score.identity import Person
from support.faces import embeddings_in, faces_in
from support.operations import Operations
from support.photos import portrait, stranger
from support.pipelines import tiny_backbone
from support.quick import READY
from support.weights import second_pack

CPU = torch.device("cpu")
QUICK = PRESETS["balanced"].changed(READY)


@pytest.fixture(scope="module")
def second():
    return FaceModel(second_pack())


@pytest.fixture(scope="module")
def both(face_model, second):
    return face_model.with_encoders(second.encoders)


def retouched(model, photo, seed=0, **changes):
    """The photo with the face layer alone."""
    settings = QUICK.changed(changes)
    [found] = faces_in(model, photo)
    head, result = head_of(found, [found], None), photo.clone()
    layer = FaceLayer(Judge(model, settings.level.promise), [], settings, CPU)
    head.of(result).copy_(*layer([Sitter(head.of(photo), head, [[]] * len(model.encoders), seed)], silent))
    return result


@pytest.fixture(scope="module")
def balanced(both):
    return retouched(both, portrait(), identity_ratio=30)


@pytest.fixture(scope="module")
def anatomy(face_model):
    return Anatomy(faces_in(face_model, portrait())[0].points, (256, 256), CPU)


def test_each_differentiable_recogniser_is_the_one_that_judges(both):
    photo = portrait()[:, :, 30:]
    [found] = faces_in(both, photo)
    aligned = crop(photo[None], alignment(found.points, size_of(photo)), 112)
    for encoder in both.encoders:
        [ours] = encoder.differentiable(CPU)(aligned).numpy()
        assert ours @ encoder.embed(rgb_array(photo), found) / np.linalg.norm(ours) > 0.999


def test_both_recognisers_fail_after_an_upload_and_a_vae(prior, face_model, second, balanced):
    kept = as_rgb(prior.vae.decode(prior.vae.encode(balanced[None, :, 32:208, 40:216]))[0])
    upside_down_change = quantise(portrait() + (balanced - portrait()).flip(1, 2))
    for model in (face_model, second):
        pictures = [launder(balanced, LAUNDRIES["upload"]), kept, upside_down_change]
        uploaded, through_vae, control = Person(model, [portrait(2)]).score(pictures).found
        assert uploaded < 0.3 and through_vae < 0.55 and control > 0.75


def test_it_stops_at_the_goal_and_a_higher_strength_goes_further(face_model):
    photo, [person] = portrait(), embeddings_in(face_model, portrait())
    changes = []
    for strength in (1, 2, 3):
        result = retouched(face_model, photo, strength=strength, identity_ratio=24)
        goal = QUICK.changed({"strength": strength}).level.goal
        assert goal - 0.15 < embeddings_in(face_model, result)[0] @ person < goal + 0.03
        changes.append(float((result - photo).square().mean()))
    assert changes == sorted(changes)


def test_smooth_skin_gains_no_detail_and_eyes_and_brows_keep_their_contrast(face_model, balanced, anatomy):
    def detail(image):
        grey = image.mean(0).numpy()
        return gaussian_filter((gaussian_filter(grey, 0.6) - gaussian_filter(grey, 2)) ** 2, 2)

    before, after = detail(portrait()), detail(balanced)
    on_face = anatomy[zones.FACE].numpy() == 1
    smooth = on_face & (before < np.median(before[on_face]))
    assert after[smooth].mean() < 1.15 * before[smooth].mean()
    for zone in (zones.EYES, zones.BROWS):
        assert balanced.mean(0)[anatomy[zone] == 1].std() > 0.85 * portrait().mean(0)[anatomy[zone] == 1].std()


def test_it_touches_nothing_outside_the_face(balanced, anatomy):
    outside = gaussian_filter(anatomy[zones.FACE].numpy(), 1) == 0
    assert outside.mean() > 0.5 and not (balanced != portrait()).any(0).numpy()[outside].any()


def test_a_move_is_nearly_the_same_on_both_halves_of_the_face():
    upright = Anatomy(zones.LANDMARKS + np.array([63.5, 2]), (128, 128), CPU)
    fields = Fields(upright)
    x, y = fields(fields.start(RandomSource(0, CPU)), torch.ones(()))["shape"]
    assert (x + x.flip(1)).norm() < 0.5 * (x - x.flip(1)).norm()
    assert (y - y.flip(1)).norm() < 0.5 * (y + y.flip(1)).norm()


def test_features_that_are_left_alone_keep_their_pixels(face_model, balanced, anatomy):
    assert set(FEATURE_NAMES) == set(zones.FEATURES)
    result = retouched(face_model, portrait(), identity_ratio=3, leave_alone="Nose, mouth")
    for zone, touched in ((zones.NOSE, False), (zones.MOUTH, False), (zones.BROWS, True)):
        assert (result != portrait()).any(0)[anatomy[zone] == 1].any() == touched
    with pytest.raises(MyopiaError, match="can be left alone, not 'ears'"):
        QUICK.changed({"leave_alone": "ears"})


def test_a_large_face_keeps_its_finest_texture_and_is_cloaked(face_model):
    large = resize(portrait(), (1024, 1024))
    photo = quantise(large + 0.02 * RandomSource(0, CPU).normal(1, 1024, 1024))
    cloaked = Protector(tiny_backbone(), QUICK, face_model=face_model)(photo)
    rows, columns = pixels_in(faces_in(face_model, large)[0].box, (1024, 1024))
    grain_before, grain_after = (each[:, rows, columns].diff().std() for each in (photo, cloaked.image))
    assert cloaked.report.ready and grain_after > 0.75 * grain_before


def test_the_mean_of_a_persons_cloaked_photos_does_not_give_them_back(face_model):
    [person] = embeddings_in(face_model, portrait())
    cloaked = [embeddings_in(face_model, retouched(face_model, portrait(each)))[0] for each in (1, 2, 3)]
    mean = np.mean(cloaked, 0)
    assert mean @ person / np.linalg.norm(mean) < 0.3 and np.linalg.norm(mean) > 0.85


def test_a_face_that_one_encoder_still_knows_is_not_ready(face_model, both):
    photo = portrait()
    cloaked = Protector(tiny_backbone(), QUICK, face_model=face_model)(photo)
    [status] = Judge(both, 0.3)(cloaked.report, photo, cloaked.image).faces
    assert cloaked.report.ready and status.status == "weakly cloaked" and "test-faces-2 (" in status.reason
    assert [each.fooled for each in status.readings] == [True, False]


def test_a_cloak_that_an_upload_would_undo_is_not_ready(face_model):
    """The recogniser's crop skips most pixels of a large face, so stripes can fool it until the photo is shrunk."""
    photo = as_rgb(resize(portrait(), (768, 768)))
    [found] = faces_in(face_model, photo)
    striped = rgb_array(quantise(photo + 0.45 * (-1) ** (torch.arange(768) + torch.arange(768)[:, None])))
    as_saved = face_model.encoder.embed(striped, found) @ face_model.encoder.embed(rgb_array(photo), found)
    [reading] = Judge(face_model, 0.3).readings(rgb_array(photo), striped, found, 0.3)
    assert reading.likeness > as_saved + 0.2 and not reading.fooled


def test_an_image_encoder_tells_people_apart_and_is_fooled_too(face_model):
    encoder = load_vision_encoder("facebook/dinov2-small", CPU, face_model.detector)
    photos = portrait(), portrait(2), stranger()
    own, turned, other = (encoder.embed(rgb_array(each), faces_in(face_model, each)[0]) for each in photos)
    assert own @ turned > encoder.threshold > own @ other
    with_it = face_model.with_encoders([encoder])
    [status] = Protector(tiny_backbone(), replace(QUICK, identity_ratio=32), face_model=with_it)(photos[0]).report.faces
    assert [(each.encoder, each.fooled) for each in status.readings] == [("test-faces", True), (encoder.name, True)]
    without = encoder.embed(rgb_array(retouched(face_model, photos[0])), faces_in(face_model, photos[0])[0]) @ own
    assert without > status.readings[1].likeness + 0.1


def test_strength_is_one_scale_through_the_presets():
    assert PRESETS["subtle"].changed({"strength": 3.0}) == PRESETS["strong"]
    between = PRESETS["balanced"].changed({"strength": 1.5})
    assert PRESETS["subtle"].level.goal > between.level.goal > PRESETS["balanced"].level.goal
    assert PRESETS["subtle"].visibility < between.visibility < PRESETS["balanced"].visibility
    assert PRESETS["balanced"].changed({"strength": 3.0, "visibility": 5.0}).visibility == 5


def test_more_steps_add_no_read_back_or_upload(face_model):
    counts = []
    for ratio in (1.0, 1.0, 5.0):  # The first run fills caches.
        with Operations() as operations:
            retouched(face_model, portrait(), identity_ratio=ratio, visibility=0.5)
        counts.append(operations.counts)
    assert counts[2]["convolution"] > counts[1]["convolution"]
    assert counts[2]["lift_fresh"] == counts[1]["lift_fresh"]
    assert counts[2]["_local_scalar_dense"] == counts[1]["_local_scalar_dense"]
