"""The default generator on a large simulated cohort, and on a few long series.

    python benchmarks/scale.py large [--subjects 50000]
    python benchmarks/scale.py long

"large" has 45 visits and 20 columns, one of them with 2,000 codes. It runs from a frame to a file.
"""

import argparse
import resource
import tempfile
import time
import warnings

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import synthlong as sl


def series(rng: np.random.Generator, n: int, steps: int) -> np.ndarray:
    """A level and a spread per subject, and autocorrelated noise."""
    noise = lfilter([0.6], [1, -0.8], rng.normal(size=(n, steps)))
    return (rng.normal(size=(n, 1)) + rng.lognormal(-0.7, 0.4, (n, 1)) * noise).ravel()


def large(n: int, visits: int = 45) -> None:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": np.repeat(range(n), visits),
            "day": rng.integers(20, 40, (n, visits)).cumsum(axis=1).ravel(),
        }
    )
    table["sex"], table["born"] = (
        np.repeat(rng.choice(["f", "m"], n), visits),
        np.repeat(rng.integers(1940, 2000, n), visits),
    )
    weights = 1 / np.arange(10, 2010)
    table["code"] = pd.Series([f"C{i:04}" for i in range(2000)]).to_numpy()[
        rng.choice(2000, len(table), p=weights / weights.sum())
    ]
    common = series(rng, n, visits)
    for i in range(15):
        x = 0.5 * common + series(rng, n, visits)
        table[f"x{i}"] = (
            (50 + 10 * x).round(1)
            if i < 10
            else np.digitize(x, [-1, 0, 1])
            if i < 13
            else np.where(rng.random(len(x)) < 0.3, np.nan, np.exp(x).round(2))
        )
    start = time.process_time()
    model = sl.VisitChain(risk=None).fit(sl.Cohort(table, "id", "day"), seed=0)
    fitted = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        model.sample_to(f"{folder}/synthetic.csv", seed=0)
        done, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        codes = pd.read_csv(f"{folder}/synthetic.csv", usecols=["code"]).code
    print(
        f"{n:,} subjects: fit {fitted - start:.0f} CPU s, draw and write {done - fitted:.0f}, peak "
        f"{peak:.1f} GB; {len(codes):,} rows with {codes.nunique():,} codes"
    )


def long(n: int = 50, steps: int = 1500) -> None:
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.repeat(range(n), steps), "minute": np.tile(range(steps), n) * 5})
    table = table.assign(
        glucose=(120 * np.exp(0.2 * series(rng, n, steps))).round(),
        pulse=(70 + 8 * series(rng, n, steps)).round(),
    )
    start = time.process_time()
    fake = (
        sl.VisitChain(risk=None)
        .fit(sl.Cohort(table, "id", "minute"), seed=0)
        .sample(200, seed=0)
        .table
    )
    print(f"{time.process_time() - start:.0f} CPU s")
    for name, own in {"real": table, "synthetic": fake}.items():
        late = own[own.minute >= steps * 5 // 2].groupby("id")[["glucose", "pulse"]]
        figures = {
            "SD of means": late.mean().std(),
            "median SD": late.std().median(),
            "SD of log SDs": np.log(late.std()).std(),
        }
        print(
            name,
            f"{len(own) / own.id.nunique():.0f} steps",
            pd.DataFrame(figures).round(2),
            sep="\n",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["large", "long"])
    parser.add_argument("--subjects", type=int, default=50_000)
    given = parser.parse_args()
    warnings.simplefilter("ignore", sl.ProtectionWarning)
    large(given.subjects) if given.part == "large" else long()
