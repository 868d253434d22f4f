"""Taking an artist's or a program's style out of a sketch's template.

Sketches of different people by one hand have much in common, and photos that happen to share it
come first for all of them. A ridge regression finds how much of a template the other sketches
account for, and that much is taken off. Beyond their mean, this also removes a stock nose or a
favourite stroke that the sketch has in common with only a few of them.

The people drawn may also share a sex, an age or an origin, which is no style and helps a search.
Those lie along the axes on which photos differ most, so the regression leaves these axes alone.
"""

from typing import NamedTuple

import numpy as np

from citp_dask.faces.copies import find_copies
from citp_dask.matching.classifier import Classifier
from citp_dask.matching.templates import unit_rows

# The ridge, for sketches alone and for pairs. Templates have length one.
RIDGE, PAIRED_RIDGE = 0.7, 0.35
# A sketch's own photo tells what in it is the person. So much of that is spared: of how the photo
# differs from the other photos, and of their mean.
PERSON, PEOPLE = 0.6, 0.1
# Sketches whose templates are as alike as this are one drawing, perhaps retouched.
SAME_DRAWING = 0.85


class StyleTemplates(NamedTuple):
    """A style's usable examples, a row each."""

    sketches: np.ndarray  # int8 (example, template)
    photos: np.ndarray  # the same, with zeros where there is no photo
    prints: np.ndarray  # the sketches' fingerprints
    subjects: np.ndarray  # names, or ""

    def of_others(
        self, templates: np.ndarray, prints: np.ndarray, subject: str
    ) -> "StyleTemplates":
        """Without the person of these sketches, whose likeness would go with the style."""
        alike = (unit_rows(self.sketches) @ unit_rows(templates).T).max(axis=1) > SAME_DRAWING
        same = alike | find_copies(self.prints, prints)
        same |= np.isin(self.subjects, list({subject, *self.subjects[same]} - {""}))
        return StyleTemplates(*(column[~same] for column in self))

    def removed_from(self, template: np.ndarray, classifier: Classifier) -> np.ndarray:
        if not len(self.sketches):
            return template
        [probe], broad = unit_rows(template[None]), classifier.broad_axes
        sketches, photos = (x - x @ broad.T @ broad for x in map(unit_rows, self[:2]))
        paired, styles = self.photos.any(axis=1), sketches.copy()
        if paired.any():
            mean = photos[paired].mean(axis=0)
            styles[paired] -= PERSON * (photos[paired] - mean) + PEOPLE * mean
        ridge = np.where(paired, PAIRED_RIDGE, RIDGE) * max(len(sketches) / 10, 1) ** 0.5
        shares = np.linalg.solve(sketches @ sketches.T + np.diag(ridge), sketches @ probe)
        rest = probe - shares @ styles
        return classifier.templates([rest[None, span] for span in classifier.spans])[0]
