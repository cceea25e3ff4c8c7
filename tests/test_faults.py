"""Faults that other tools are known for, tried on every generator of cohorts."""

import datetime

import numpy as np
import pandas as pd
import pytest

import synthlong as sl
from synthlong.generators.methods import METHODS, fresh_generator

RNG, N = np.random.default_rng(0), 200
WHO = np.repeat(np.arange(N), RNG.integers(1, 9, N))
VISIT = pd.Series(WHO).groupby(WHO).cumcount().to_numpy()
ROWS = len(WHO)
BASE = pd.DataFrame({"id": WHO, "t": VISIT, "x": RNG.normal(50, 10, N)[WHO].round(1) + VISIT})
MONTHS = pd.PeriodIndex.from_ordinals(RNG.integers(200, 600, N)[WHO] + VISIT, freq="M")


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(params=list(METHODS))
def method(request):
    return request.param


@pytest.fixture
def synthetic(method):
    """The networks are barely trained: none of this may depend on how well they fit."""
    generator = fresh_generator(method)
    if method == "healthgan":
        generator = sl.HealthGan(epochs=60)
    elif method.startswith("vambn"):
        generator = sl.Vambn(generator.variant, changes={"epochs": 15})

    def draw(table, risk=..., n=600):
        model = fresh_generator(generator, risk).fit(sl.Cohort(table, "id", "t"), seed=0)
        fake = model.sample(n, seed=0).table
        assert fake.dtypes.equals(table.dtypes)
        return fake

    return draw


def on_a_bound(cells):
    cells = cells.dropna()
    return max((cells == cells.min()).mean(), (cells == cells.max()).mean())


def test_hourly_readings_across_a_clock_change(synthetic, rng):
    hours = pd.to_timedelta(rng.integers(0, 1440, N)[WHO] + VISIT, "h")
    fake = synthetic(BASE.assign(t=pd.Timestamp("2021-03-01", tz="Europe/Berlin") + hours))
    assert (fake.groupby("id").t.diff().dropna() == pd.Timedelta("1h")).all()
    assert len(fake) / 600 == pytest.approx(ROWS / N, rel=0.07)


@pytest.mark.parametrize("pattern", ["period", "stamp", "%Y-%m", "%Y%m"])
def test_monthly_visits_stay_a_month_apart(synthetic, pattern):
    forms = {"period": MONTHS, "stamp": MONTHS.to_timestamp(), "%Y-%m": MONTHS.strftime("%Y-%m")}
    fake = synthetic(BASE.assign(t=forms.get(pattern, MONTHS.year * 100 + MONTHS.month)))
    stamps = pd.to_datetime(fake.t.astype(str), format=pattern if "%" in pattern else None)
    steps = (stamps.dt.year * 12 + stamps.dt.month).groupby(fake.id).diff().dropna()
    assert (stamps.dt.day == 1).all() and (steps == 1).all()
    assert len(fake) / 600 == pytest.approx(ROWS / N, rel=0.1)


def test_times_of_day_come_back(synthetic, rng):
    clock = [datetime.time(rng.integers(7, 18), rng.integers(60)) for _ in range(ROWS)]
    fake = synthetic(BASE.assign(clock=pd.Series(clock).mask(rng.random(ROWS) < 0.2, None)))
    hours = pd.Series([cell.hour for cell in fake.clock.dropna()])
    assert set(hours) == set(range(7, 18)) and len(hours) / len(fake) == pytest.approx(
        0.8, abs=0.05
    )


def test_staggered_entry_a_fixed_end_and_death(synthetic, rng):
    day = rng.integers(0, 900, N)[WHO] + VISIT * 90 + rng.integers(0, 20, ROWS)
    table = BASE.assign(t=day)[day <= 1000]
    lag = np.where(rng.random(N) < 0.3, rng.integers(0, 90, N), np.nan)
    fake = synthetic(table.assign(died=table.groupby("id").t.transform("max") + lag[table.id]))
    assert fake.t.max() <= 1000 and max(on_a_bound(fake.t), on_a_bound(fake.x)) < 0.02
    assert on_a_bound(fake.groupby("id").t.min()) < 0.04 and on_a_bound(fake.died) < 0.07
    assert fake.groupby("id").t.min().std() == pytest.approx(260, rel=0.15)
    assert fake.died.notna().mean() > 0.2 and not (fake.t > fake.died).any()


