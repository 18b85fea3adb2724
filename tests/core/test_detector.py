"""Finding faces of any size and at any angle, and nothing else."""

import psutil
import pytest
import torch

from myopia_core.imaging.tensors import resize, rgb_array
from support.faces import embeddings_in, faces_in
from support.photos import group, hands, portrait, scene, tilted


@pytest.mark.parametrize("degrees", [45, 90, 135, 180, 270])
def test_a_face_at_any_angle_is_found_as_the_same_person(face_model, degrees):
    [upright], [turned] = (embeddings_in(face_model, each) for each in (portrait(), tilted(portrait(), degrees)))
    assert upright @ turned > 0.85


def test_a_small_group_in_a_12_megapixel_photo_that_lies_sideways_is_found_whole(face_model):
    photo = scene((3000, 4000), (resize(group(), (266, 384)), (1500, 2000)), (resize(portrait(), (128, 128)), (90, 90)))
    faces = faces_in(face_model, photo.rot90(1, (1, 2)))
    assert len(faces) == 7 and min(each.side for each in faces) < 40
    assert faces[0].centre == pytest.approx([4000 - 90 - 64, 90 + 58], abs=12)


def test_a_panorama_gives_its_large_and_its_small_face_from_left_to_right(face_model):
    photo = scene((500, 7000), (resize(portrait(), (500, 500)), (0, 200)), (resize(portrait(), (80, 80)), (300, 5400)))
    large, small = faces_in(face_model, photo)
    assert large.side > 180 and small.side < 40
    assert small.centre == pytest.approx([336, 5440], abs=8)


def test_the_search_grows_in_proportion_to_the_photo(face_model, monkeypatch):
    looks, counts = [], []
    monkeypatch.setattr("myopia_core.faces.scrfd.Scrfd.look", lambda *_, **view: looks.append(view["side"]) or [])
    for size in ((2000, 3000), (4000, 6000), (1000, 24000)):
        looks.clear()
        faces_in(face_model, torch.zeros(3, *size, dtype=torch.uint8))
        counts.append(sum(side**2 for side in looks))
    assert all(3 < each / counts[0] < 5 for each in counts[1:])


@pytest.mark.parametrize("turns", [0, 1])
def test_hands_are_not_faces(face_model, turns):
    assert faces_in(face_model, hands().rot90(turns, (1, 2))) == []


def test_memory_does_not_grow_with_the_number_of_photo_sizes(face_model):
    """InsightFace's own way, with a session for each size, takes about 100 MB more for each."""

    def resident_after(sides):
        for side in sides:
            picture = rgb_array(resize(portrait(), (side, side + 32)))
            assert face_model.detector.prominent_faces(picture) and face_model.detector.all_faces(picture)
        return psutil.Process().memory_info().rss

    before = resident_after([500])
    assert resident_after(range(200, 500, 50)) - before < 100 * 2**20
