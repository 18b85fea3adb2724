from myopia_core.imaging.tensors import rgb_array


def faces_in(model, photo):
    return model.detector.all_faces(rgb_array(photo))


def embeddings_in(model, photo):
    return [model.encoder.embed(rgb_array(photo), each) for each in faces_in(model, photo)]
