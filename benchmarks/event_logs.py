"""Event logs: the transform's speed, and the generators on the American Time Use Survey.

    python benchmarks/event_logs.py transform [--episodes 10000000]
    python benchmarks/event_logs.py sleep FOLDER [--methods chain,chain:intervals,healthgan]
    python benchmarks/event_logs.py diaries FOLDER

Generators are fitted on a random half of the people, and scored over ten draws.
"""

import argparse
import resource
import time
import warnings

import numpy as np
import pandas as pd

import synthlong as sl
from synthlong.evaluation.events import quartile_error
from synthlong.evaluation.privacy.attacks import adversarial_accuracy
from synthlong.generators.methods import fresh_generator

DRAWS = 10


def random_log(episodes: int, kinds: int) -> pd.DataFrame:
    """Twenty overlapping episodes per subject, in no order."""
    rng = np.random.default_rng(0)
    start = rng.integers(0, 1700, episodes, dtype=np.int32)
    return pd.DataFrame(
        {
            "id": rng.integers(episodes // 20, size=episodes, dtype=np.int32),
            "start": start,
            "end": start + rng.integers(1, 200, episodes, dtype=np.int32),
            "kind": pd.Categorical.from_codes(
                rng.integers(kinds, size=episodes, dtype=np.int8), [f"k{i}" for i in range(kinds)]
            ),
        }
    )


def by_pandas(log: pd.DataFrame) -> pd.DataFrame:
    """The baseline: the formula interval by interval. It does not even merge overlaps."""
    overlap = {
        k: (log.end.clip(upper=60 * k + 60) - log.start.clip(lower=60 * k))
        .clip(lower=0)
        .groupby([log.id, log.kind])
        .sum()
        for k in range(30)
    }
    return pd.DataFrame(overlap)


def transform(episodes: int, kinds: int) -> None:
    log, start = random_log(episodes, kinds), time.process_time()
    sl.Events(log, "id", "start", "end", "kind").to_intervals(60, 30)
    ours, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.process_time()
    by_pandas(log)
    print(
        f"{ours:.1f} CPU s, peak {peak / 2**20:.2f} GB; {(time.process_time() - start) / ours:.1f} "
        "times the baseline's speed"
    )


def halves(log: sl.Events, split: int) -> list[sl.Events]:
    order = np.random.default_rng(split).permutation(len(log))
    return [log.subset(half) for half in order[: len(log) // 2 * 2].reshape(2, -1)]


def hours(log: sl.Events) -> tuple[np.ndarray, np.ndarray]:
    """Minutes asleep in each hour for ages 15 to 24, and everyone's row from 0 to 1."""
    wide = log.to_intervals(60, 30).to_wide()
    minutes = wide.filter(like="sleep_").to_numpy(float)
    others = [
        wide.age / 85,
        wide.sex == "male",
        wide.weekday.isin(["Saturday", "Sunday"]),
        wide.month / 12,
    ]
    return minutes[wide.age < 25], np.column_stack([minutes / 60, *others]).astype(float)


def sleep(log: sl.Events, method: str, split: int) -> dict:
    (train, unseen), (name, *binned) = halves(log, split), method.split(":")
    start = time.process_time()
    published = {"gaussian": sl.Gaussian(preset="paper"), "parzen": sl.Parzen(preset="paper")}
    model = fresh_generator(published.get(name, name)).fit(
        train.to_intervals(60, 30) if binned or name != "chain" else train, split
    )
    seconds, rows = time.process_time() - start, []
    (young, seen), (other_young, held), everyone = hours(train), hours(unseen), hours(log)[0]
    for seed in range(DRAWS):
        fake = model.sample(seed=seed)
        fake_young, drawn = hours(
            fake if isinstance(fake, sl.Events) else sl.Events.from_intervals(fake)
        )
        on_seen, on_held = (adversarial_accuracy(real, drawn)[0] for real in (seen, held))
        rows.append(
            {
                "error": quartile_error(young, fake_young),
                "error_all": quartile_error(everyone, fake_young),
                "accuracy": on_held,
                "privacy_loss": on_held - on_seen,
            }
        )
    return {
        "method": method,
        **pd.DataFrame(rows).mean(),
        "halves": quartile_error(young, other_young),
        "fit_s": seconds,
    }


def diaries(log: sl.Events, split: int) -> dict:
    def minutes(log: sl.Events) -> pd.Series:
        return log.to_intervals(1440, 1).table.drop(columns=[*log.subjects, "interval"]).mean()

    train, start = halves(log, split)[0], time.process_time()
    model = sl.VisitChain().fit(train, split)
    seconds, fakes = time.process_time() - start, [model.sample(seed=seed) for seed in range(DRAWS)]
    real = minutes(train)
    miss = (pd.DataFrame(map(minutes, fakes)).mean() - real).abs() / np.maximum(0.05 * real, 2)
    whole = [
        (
            (fake.table.start == fake.table.groupby(fake.id).end.shift(fill_value=0)).all()
            and (fake.table.groupby(fake.id).end.last() >= 1440).sum() == len(fake)
        )
        for fake in fakes
    ]
    episodes = np.mean([len(fake.table) for fake in fakes]) / len(train.table) - 1
    return {
        "split": split,
        "no_gap_or_overlap": all(whole),
        "episodes": episodes,
        "worst": miss.idxmax(),
        "of_5%_or_2_minutes": miss.max(),
        "fit_s": seconds,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["transform", "sleep", "diaries"])
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--episodes", type=int, default=10_000_000)
    parser.add_argument("--kinds", type=int, default=3)
    parser.add_argument("--methods", default="chain,chain:intervals,healthgan,gaussian,parzen")
    parser.add_argument("--splits", default="0,1,2")
    given = parser.parse_args()
    warnings.simplefilter("ignore", sl.ProtectionWarning)
    splits = [int(split) for split in given.splits.split(",")]
    if given.part == "transform":
        transform(given.episodes, given.kinds)
    elif given.part == "sleep":
        log = sl.read_atus(given.folder, "sleep")
        table = pd.DataFrame(sleep(log, m, s) for m in given.methods.split(",") for s in splits)
        print(
            table.round(3).to_string(),
            table.groupby("method", sort=False).mean().round(3),
            sep="\n",
        )
    else:
        log = sl.read_atus(given.folder)
        print(pd.DataFrame(diaries(log, split) for split in splits).round(3).to_string())
