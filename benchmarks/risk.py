"""Membership risk against fidelity, by the outside attack and yardstick in ../shared/bench.

    python benchmarks/risk.py [--cohorts pbcseq,transfers] [--subjects 120,600,all]
                              [--risks 0.2,none] [--pairs 12] [--own] [--csv FILE]
    python benchmarks/risk.py --plot FILE --csv FILE

Of so many subjects, half are fitted on, and the attacker gets a draw of eight times that half.
The classifier sees a draw of the half's size. --own adds our audit's figures for the same cohort.
Rows are appended to the CSV file, from which --plot draws.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from more_cohorts import BENCH, COHORTS, YARDSTICK, Cohort

import synthlong as sl
from synthlong.options import parse_risk
from synthlong.plots.style import COLOURS, Plot

TIMES, CLASSIFIED = 8, 6
PEER = {"advantage": 0.11, "detect_auc": 0.974}  # stated in ../shared/bench, for 156 of pbcseq
EPOCH = pd.Timestamp("2100-01-01")


def read_transfers() -> pd.DataFrame:
    table = pd.read_csv(
        BENCH.parent / "data/mimic/transfers.csv", parse_dates=["intime", "outtime"]
    )
    return table[["subject_id", "intime", "outtime", "careunit"]].dropna()


def as_visits(log: pd.DataFrame) -> pd.DataFrame:
    """A log as the long table that the outside attack reads."""
    day = pd.Timedelta(days=1)
    hours = (log.outtime - log.intime) / day * 24
    return log.assign(intime=(log.intime - EPOCH) / day, outtime=np.log1p(hours))


COHORTS["transfers"] = Cohort(
    lambda: as_visits(read_transfers()), "subject_id", "intime", [], ["careunit"], "", False
)


def wrap(name: str, table: pd.DataFrame):
    if name != "transfers":
        return sl.Cohort(table, COHORTS[name].id, COHORTS[name].time)
    log = read_transfers().loc[table.index]
    return sl.Events(log, "subject_id", "intime", "outtime", "careunit")


def measure(name: str, subjects: int | None, risk: float | None, pairs: int, own: bool) -> dict:
    import shadow
    import yardstick

    cohort, told, relays = COHORTS[name], [], []
    table = cohort.load()
    chosen = np.random.default_rng(cohort.split_seed).permutation(table[cohort.id].unique())
    table = table[table[cohort.id].isin(chosen[:subjects])]

    def generate(train: pd.DataFrame, seed: int) -> pd.DataFrame:
        real = wrap(name, train)
        model = sl.VisitChain(risk=risk).fit(real, seed)
        relays.append(model.learned_.relay)
        fake = model.sample(TIMES * len(real), seed + 1000).table
        fake = as_visits(fake) if name == "transfers" else fake
        if seed < CLASSIFIED:
            sides = table.drop(train.index), fake
            unseen, drawn = (
                yardstick.trajectories(cohort, yardstick.numeric(cohort, t, table)) for t in sides
            )
            told.append(yardstick.detection_auc(unseen, drawn[: len(real)]))
        return fake

    row = {"cohort": name, "fitted": table[cohort.id].nunique() // 2, "risk": risk or "none"}
    row |= shadow.attack(cohort, generate, subjects, pairs)
    row |= {"pairs": pairs, "relay": round(np.mean(relays)), "detect_auc": np.mean(told)}
    if own:
        real = wrap(name, table)
        audit = sl.synthesize(real, seed=0, risk=risk, leaving=TIMES * len(real)).report.audit
        row |= {"own": audit.risk.advantage, "own_tpr1": audit.risk.found, "verdict": audit.verdict}
    return row


def chart(rows: pd.DataFrame) -> Plot:
    def draw(figure):
        panels = figure.subplots(1, len(YARDSTICK), sharex=True, sharey=True)
        for axes, name in zip(panels, YARDSTICK, strict=True):
            axes.axhspan(0, 0.2, color="#dff0e4")
            for risk, colour in (("none", "grey"), ("0.2", COLOURS["synthetic"])):
                own = rows[(rows.cohort == name) & (rows.risk == risk)].sort_values("fitted")
                axes.plot(own.detect_auc, own.advantage, "o-", color=colour, label=f"risk={risk}")
                for row in own.itertuples():
                    place = row.detect_auc, row.advantage
                    axes.annotate(f"{row.fitted:,}", place, (4, 4), textcoords="offset points")
            axes.set(title=name, xlabel="told from real (AUC)", xlim=(0.5, 1.03), ylim=(0, 0.65))
        peer = PEER["detect_auc"], PEER["advantage"]
        panels[0].plot(*peer, "s", color=COLOURS["real"], label="TabularARGN, 156")
        panels[0].set_ylabel("attacker's advantage")
        panels[0].legend(loc="upper right")

    return Plot("Risk against fidelity, by the number of subjects fitted on", draw, (9, 3.2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", default=",".join(YARDSTICK))
    parser.add_argument("--subjects", default="120,600,all")
    parser.add_argument("--risks", default="0.2,none")
    parser.add_argument("--pairs", type=int, default=12)
    parser.add_argument("--own", action="store_true")
    parser.add_argument("--csv", type=Path)
    parser.add_argument("--plot")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    if given.plot:
        raise SystemExit(chart(pd.read_csv(given.csv, dtype={"risk": str})).save(given.plot))
    for name in given.cohorts.split(","):
        for size in given.subjects.split(","):
            for risk in map(parse_risk, given.risks.split(",")):
                subjects = None if size == "all" else int(size)
                row = pd.DataFrame([measure(name, subjects, risk, given.pairs, given.own)]).round(3)
                print(row.to_dict("records")[0], flush=True)
                if given.csv:
                    row.to_csv(given.csv, mode="a", header=not given.csv.exists(), index=False)
