"""Clips of real faces, from the sample of Labeled Faces in the Wild that scikit-image ships."""

import numpy as np
from PIL import Image
from skimage import data

PEOPLE = {"ann": 0, "bo": 1, "cy": 2, "dee": 3}


def room(*people, step=0):
    """People side by side, where None is a gap. They drift and darken with each step."""
    picture = Image.new("L", (320, 144), 110)
    for place, name in enumerate(people):
        if name:
            face = data.lfw_subset()[PEOPLE[name]] * (255 - 4 * step)
            face = Image.fromarray(np.pad(face.astype(np.uint8), 3, "edge"))
            picture.paste(face.resize((104, 104)), (16 + 160 * place + 2 * step, 12 + step))
    return np.asarray(picture.convert("RGB"))


def meeting():
    """Five frames each of: ann and bo; nobody; bo and ann; cy and dee. All changes are cuts."""
    casts = [("ann", "bo"), (), ("bo", "ann"), ("cy", "dee")]
    return [room(*cast, step=step + at) for at, cast in enumerate(casts) for step in range(5)]
