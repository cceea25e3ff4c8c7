"""The six promises, for every generator. A new one joins by being listed in METHODS."""

import base64
import random
import re
import warnings

import numpy as np
import pandas as pd
import pytest
import safetensors
from conftest import make_clinic
from pandas.testing import assert_frame_equal

import synthlong as sl
from synthlong.generators import base
from synthlong.generators.methods import METHODS, fresh_generator


@pytest.fixture(scope="module", params=list(METHODS))
def method(request):
    return request.param


@pytest.fixture(scope="module")
def model(method, clinic):
    return fresh_generator(method).fit(sl.Cohort(clinic, "patient", "seen"), seed=0)


@pytest.fixture(scope="module")
def fake(model):
    return model.sample(600, seed=1).table


def test_same_table_out(clinic, fake):
    assert list(fake) == list(clinic)
    assert fake.dtypes.equals(clinic.dtypes)
    for name in ["zip", "stage", "smoker", "dead", "study"]:
        assert set(fake[name]) == set(clinic[name])
    assert fake.unused.isna().all()
    assert fake.born.str.fullmatch(r"\d\d\.\d\d\.\d{4}").all()
    assert (fake.seen == fake.seen.dt.normalize()).all()
    assert (fake.weight == fake.weight.round(1)).all() and (fake.height % 1 == 0).all()
    assert fake.crp.dropna().astype(str).str.fullmatch(r"\d+\.\d\d?").all()


def test_index_and_row_order_do_not_matter(method, clinic, fake):
    shuffled = clinic.sample(frac=1, random_state=0)
    shuffled.index = shuffled.index % 7
    before = shuffled.copy()
    model = fresh_generator(method).fit(sl.Cohort(shuffled, "patient", "seen"), seed=0)
    assert_frame_equal(model.sample(600, seed=1).table, fake)
    assert_frame_equal(shuffled, before)


def test_possible_histories(fake):
    subjects = fake.groupby("patient")
    assert (subjects[["zip", "born", "smoker", "height"]].nunique() == 1).all(axis=None)
    assert (subjects.seen.diff().dropna() > pd.Timedelta(0)).all()
    assert not (fake.stage.cat.codes.groupby(fake.patient).diff() < 0).any()
    assert not (subjects.dead.shift() == 1).any()
    assert (fake.packs[~fake.smoker] == 0).all()
    assert (fake.bmi - fake.weight / (fake.height / 100) ** 2).abs().max() < 0.051
    assert (fake.seen == fake.seen.max()).mean() < 0.01


def test_observation_process_is_generated(clinic, fake):
    for measure in [
        lambda t: t.groupby("patient").size().mean(),
        lambda t: t.groupby("patient").size().std(),
        lambda t: t.groupby("patient").seen.min().std().days,
        lambda t: t.groupby("patient").seen.diff().mean().days,
    ]:
        assert measure(fake) == pytest.approx(measure(clinic), rel=0.2)
    for name in ["crp", "falls"]:
        assert fake[name].isna().mean() == pytest.approx(clinic[name].isna().mean(), abs=0.04)


def test_ids_are_new(method):
    table = sl.simulate_nutrition(150).table[["pers_ID", "fam_ID", "sex", "visit", "bmi"]]
    table["stay"] = 500_000 + (table.pers_ID * 10 + table.visit // 4).rank(method="dense").astype(
        int
    )
    table["town"] = np.array(["A", "B", "C"])[table.fam_ID % 3]
    real = sl.Cohort(table, "pers_ID", "visit", group="fam_ID")
    fake = fresh_generator(method).fit(real, seed=0).sample(400, seed=0).table
    for name in ["pers_ID", "fam_ID", "stay"]:
        assert fake[name].notna().all() and not fake[name].isin(table[name]).any()
    assert (fake.groupby("stay").pers_ID.nunique() == 1).all() and fake.stay.duplicated().any()
    assert 1.15 < fake.pers_ID.nunique() / fake.fam_ID.nunique() < 1.7
    assert (fake.groupby("fam_ID").town.nunique() == 1).all()


SECRETS = ["Fabry", "Zebedee", "Quaxworth", "73519264", "987654", "98765", "9.8765", "9876.5"]


