"""How often `compare` calls two methods different at the 5% level, on simulated scores.

    python benchmarks/paired_test.py [TRIALS]

Scores are normal. The two methods share half of their noise, and how hard each person is. For
comparison, McNemar's exact test is applied to the sketches, with each threshold taken as known.
"""

import sys

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import citp_dask as citp

MEASURES = ["rank1", "rank5", "vr_at_far_0.001", "vr_at_far_0.01", "eer"]
# People, sketches of each, and how much higher the first method scores the right person.
CASES = [(60, 1, 0.0), (40, 4, 0.0), (60, 1, 0.8)]


def results(rng, people, sketches, advantage):
    names = [f"{number:x}" for number in rng.integers(2**62, size=people)]
    same = np.eye(people).repeat(sketches, axis=0)

    def noise():
        return rng.standard_normal(same.shape) + same * rng.standard_normal(people)

    shared = noise()
    return [
        citp.evaluate_scores(
            (shared + noise()) / 2**0.5 + (3 + gain) * same, np.repeat(names, sketches), names
        )
        for gain in (advantage, 0)
    ]


def mcnemar(first, second):
    wins, losses = int((first & ~second).sum()), int((second & ~first).sum())
    return binomtest(wins, wins + losses).pvalue if wins + losses else 1.0


def trial(rng, case):
    pair = results(rng, *case)
    found = citp.compare(*pair).p_value.sel(measure=MEASURES).to_series()
    found["McNemar, rank1"] = mcnemar(*(r.probe_rank == 1 for r in pair))
    verified = (r.genuine_score > r.threshold.sel(far=0.001) for r in pair)
    found["McNemar, vr_at_far_0.001"] = mcnemar(*verified)
    return found


def main(trials=200):
    rng = np.random.default_rng(0)
    shares = {
        "{} x {}, +{}".format(*case): (
            pd.DataFrame([trial(rng, case) for _ in range(trials)]) <= 0.05
        ).mean()
        for case in CASES
    }
    print(pd.DataFrame(shares).map("{:.1%}".format))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
