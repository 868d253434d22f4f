import numpy as np


def coupled(n, width=12, seed=0, noise=0.6):
    """Two noisy linear views of the same hidden vectors."""
    rng = np.random.default_rng(seed)
    hidden = rng.standard_normal((n, 6)) * [3, 2.4, 1.8, 1.2, 0.9, 0.6]
    return [
        hidden @ rng.standard_normal((6, width)) / 2.5 + noise * rng.standard_normal((n, width))
        for _ in range(2)
    ]


def coupled_int8(n, width=12, seed=0):
    return [np.rint(x * 15).clip(-127, 127).astype(np.int8) for x in coupled(n, width, seed)]


def same_trees(first, second):
    fields = ("children", "weights", "thresholds", "information")
    return len(first) == len(second) and all(
        np.array_equal(getattr(a, field), getattr(b, field))
        for a, b in zip(first, second, strict=True)
        for field in fields
    )


def interleave(photo, sketch):
    """A block as the kernels take it: (row, side, feature), at least 32 features wide."""
    padding = max(32 - photo.shape[1], 0)
    return np.pad(np.stack([photo, sketch], axis=1), [(0, 0), (0, 0), (0, padding)])