def planted(storage, folder):
    table = make_clinic(120)[["patient", "seen", "smoker", "weight"]]
    number = table.patient.str[1:].astype(int)
    victim = number == 4
    table["name"] = ("Person " + table.patient).mask(victim, "Zebedee Quaxworth")
    table["chart"] = (10_000_019 + number * 523_417).mask(victim, 73519264)
    table["weight"] = table.weight.mask(victim, 987654.321987)
    table["diagnosis"] = np.where(victim, "Fabry disease", np.where(number % 2, "asthma", "eczema"))
    if storage == "categorical":
        table = table.astype({"diagnosis": "category", "name": "category", "patient": "category"})
    if storage == "spss":
        table["diagnosis"] = table.diagnosis.map({"asthma": 1, "eczema": 2, "Fabry disease": 3})
        labels = {"diagnosis": {1: "asthma", 2: "eczema", 3: "Fabry disease"}}
        table.attrs["value_labels"] = labels | {"chart": {73519264: "Zebedee Quaxworth"}}
        sl.write_table(table, folder / "real.sav")
        table = sl.read_table(folder / "real.sav")
    table.attrs["note"] = "Zebedee"
    return table


@pytest.mark.parametrize("storage", ["text", "categorical", "spss"])
def test_nobodys_own_value_gets_out(method, storage, tmp_path):
    table = planted(storage, tmp_path)
    with warnings.catch_warnings(record=True, action="always") as told:
        real = sl.Cohort(table, "patient", "seen")
        release = sl.synthesize(real, method, n=1500, seed=0, analyses="weight ~ C(diagnosis)")
    fake, messages = release.synthetic.table, " ".join(str(w.message) for w in told)
    assert all(f"'{name}'" in messages for name in ["name", "chart", "diagnosis"])
    assert fake[["name", "chart"]].isna().all(axis=None)
    assert fake.weight.max() < 130 and fake.diagnosis.isna().mean() < 0.04
    unguarded = fake
    if release.model.guard_:  # a guard may well lose the blank of one subject
        unguarded = fresh_generator(method, risk=None).fit(real, 0).sample(1500, seed=0).table
    assert 0 < unguarded.diagnosis.isna().mean() < 0.04

    for suffix in ["csv", "sav", "parquet"]:
        sl.write_table(fake, tmp_path / f"out.{suffix}")
    html = release.report.html()
    images = [base64.b64decode(data).decode() for data in re.findall(r"base64,([^\"]+)", html)]
    texts = [messages, repr(real), real._repr_html_(), repr(release), repr(release.synthetic)]
    texts += [
        re.sub(r"base64,[^\"]+|[0-9a-f]{64}", "", html),
        str(fake.attrs),
        str(fake.dtypes.tolist()),
    ]
    texts += [" ".join(re.findall(r">([^<]+)</text>", image)) for image in images]
    texts += [
        (tmp_path / f"out.{suffix}").read_bytes().decode("latin1")
        for suffix in ["csv", "sav", "parquet"]
    ]
    assert not [secret for secret in SECRETS for text in texts if secret in text]
    if release.model.holds_rows:
        return
    release.model.save(tmp_path / "model")
    saved = (tmp_path / "model").read_bytes()
    assert not [
        s for s in ["Fabry", "Zebedee", "Person P", "73519264", "987654.3"] if s.encode() in saved
    ]
    with safetensors.safe_open(tmp_path / "model", "numpy") as file:
        numbers = np.concatenate([file.get_tensor(key).ravel() for key in file.keys()])
    assert np.abs(numbers[np.isfinite(numbers)]).max() < 1e5


def test_many_digit_values_are_not_replayed(method):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.repeat(range(60), 3), "t": [0, 1, 2] * 60})
    table = table.assign(x=rng.normal(size=180), s=np.repeat(rng.normal(size=60), 3))
    fake = (
        fresh_generator(method).fit(sl.Cohort(table, "id", "t"), seed=0).sample(2000, seed=0).table
    )
    for name in "xs":
        assert not fake[name].isin(table[name]).any()
        assert table[name].min() < fake[name].min() and fake[name].max() < table[name].max()