def test_wards_stages_zeros_and_blanks(synthetic, method, rng):
    ward, low, smoker = rng.integers(0, 12, ROWS), rng.normal(80, 15, ROWS).round(), WHO % 5 < 2
    stage = pd.Series(rng.random(ROWS) < 0.3).groupby(WHO).cumsum().clip(0, 3)
    stages = ["mild", "moderate", "bad", "end"]
    table = BASE.assign(
        ward=[f"w{w}" for w in ward],
        hospital=[f"h{w // 4}" for w in ward],
        stage=[stages[s] for s in stage],
        cost=np.where(rng.random(ROWS) < 0.8, 0, rng.lognormal(6, 1.5, ROWS)).round(2),
        smoker=smoker,
        packs=np.where(smoker, rng.integers(1, 30, ROWS), np.nan),
        low=np.where(rng.random(ROWS) < 0.3, np.nan, low),
        high=np.where(rng.random(ROWS) < 0.3, np.nan, low + rng.integers(1, 30, ROWS)),
    )
    fake = synthetic(table)
    assert fake.groupby("ward").hospital.nunique().max() == 1
    assert fake.stage.map(stages.index).groupby(fake.id).diff().min() == 0
    assert (fake.stage == "mild").mean() == pytest.approx((table.stage == "mild").mean(), abs=0.08)
    assert fake.packs.notna().equals(fake.smoker) and not (fake.low > fake.high).any()
    if method == "chain":  # a guard blurs the shares, and so far a quantile needs a large draw
        fake = synthetic(table, risk=None, n=6000)
    assert (fake.cost == 0).mean() == pytest.approx(0.8, abs=0.04)
    assert fake.cost.quantile(0.97) == pytest.approx(table.cost.quantile(0.97), rel=0.35)
    assert fake.x.std() == pytest.approx(table.x.std(), rel=0.15)


@pytest.mark.parametrize("entry", ["together", "any year", "until the end"])
def test_nobody_skips_a_wave_where_nobody_does(synthetic, entry, rng):
    first = {"together": 0, "any year": rng.integers(0, 14, N)[WHO]}
    table = BASE.assign(t=2000 + VISIT + first.get(entry, 8 - np.bincount(WHO)[WHO]))
    own, real = (t.groupby("id").t for t in (synthetic(table), table))
    assert (own.diff().dropna() == 1).all()
    assert own.min().mean() == pytest.approx(real.min().mean(), abs=0.6)
    assert own.size().mean() == pytest.approx(real.size().mean(), rel=0.1)


def test_deaths_are_neither_lost_nor_followed_by_visits(synthetic, rng):
    fate = rng.choice(["alive", "dead", "moved"], N, p=[0.5, 0.3, 0.2])
    ill = pd.Series(rng.random(ROWS) < 0.2).groupby(WHO).cummax()
    goes_on = BASE.id.duplicated(keep="last") | (fate[WHO] == "alive")
    fake = synthetic(BASE.assign(status=np.where(goes_on, np.where(ill, "ill", "well"), fate[WHO])))
    before = fake.groupby("id").status.shift()
    assert set(before.dropna()) == {"well", "ill"} and "well" not in set(
        fake.status[before == "ill"]
    )
    for label in ["dead", "moved"]:
        assert (fake.status == label).sum() / 600 == pytest.approx((fate == label).mean(), abs=0.07)
    assert len(fake) / 600 == pytest.approx(ROWS / N, rel=0.1)


def test_running_totals_do_not_climb_to_the_ceiling(synthetic, rng):
    total = pd.Series(rng.poisson(0.6, ROWS)).groupby(WHO).cumsum() + rng.integers(0, 20, N)[WHO]
    table = BASE.assign(total=total, skewed=rng.lognormal(0, 1.2, ROWS).round(3))
    fake = synthetic(table)
    assert fake.groupby("id").total.diff().min() == 0 and on_a_bound(fake.total) < 0.06
    assert fake.total.mean() == pytest.approx(total.mean(), rel=0.12)
    assert on_a_bound(fake.skewed) < 0.02
    assert fake.skewed.median() == pytest.approx(table.skewed.median(), rel=0.2)


def test_odd_frames(synthetic, rng):
    table = BASE.assign(label=rng.choice(["a", "b", None], ROWS), empty=None, one=1)
    table = table.convert_dtypes(dtype_backend="pyarrow").set_axis(rng.permutation(ROWS))
    table[5], table[""] = np.where(rng.random(ROWS) < 0.1, np.inf, rng.normal(size=ROWS)), VISIT * 2
    born = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(0, 9000, N)[WHO], "D")
    table["born"] = born
    fake = synthetic(pd.concat([table, table[:30]]))
    assert np.isinf(fake[5]).mean() == pytest.approx(0.1, abs=0.04) and set(fake.one) == {1}
    assert fake.label.isna().mean() == pytest.approx(1 / 3, abs=0.06)
    assert fake.groupby("id").born.nunique().max() == 1 and fake["empty"].isna().all()
    assert fake.born.std().days == pytest.approx(born.std().days, rel=0.15)
    assert len(synthetic(BASE[VISIT == 0])) == 600
