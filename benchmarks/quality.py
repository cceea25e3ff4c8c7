"""Score generators with the outside yardstick in ../shared/bench, as the mean over splits.

    python benchmarks/quality.py [--methods chain] [--cohorts pbcseq,rwm5yr] [--splits 0,1,2,3,4]

A VAMBN method may carry a preset or settings: vambn-mt:paper, vambn-mt:code_size=1:components=2.
Each generator is told only the id and the time. CPU seconds are for one fit and one draw.
"""

import argparse
import ast
import io
import sys
import time
import warnings
from dataclasses import replace
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

import synthlong as sl
from synthlong.generators.methods import fresh_generator

BENCH = Path(__file__).resolve().parents[2] / "shared" / "bench"


def generator_for(text: str):
    method, *options = text.split(":")
    if not options:
        return fresh_generator(method)
    changes = {o.split("=")[0]: ast.literal_eval(o.split("=")[1]) for o in options if "=" in o}
    preset = "paper" if "paper" in options else "default"
    return sl.Vambn(fresh_generator(method).variant, preset, changes=changes)


def score(name: str, method: str, split: int) -> dict:
    sys.path.insert(0, str(BENCH))
    warnings.simplefilter("ignore")
    import lightgbm  # noqa: F401  (imports are not timed)
    import yardstick

    import synthlong.generators.vambn.hivae  # noqa: F401
    import synthlong.generators.vambn.search  # noqa: F401

    cohort, row = (
        replace(yardstick.COHORTS[name], split_seed=split),
        {"cohort": name, "source": method},
    )
    if method == "held-out half":
        return row | yardstick.score(cohort)
    train, generator = cohort.split()[0], generator_for(method)
    start = time.process_time()
    fake = generator.fit(sl.Cohort(train, cohort.id, cohort.time), split).sample(seed=split)
    seconds = time.process_time() - start
    saved = pd.read_csv(io.StringIO(fake.table.to_csv(index=False)))
    return row | yardstick.score(cohort, saved) | {"cpu_s": seconds}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", default="held-out half,chain")
    parser.add_argument("--cohorts", default="pbcseq,rwm5yr,nlswork")
    parser.add_argument("--splits", default="0,1,2,3,4")
    cohorts, methods, splits = (
        getattr(parser.parse_args(), n).split(",") for n in ["cohorts", "methods", "splits"]
    )
    rows = Parallel(-1)(
        delayed(score)(c, m, int(s)) for c in cohorts for m in methods for s in splits
    )
    means = pd.DataFrame(rows).groupby(["cohort", "source"], sort=False).mean(skipna=False)
    print(means.round(3).to_string(na_rep=""))
