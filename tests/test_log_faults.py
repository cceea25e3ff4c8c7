"""Faults that other tools are known for, tried on logs of events and of measurements."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import synthlong as sl
from synthlong.generators.methods import fresh_generator

RNG, N = np.random.default_rng(0), 100
WHO = np.repeat(np.arange(N), RNG.integers(1, 7, N))
ROWS, LAST = len(WHO), np.r_[np.diff(WHO) > 0, True]
LENGTH, ENTRY, DIES = RNG.integers(1, 9, ROWS), RNG.integers(0, 200, N)[WHO], WHO % 5 < 2
END = pd.Series(LENGTH + RNG.integers(0, 5, ROWS)).groupby(WHO).cumsum()
STAYS = pd.DataFrame(
    {"id": WHO, "start": END - LENGTH, "end": END, "ward": RNG.choice(list("abc"), ROWS)}
)
each_generator = pytest.mark.parametrize("method", ["chain", "gaussian", "avatar"])


def dated(days):
    return pd.Timestamp("2021-03-01") + pd.to_timedelta(days + ENTRY, "D")


def synthetic(table, method):
    real = sl.Events(table, "id", "start", "end", "ward")
    fake = fresh_generator(method).fit(real, seed=0).sample(300, seed=0).table
    assert fake.dtypes.equals(table.dtypes)
    bare = fake
    if method == "chain":  # its guard blurs the number of rows
        bare = sl.VisitChain(risk=None).fit(real, seed=0).sample(300, seed=0).table
    assert len(bare) / 300 == pytest.approx(len(table) / table.id.nunique(), rel=0.12)
    return fake


@each_generator
def test_staggered_entry_and_a_fixed_end(method):
    close = pd.Timestamp("2021-08-18")
    table = STAYS.assign(start=dated(STAYS.start), end=dated(END).clip(upper=close))
    table = table[table.start < close]
    fake = synthetic(table, method)
    assert fake.end.max() <= close and (fake.start >= close - pd.Timedelta(days=1)).mean() < 0.03
    if method == "chain":  # its guard blurs the length of a history
        fake = synthetic(table, sl.VisitChain(risk=None))
    ours, theirs = (own.groupby("id").start.agg(np.ptp).mean().days for own in (table, fake))
    assert theirs == pytest.approx(ours, rel=0.25)


@each_generator
def test_nothing_follows_a_death(method):
    died = END.groupby(WHO).transform("max").where(DIES) + WHO % 4
    fake = synthetic(STAYS.assign(ward=STAYS.ward.mask(LAST & DIES, "dead"), died=died), method)
    assert not (fake.end > fake.died).any() and fake.died.notna().mean() > 0.2
    assert not (fake.groupby("id").ward.shift() == "dead").any()


@pytest.mark.parametrize("method", ["chain", "gaussian"])
@pytest.mark.parametrize("never", ["9999-12-31", 9999, np.inf])
def test_an_end_that_means_never_is_open_and_comes_back(method, never, tmp_path):
    table = STAYS.assign(start=STAYS.start + ENTRY, end=END + ENTRY)
    if isinstance(never, str):
        table = STAYS.assign(start=dated(STAYS.start).astype(str), end=dated(END).astype(str))
    table["end"] = table.end.mask(LAST & DIES, never)
    model = fresh_generator(method).fit(sl.Events(table, "id", "start", "end", "ward"), seed=0)
    model.save(tmp_path / "model")
    fake = sl.load(tmp_path / "model").sample(300, seed=0).table
    assert fake.dtypes.equals(table.dtypes)
    assert (fake.end == never).mean() == pytest.approx((LAST & DIES).mean(), abs=0.04)
    assert fake.end[fake.end != never].max() <= table.end[table.end != never].max()


@each_generator
def test_odd_frames(method):
    table = STAYS.reset_index().astype({"start": "category", "ward": "category"})
    table[5], table["none"] = np.where(np.arange(ROWS) % 10, RNG.normal(size=ROWS), np.inf), None
    real = sl.Events(table.sample(frac=1, random_state=0), "id", "start", "end", "ward")
    fake = fresh_generator(method).fit(real, seed=0).sample(300, seed=0).table
    assert fake.dtypes.astype(str).equals(table.dtypes.astype(str))
    assert fake["index"].tolist() == list(range(len(fake))) and fake.none.isna().all()
    assert np.isinf(fake[5]).mean() == pytest.approx(0.1, abs=0.04)


def test_one_episode_each_stays_one():
    assert len(synthetic(STAYS[~STAYS.id.duplicated()], "gaussian")) == 300


def test_diaries_are_still_seen_as_intervals():
    assert sl.simulate_diaries(60, activity="sleep").learned_as(tabular=True).time == "interval"


@pytest.mark.parametrize("method", ["chain", "gaussian"])
def test_hourly_measurements_across_a_clock_change(method, tmp_path):
    hours = pd.to_timedelta(ENTRY + STAYS.groupby("id").cumcount(), "h")
    wide = pd.DataFrame(
        {
            "id": WHO,
            "at": pd.Timestamp("2021-03-24", tz="Europe/Berlin") + hours,
            "pulse": RNG.normal(80, 10, ROWS).round(),
            "sbp": RNG.normal(120, 10, ROWS).round(),
            "interval": RNG.choice(["day", "night"], ROWS),
        }
    )
    table = wide.melt(["id", "at", "interval"], var_name="test")
    model = fresh_generator(method).fit(sl.Measurements(table, "id", "at", "test", "value"), seed=0)
    fake = model.sample(300, seed=0).table
    assert fake.dtypes.equals(table.dtypes) and set(fake.interval) == {"day", "night"}
    steps = fake[fake.test == "pulse"].groupby("id")["at"].diff().dropna()
    assert (steps == pd.Timedelta("1h")).mean() > 0.85 and not fake["at"].dt.minute.any()
    model.save(tmp_path / "model")
    assert_frame_equal(sl.load(tmp_path / "model").sample(300, seed=0).table, fake)


def test_a_released_model_with_open_ends_still_opens():
    """It is never written again."""
    path = Path(__file__).with_name("models") / "faults" / "open-ends-format-3.synthlong"
    fake = sl.load(path).sample(300, seed=0).table
    assert (fake.end == 9999).mean() == pytest.approx(0.11, abs=0.04)


def test_first_times_are_read_with_the_pattern_of_the_starts():
    began = pd.Timestamp("2021-01-01") + pd.to_timedelta(ENTRY % 12, "D")
    times = {
        name: (began + pd.to_timedelta(STAYS[name], "min")).dt.strftime("%d/%m/%Y %H:%M")
        for name in ["start", "end"]
    }
    dates = dict.fromkeys(times, "%d/%m/%Y %H:%M")  # day and month could be swapped
    real = sl.Events(STAYS.assign(**times), "id", "start", "end", origin="first", dates=dates)
    fake = sl.Gaussian().fit(real, seed=0).sample(seed=0).table
    assert fake.start.str[3:10].eq("01/2021").all()
