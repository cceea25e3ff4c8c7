"""Faults that other tools are known for, tried on dosing tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import synthlong as sl
from synthlong.datasets.trial import simulate_trial

N = 60
BASE = simulate_trial(N, days=2)
WHO, ROWS = BASE.ID.to_numpy() - 1, len(BASE)
ENTRY = np.random.default_rng(0).integers(0, 500, N)[WHO]
STAMPS = pd.Timestamp("2021-03-01 08:00") + pd.to_timedelta(
    ENTRY * 1440 + (BASE.TIME * 60).round(), "min"
)
GENERATORS = {
    "population": lambda: sl.PopulationModel(compartments=1, covariates=False, risk=None),
    "avatar": sl.Avatar,
    "pca": sl.Pca,
}
each_generator = pytest.mark.parametrize("method", GENERATORS)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def synthetic(table, method="pca", **options):
    fake = GENERATORS[method]().fit(sl.Dosing(table, **options), seed=0).sample(300, seed=0)
    assert fake.table.dtypes.equals(table.dtypes) and not fake.faults
    return fake.table


@pytest.mark.parametrize(
    "columns",
    [
        {"TIME": STAMPS},
        {"TIME": STAMPS.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")},
        {"TIME": STAMPS.dt.strftime("%d.%m.%Y %H:%M")},
        {"TIME": STAMPS.dt.strftime("%H:%M"), "DATE": STAMPS.dt.strftime("%m/%d/%Y")},
        {"TIME": STAMPS - STAMPS.groupby(WHO).transform("first")},
        {"DTC": STAMPS},
        {"DAY": STAMPS.dt.strftime("%Y%m%d").astype(int)},
    ],
)
def test_clock_times_give_the_same_records_and_go_back(columns):
    table = BASE.assign(**columns)
    study = sl.Dosing(table)
    assert np.allclose(study.records.since_dose, sl.Dosing(BASE).records.since_dose, atol=0.01)
    back = sl.Dosing.decode(study.shape, study.records, None).table
    assert_frame_equal(back.drop(columns="ID"), table.drop(columns="ID"))
    assert len(study.subset(np.arange(8))) == 8


@each_generator
def test_dates_follow_the_time_and_nothing_follows_a_death(method, rng):
    death = np.where(rng.random(N) < 0.4, rng.uniform(5, 47, N).round(1), np.nan)[WHO]
    table = BASE.assign(
        DTC=STAMPS, DTHTIME=death, CONSENT=STAMPS.dt.floor("D").groupby(WHO).transform("min")
    )[~(BASE.TIME > death)]
    table["CONSENT"] -= pd.to_timedelta(rng.integers(1, 15, N)[table.ID - 1], "D")
    table["DEAD"] = 1 * (table.DTHTIME.notna() & ~table.ID.duplicated(keep="last"))
    fake = synthetic(table, method)
    start = fake.DTC - pd.to_timedelta(fake.TIME, "h")
    assert (start.dt.round("10min").dt.strftime("%H:%M") == "08:00").all()
    assert (start.groupby(fake.ID).agg(np.ptp) <= pd.Timedelta("1min")).all()
    assert (start - fake.CONSENT).dt.days.between(1, 14).all()
    assert not (fake.TIME > fake.DTHTIME).any() and not fake.DEAD[fake.ID.duplicated("last")].any()
    ours, theirs = (own.groupby("ID").DTHTIME.first() for own in (table, fake))
    assert theirs.notna().mean() == pytest.approx(ours.notna().mean(), abs=0.1)
    assert theirs.mean() == pytest.approx(ours.mean(), rel=0.25)


def test_a_model_with_dates_is_saved_and_evaluated(tmp_path):
    real = sl.Dosing(BASE.assign(TIME=STAMPS, DIED=STAMPS.groupby(WHO).transform("max").dt.date))
    model = sl.Pca().fit(real, seed=0)
    model.save(tmp_path / "model")
    fake = sl.load(tmp_path / "model").sample(seed=0)
    assert_frame_equal(fake.table, model.sample(seed=0).table)
    assert (fake.table.groupby("ID").TIME.transform("max").dt.date == fake.table.DIED).all()
    assert sl.evaluate(real, fake.table).metrics["broken"] == 0


def test_ambiguous_dates_are_refused_until_named(rng):
    born = np.array(
        [f"{d:02}/{m:02}/19{y}" for d, m, y in rng.integers([1, 1, 40], [13, 13, 90], (N, 3))]
    )
    table = BASE.assign(BORN=born[WHO])
    with pytest.raises(sl.InputError, match="'BORN' can be read as.*dates="):
        sl.Dosing(table)
    fake = synthetic(table, dates={"born": "%d/%m/%Y"})
    assert pd.to_datetime(fake.BORN, format="%d/%m/%Y").dt.year.between(1940, 1990).all()


@each_generator
def test_staggered_entry_and_a_fixed_end(method):
    table = BASE.assign(TIME=BASE.TIME + ENTRY // 8).drop(columns="NTIME").query("TIME <= 80")
    fake = synthetic(table, method)
    assert fake.TIME.max() <= 80 and (fake.TIME > 79).mean() < 0.02
    assert fake.groupby("ID").TIME.min().std() == pytest.approx(18, rel=0.25)
    assert len(fake) / 300 == pytest.approx(len(table) / N, rel=0.05)


@each_generator
def test_wards_stages_zeros_and_blanks(method, rng):
    ward, low, smoker = rng.integers(0, 6, ROWS), rng.normal(80, 15, ROWS).round(), WHO % 5 < 2
    stage, stages = (
        pd.Series(rng.random(ROWS) < 0.08).groupby(WHO).cumsum().clip(0, 3),
        list("dbca"),
    )
    table = BASE.assign(
        WARD=[f"w{w}" for w in ward],
        HOSPITAL=[f"h{w // 2}" for w in ward],
        STAGE=[stages[s] for s in stage],
        COST=np.where(rng.random(ROWS) < 0.8, 0, rng.lognormal(6, 1.5, ROWS)).round(2),
        SMOKER=smoker,
        PACKS=np.where(smoker, rng.integers(1, 30, N)[WHO], np.nan),
        LOW=np.where(rng.random(ROWS) < 0.3, np.nan, low),
        HIGH=np.where(rng.random(ROWS) < 0.3, np.nan, low + rng.integers(1, 30, ROWS)),
    )
    fake = synthetic(table, method)
    assert fake.groupby("WARD").HOSPITAL.nunique().max() == 1
    assert fake.STAGE.map(stages.index).groupby(fake.ID).diff().min() == 0
    assert fake.PACKS.notna().equals(fake.SMOKER) and not (fake.LOW > fake.HIGH).any()
    assert (fake.COST == 0).mean() == pytest.approx(0.8, abs=0.04)
    ours, theirs = (np.log(own.COST[own.COST > 0]).agg(["mean", "std"]) for own in (table, fake))
    assert theirs.tolist() == pytest.approx(ours.tolist(), abs=0.3)
    assert fake.WT.std() == pytest.approx(table.WT.std(), rel=0.15)


def with_pressures(rng):
    low = rng.normal(80, 15, ROWS).round()
    return BASE.assign(LOW=low, HIGH=low + rng.integers(1, 30, ROWS))


def test_rules_are_listed_declared_ignored_and_kept_by_a_subset(rng):
    table = with_pressures(rng)
    (found,) = sl.Dosing(table).rules
    study = sl.Dosing(table, rules="WT >= 30")
    assert study.rules == ["WT >= 30", found] == study.subset(np.arange(50)).rules
    assert found in repr(study) and not sl.Dosing(table, discover=False).rules
    without = sl.Dosing(table, ignore_rules=found)
    assert not without.rules and not without.subset(np.arange(50)).rules
    with pytest.raises(sl.InputError, match="Ignored rule 1 is not among"):
        sl.Dosing(table, ignore_rules="LOW >= HIGH")


@pytest.mark.parametrize("rule", ["TIME <= 40", "if SEX == 'dv' then `DOSE` > 10", "DIED > 60"])
def test_a_rule_binds_only_covariates(rule):
    table = BASE.assign(DIED=BASE.TIME.groupby(WHO).transform("max") + WHO % 7)
    with pytest.raises(sl.InputError, match="Rule 2.*'(TIME|DOSE|DIED)'.*only name covariates"):
        sl.Dosing(table, rules=["filled(DIED)", rule])


@each_generator
def test_declared_and_discovered_rules_hold(method, rng):
    table = with_pressures(rng).assign(HT=rng.normal(172, 9, N).round()[WHO])
    table["BMI"] = (table.WT / (table.HT / 100) ** 2).round(1)
    table["PULSE"] = table.HIGH - table.LOW
    with pytest.warns(sl.StatisticalWarning, match="declared rule '.*' is broken by"):
        fake = synthetic(table, method, rules=["HT <= 180", "LOW >= 60", "BMI <= 32"])
    assert fake.HT.max() <= 180 and fake.LOW.min() >= 60 and fake.BMI.max() <= 32
    assert (fake.HT == 180).mean() < 0.15 and (fake.PULSE == fake.HIGH - fake.LOW).all()
    assert np.allclose(fake.BMI, fake.WT / (fake.HT / 100) ** 2, atol=0.06)


def test_rules_are_saved_and_the_report_checks_them(rng, tmp_path):
    real = sl.Dosing(with_pressures(rng))
    sl.Pca().fit(real, seed=0).save(tmp_path / "model")
    fake = sl.load(tmp_path / "model").sample(seed=0)
    assert fake.rules == real.rules == real.cohort.rules
    assert sl.evaluate(real, fake).metrics["broken"] == 0
    swapped = fake.table.assign(LOW=fake.table.HIGH + 1)
    assert sl.evaluate(real, swapped).metrics["broken"] == 1


def test_a_study_day_keeps_pace_with_a_clock_that_starts_anywhere():
    fake = synthetic(BASE.assign(AGED=ENTRY + (BASE.TIME + 8) // 24))
    assert fake.groupby("ID").AGED.agg(np.ptp).mean() == pytest.approx(2, abs=0.4)


@each_generator
def test_odd_frames(method, rng):
    table = BASE.assign(EMPTY=None, ONE=1).convert_dtypes(dtype_backend="pyarrow")
    table[5], table[""] = np.where(rng.random(ROWS) < 0.1, np.inf, rng.normal(size=ROWS)), WHO % 2
    table = table[(WHO % 4 > 0) | (BASE.TIME == 0)]
    fake = synthetic(pd.concat([table, table[table.EVID == 0][::30]]).sort_index(), method)
    assert np.isinf(fake[5]).mean() == pytest.approx(0.1, abs=0.04) and set(fake.ONE) == {1}
    assert (fake.groupby("ID").size() == 1).mean() == pytest.approx(0.25, abs=0.03)


def test_roles_in_the_index_and_clock_times_reach_calibrated():
    indexed = BASE.rename(columns=str.lower).set_index(["id", "time"])
    assert len(sl.Dosing(indexed)) == N
    model = sl.Calibrated({"ka": 1.2, "cl": 2, "v": 40}, [50], [1], subjects=N, epsilon=1000)
    for data in (indexed, sl.Dosing(BASE.assign(TIME=STAMPS))):
        assert model.fit(data).typical_["cl"] == pytest.approx(3.9, rel=0.15)


def test_a_released_model_with_dates_and_rules_still_opens():
    """It is never written again."""
    path = Path(__file__).with_name("models") / "faults" / "population-dates-format-3.synthlong"
    study = sl.load(path).sample(100, seed=0)
    assert any("LOW" in rule for rule in study.rules)
    fake = study.table
    assert (fake.groupby("ID").TIME.first() == "08:00").all() and not (fake.DATE > fake.DIED).any()
    assert not (fake.LOW > fake.HIGH).any() and 0.7 < (fake.COST == 0).mean() < 0.9
