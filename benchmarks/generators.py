"""Time the cohort generators on a simulated cohort, and on one of ten times the size.

    python benchmarks/generators.py [--methods gaussian,pca] [--subjects 200]

The cohort is `simulate_nutrition`: 37 columns and up to 16 visits. Each run is a process of its
own, with one thread. "Python" is read_table, Cohort, fit, sample and write_table, after the
imports. "Command" is the whole of `synthlong synthesize`, without a report. The baseline is a
process that reads the same CSV with pandas and writes it again; ratios are to its whole time.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

import synthlong as sl
from synthlong.generators.methods import METHODS

BASELINE = "import pandas as pd; pd.read_csv('real.csv').to_csv('fake.csv', index=False)"
COMMAND = "from synthlong.cli import main; main()"
ROLES = "--id pers_ID --time visit --seed 0 --risk none"  # with a budget, some methods are refused
OPTIONS = f"synthesize real.csv {ROLES} -o fake.csv --method".split()

PYTHON = """
import sys, time, lightgbm, sklearn.mixture, sklearn.neighbors, synthlong as sl
from synthlong.generators.methods import fresh_generator
if sys.argv[1].startswith(("vambn", "healthgan")):
    import synthlong.generators.vambn.search, synthlong.generators.tabular.wgan
generator, read, start = fresh_generator(sys.argv[1], None), sl.read_table, time.process_time()
real = sl.Cohort(read("real.csv"), "pers_ID", "visit")
sl.write_table(generator.fit(real, seed=0).sample(seed=0).table, "fake.csv")
print(time.process_time() - start)
"""


def run(folder: str, *arguments: str) -> tuple[float, float, str]:
    """A process's CPU seconds, its peak memory in MB, and what it printed."""
    child = subprocess.Popen(
        [sys.executable, "-W", "ignore", "-c", *arguments],
        cwd=folder,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        text=True,
    )
    printed, (_, status, usage) = child.stdout.read(), os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{arguments[-1]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, printed


def measure(subjects: int, methods: list[str]) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        sl.write_table(sl.simulate_nutrition(subjects).table, Path(folder, "real.csv"))
        base = run(folder, BASELINE)[0]  # its peak memory would be this process's, inherited
        rows = {"baseline": {"command s": base, "ratio": 1.0}}
        for method in methods:
            seconds, memory, _ = run(folder, COMMAND, *OPTIONS, method)
            rows[method] = {"command s": seconds, "ratio": seconds / base, "MB": memory}
            rows[method]["Python s"] = float(run(folder, PYTHON, method)[2])
    return pd.DataFrame.from_dict(rows, orient="index")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", default=",".join(METHODS))
    parser.add_argument("--subjects", type=int, default=200)
    given = parser.parse_args()
    sizes = given.subjects, 10 * given.subjects
    table = pd.concat({n: measure(n, given.methods.split(",")) for n in sizes}, axis=1)
    table["growth", "Python"] = table[sizes[1], "Python s"] / table[sizes[0], "Python s"]
    print(table.round(1).to_string(na_rep=""))
