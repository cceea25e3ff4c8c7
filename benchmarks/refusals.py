"""How often `synthesize` refuses its own default generator.

    python benchmarks/refusals.py [--runs 5] [--model] [NAME ...]

A name is a cohort of more_cohorts.py, of which 300 subjects are taken at random if it has over
1,000; `transfers`; or a file in ../shared/data/dosing. --model audits for a saved model.
"""

import argparse
import warnings

import numpy as np
from risk import BENCH, COHORTS, wrap

import synthlong as sl

DOSING = ["mavoglurant.csv", "pheno_sd.csv", "mad.csv", "moxo.csv"]


def study(name: str, seed: int):
    if name not in COHORTS:
        return sl.read_dosing(BENCH.parent / "data/dosing" / name)
    table, id = COHORTS[name].load(), COHORTS[name].id
    ids = np.random.default_rng(seed).permutation(table[id].unique())
    return wrap(name, table[table[id].isin(ids[: 300 if len(ids) > 1000 else None])])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*COHORTS, *DOSING])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--model", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    leaving = "model" if given.model else 0
    for name in given.names:
        audits = [
            sl.synthesize(study(name, seed), seed=seed, leaving=leaving).report.audit
            for seed in range(given.runs)
        ]
        refused = [audit.reason for audit in audits if audit.verdict == "leak found"]
        risks = [round(audit.risk.advantage, 2) for audit in audits if audit.risk]
        print(f"{name}: {len(refused)} of {len(audits)} refused; {risks}", *refused, flush=True)
