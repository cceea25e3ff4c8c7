"""The promises that can be put in any kind's terms, for every generator on every kind."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from conftest import make_clinic
from pandas.testing import assert_frame_equal

import synthlong as sl
from synthlong.analysis.pair import Pair
from synthlong.generators import base
from synthlong.generators.methods import METHODS, fresh_generator
from synthlong.rules.core import breakers

SECRET, N = "Fabry", 60


def planted(table, id):
    """With a diagnosis that one subject has alone."""
    number = pd.factorize(table[id])[0]
    return table.assign(disease=np.where(number == 4, SECRET, np.where(number % 2, "gout", "acne")))


def clinic(*columns):
    return planted(make_clinic(N)[["patient", "seen", *columns]], "patient")


def wide():
    long = sl.simulate_nutrition(N).table[["pers_ID", "sex", "visit", "bmi"]].query("visit < 4")
    table = planted(sl.Cohort(long, "pers_ID", "visit").to_wide(), "pers_ID")
    return sl.Cohort.from_wide(table, "pers_ID")


def episodes(**options):
    diaries = sl.simulate_diaries(N, activity="sleep")
    people = planted(diaries.subjects[["person", "age"]], "person")
    return sl.Events(diaries.table, "person", "start", "end", subjects=people, **options)


def stays():
    table = clinic("stage")
    table["left"] = table.seen + pd.to_timedelta(1 + np.arange(len(table)) % 9, "D")
    return sl.Events(table, "patient", "seen", "left", "stage")


def measurements():
    table = clinic("weight", "crp").astype({"crp": float}).round({"crp": 2})
    long = table.melt(["patient", "seen", "disease"], var_name="test").dropna()
    return sl.Measurements(long, "patient", "seen", "test", "value")


KINDS = {
    "cohort": lambda: sl.Cohort(clinic("smoker", "packs", "dead"), "patient", "seen"),
    "wide": wide,
    "stays": stays,
    "diaries": episodes,
    "intervals": lambda: episodes(width=120, count=12),
    "measurements": measurements,
    "dosing": lambda: sl.Dosing(planted(sl.simulate_trial(N, days=1), "ID"), rules="WT <= 200"),
}
BRIEF = {"healthgan": {"epochs": 5}} | {
    m: {"changes": {"epochs": 3}} for m in METHODS if "vambn" in m
}
DRUG = {"typical": {"ka": 1.2, "cl": 4, "v": 40}, "doses": [100], "times": [1, 4, 12]}
DECLARED = {  # they take their shape from the declaration, and no seed
    "prior": lambda: sl.Prior(**DRUG),
    "calibrated": lambda: sl.Calibrated(**DRUG, subjects=N, epsilon=100),
}


def generator(method):
    fresh = DECLARED[method]() if method in DECLARED else fresh_generator(method)
    return type(fresh)(**fresh.settings | BRIEF.get(method, {}))


def takes(method, kind):
    return ("doses" if kind == "dosing" else "visits") in generator(method).views


PAIRS = [(method, kind) for method in [*METHODS, "population", *DECLARED] for kind in KINDS]


@cache
def data(kind):
    return KINDS[kind]()


@pytest.mark.parametrize(("method", "kind"), [pair for pair in PAIRS if takes(*pair)])
def test_the_promises_hold(method, kind, tmp_path, monkeypatch):
    real, model = data(kind), generator(method)
    before = real.table.copy()
    model.fit(real) if method in DECLARED else model.fit(real, seed=0)
    monkeypatch.setattr(base, "BATCH_SUBJECTS", 50)
    fake = model.sample(120, seed=1)

    assert isinstance(real, type(fake)) and len(fake) == 120
    assert_frame_equal(real.table, before)
    if method not in DECLARED:
        for frame in real.frames:
            assert getattr(fake, frame).dtypes.equals(getattr(real, frame).dtypes)
    if kind in ("diaries", "intervals"):  # as intervals, they keep the rules of those
        before_start = fake.table.groupby("person").end.shift() > fake.table.start
        assert (fake.table.start < fake.table.end).all() and not before_start.any()
    elif method not in DECLARED:
        drawn = Pair(real.cohort, real.view(fake)).fake.panel
        assert not breakers(real.cohort.rule_set, drawn).any()
    assert not fake.table.iloc[:, 0].isin(real.table.iloc[:, 0]).any()
    texts = [repr(real), repr(fake), *(getattr(fake, frame).to_csv() for frame in fake.frames)]
    assert not [text for text in texts if SECRET in text]

    model.n_jobs = 2
    model.sample_to(tmp_path / "streamed.csv", 120, seed=1)
    sl.write_table(fake.table, tmp_path / "whole.csv")
    assert (tmp_path / "streamed.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
    assert not model.sample(120, seed=2).table.equals(fake.table)

    if not model.holds_rows:
        model.save(tmp_path / "model")
        assert SECRET.encode() not in (tmp_path / "model").read_bytes()
        assert_frame_equal(sl.load(tmp_path / "model").sample(120, seed=1).table, fake.table)


@pytest.mark.parametrize(
    ("method", "kind"), [(m, k) for m, k in PAIRS if not takes(m, k) and m != "prior"]
)
def test_a_kind_that_it_cannot_learn_is_refused(method, kind):
    with pytest.raises(sl.InputError, match="dosing table"):
        generator(method).fit(data(kind))


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_answers_the_same_questions(kind):
    real = data(kind)
    half = real.subset(np.arange(0, len(real), 2))
    assert isinstance(real, type(half)) and len(half) == len(half.cohort) == (len(real) + 1) // 2
    assert all(text in repr(real) for text in real.rules) and len(real.summary())
    assert takes(real.default_method, kind)
    shape, rows = real.encode(tabular=False)
    assert shape.n_subjects == len(real) and isinstance(real, shape.kind)
    other = data("dosing" if kind != "dosing" else "cohort")
    with pytest.raises(sl.InputError, match="compare them with the same type"):
        real.view(other)
