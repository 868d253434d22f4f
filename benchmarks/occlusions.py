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
    """The image cut to a detector's box: from above the brows to the chin, and cheek to cheek."""
    pixels = Picture(read_image(ref)).pixels()[0]
    matrix = cv2.getAffineTransform(TYPICAL_POINTS, np.float32(landmarks))
    corners = np.array([[58, 70, 1], [166, 70, 1], [58, 200, 1], [166, 200, 1]]) @ matrix.T
    (left, top), (right, bottom) = corners.min(0).clip(0).astype(int), corners.max(0).astype(int)
    return ImageRef(pixels[top:bottom, left:right])
