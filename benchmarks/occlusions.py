"""A hood or a face mask drawn over a sketch, and a tight crop of an image."""

import cv2
import numpy as np

from citp_dask.faces.visibility import TYPICAL_POINTS
from citp_dask.inputs.images import Picture, read_image
from citp_dask.inputs.records import ImageRef

REGIONS = {"hood": "hair", "mask": "lower-face"}  # what to ignore for each


def covered(ref, landmarks, kind):
    """The sketch in a "hood" or a "mask". `landmarks` are its eyes and mouth, which it keeps."""
    pixels = Picture(read_image(ref)).pixels()[0].copy()
    matrix = cv2.getAffineTransform(TYPICAL_POINTS, np.float32(landmarks))
    pen = max(round(1.5 * abs(np.linalg.det(matrix[:, :2])) ** 0.5), 1)

    def placed(points):
        return np.rint(np.array(points) @ matrix[:, :2].T + matrix[:, 2]).astype(np.int32)

    def oval(y, half_width, half_height):
        return placed(cv2.ellipse2Poly((112, y), (half_width, half_height), 0, 0, 360, 5))

    if kind == "hood":
        shapes, grey = [oval(128, 88, 122), oval(139, 48, 58)], 70
    else:
        edge = [(112, 128), (140, 136), (164, 134), (160, 175), (136, 203), (112, 209)]
        shapes, grey = [placed(edge + [(224 - x, y) for x, y in edge[-2:0:-1]])], 215
    cv2.fillPoly(pixels, shapes, grey, cv2.LINE_AA)
    cv2.polylines(pixels, shapes, True, 20, pen, cv2.LINE_AA)
    return ImageRef(pixels, np.array(landmarks).tolist())


def tight(ref, landmarks):
    """The image cut 1.1 eye distances to either side of the eyes' middle, 0.8 up and 1.8 down."""
    pixels, eyes = Picture(read_image(ref)).pixels()[0], np.array(landmarks[:2])
    corners = eyes.mean(0) + np.array([[-1.1, -0.8], [1.1, 1.8]]) * np.linalg.norm(
        eyes[1] - eyes[0]
    )
    (left, top), (right, bottom) = corners.clip(0).astype(int)
    return pixels[top:bottom, left:right]