def test_saved_model_draws_the_same(model, fake, tmp_path):
    if model.holds_rows:
        with pytest.raises(sl.InputError, match="holds the real rows"):
            model.save(tmp_path / "model")
        assert not list(tmp_path.iterdir())
        return
    model.save(tmp_path / "model")
    assert_frame_equal(sl.load(tmp_path / "model").sample(600, seed=1).table, fake)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_one_seed_one_result(method, clinic, model, monkeypatch):
    monkeypatch.setattr(base, "BATCH_SUBJECTS", 50)
    states = random.getstate(), np.random.get_state()[1].tolist()
    parallel = fresh_generator(method)
    parallel.n_jobs = 2
    parallel.fit(sl.Cohort(clinic, "patient", "seen"), seed=0)
    assert_frame_equal(parallel.sample(120, seed=5).table, model.sample(120, seed=5).table)
    assert not model.sample(20).table.equals(model.sample(20).table)
    assert states == (random.getstate(), np.random.get_state()[1].tolist())


def test_subjects_are_independent_draws(model):
    """A sample mean varies from draw to draw as much as independent subjects make it."""
    first = [model.sample(25, seed=s).table.groupby("patient").weight.first() for s in range(30)]
    ratio = np.std([w.mean() for w in first], ddof=1) / (pd.concat(first).std() / 5)
    assert 0.6 < ratio < 1.45


def test_given_subjects_keep_their_ids_and_values(model):
    people = pd.DataFrame({"patient": [f"x{i}" for i in range(200)], "smoker": [True, False] * 100})
    people["height"] = [150.0, 150.0, 190.0, 190.0] * 50
    fake = model.sample(given=people.sample(frac=1, random_state=0), seed=0).table
    first = fake.groupby("patient")[["smoker", "height"]].first()
    assert_frame_equal(first.loc[people.patient], people.set_index("patient"))
    assert (fake.packs[~fake.smoker] == 0).all() and fake.packs[fake.smoker].mean() > 5
    assert fake.zip.notna().all()
    with pytest.raises(sl.InputError, match="'weight' is not static"):
        model.sample(given=people.assign(weight=70))


@pytest.mark.parametrize("seed", range(6))
def test_any_small_cohort_keeps_its_shape(method, seed):
    """Random mixes of awkward columns, down to the fewest subjects allowed."""
    rng = np.random.default_rng(seed)
    n = [10, 14, 25, 40, 60, 90][seed]
    who = np.repeat(range(n), rng.integers(1, [2, 3, 6, 9, 4, 12][seed], n))
    rows, visit = len(who), pd.Series(who).groupby(who).cumcount()
    times = [
        visit,
        visit + rng.random(rows) * 0.9,
        pd.Timestamp("2021-03-27", tz="Europe/Berlin") + pd.to_timedelta(visit * 7 + who, "h"),
        (pd.Timestamp("2021-01-01") + pd.to_timedelta(visit * 30 + who, "D"))
        .dt.strftime("%Y%m%d")
        .astype(int),
        pd.to_timedelta(visit * 90 + who % 3, "min"),
        (pd.Timestamp("2021-01-01") + pd.to_timedelta(visit * 7 + who * 3, "D")).dt.date,
    ]
    table = pd.DataFrame(
        {
            "id": who.astype("int8"),
            "time": times[seed],
            0: rng.normal(size=rows) * 10.0 ** rng.integers(-6, 9),
            "mostly zero": np.where(rng.random(rows) < 0.8, 0, rng.lognormal(5, 2, rows).round(2)),
            "flag": pd.array(
                np.where(rng.random(rows) < 0.2, None, rng.random(rows) < 0.5), "boolean"
            ),
            "arrow": pd.array(rng.integers(0, 500, rows), "int64[pyarrow]"),
            "text": pd.array(rng.choice(["a b", "None"], rows), "string"),
            "infinite": np.where(rng.random(rows) < 0.05, np.inf, rng.normal(size=rows)),
            "band": pd.cut(rng.random(rows), [0, 0.5, 1]),
        }
    )
    fake = (
        fresh_generator(method)
        .fit(sl.Cohort(table, "id", "time"), seed=seed)
        .sample(300, seed=seed)
        .table
    )
    assert list(fake) == list(table) and fake.id.nunique() == 300
    assert list(map(str, fake.dtypes[1:])) == list(map(str, table.dtypes[1:]))
    assert not fake.duplicated(["id", "time"]).any() and fake.time.notna().all()
    assert fake.equals(fake.sort_values(["id", "time"]))
    assert fake["mostly zero"].min() >= 0
    assert fake.infinite.replace(np.inf, 0).abs().max() < 5  # infinity is a code, not an amount
