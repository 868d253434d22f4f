"""Two-sided p-values for the difference between two methods on the same people."""

import numpy as np


def sign_flip_p_value(differences: np.ndarray) -> float:
    """The exact p-value of a sum of whole numbers, one for each person.

    If the two methods are equally good, each person's difference is as likely to have either sign.
    With one probe a person, the differences are -1, 0 or 1, and this is McNemar's exact test.
    """
    sizes = np.abs(differences[differences != 0])
    # The chance of each total of the positive differences, as one person after another is added.
    chances = np.zeros(sizes.sum() + 1)
    chances[0] = 1
    for size in sizes:
        chances[size:] = chances[size:] + chances[:-size]
        chances /= 2
    smaller = (sizes.sum() - abs(differences.sum())) // 2
    return min(2 * float(chances[: smaller + 1].sum()), 1.0)


def resampled_p_value(ends: np.ndarray) -> np.ndarray:
    """From a difference's low and high value in each resample, (..., 2, n_resamples).

    It is the level at which the interval would just reach zero. The observed sample counts as one
    more resample, so the p-value is never zero.
    """
    reaching = np.minimum((ends[..., 0, :] <= 0).sum(-1), (ends[..., 1, :] >= 0).sum(-1))
    return np.minimum(2 * (reaching + 1) / (ends.shape[-1] + 1), 1)
