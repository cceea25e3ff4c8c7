"""Each way in which one person's value could get out, and the ordinary columns that look alike."""

import numpy as np
import pandas as pd
import pytest

import synthlong as sl
from synthlong.columns.gate import Gate
from synthlong.stats.quantiles import fit_marginal

N = 200
pytestmark = pytest.mark.filterwarnings("ignore::synthlong.ProtectionWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def visits(id=None, **static):
    """Two visits a subject. A column that is shorter than the cohort is blank for the rest."""
    people = pd.DataFrame({"id": np.arange(1, N + 1) if id is None else id})
    people = people.assign(**{name: pd.Series(values) for name, values in static.items()})
    table = people.merge(pd.DataFrame({"week": [0, 4]}), how="cross")
    return table.assign(weight=np.random.default_rng(0).normal(70, 9, len(table)).round(1))


def column(table, name, **options):
    schema = sl.Cohort(table, "id", "week", **options).schema
    return schema.columns[schema.place(name)]


def drawn(table, **options):
    return (
        sl.VisitChain().fit(sl.Cohort(table, "id", "week", **options), seed=0).sample(seed=0).table
    )


@pytest.mark.parametrize("holders", range(1, 25))
def test_no_knot_of_a_sparse_column_is_a_real_value(holders, rng):
    values = rng.uniform(1000, 2000, holders)
    knots = fit_marginal(values, Gate.singly(holders)).values
    assert np.abs(knots[:, None] - values).min() > 1e-6


def test_one_subject_with_many_visits_makes_no_knot(rng):
    values = np.r_[rng.uniform(0, 1, 50), rng.uniform(9, 10, 50), rng.normal(5.4321, 1e-4, 60)]
    knots = fit_marginal(values, Gate(np.minimum(np.arange(160), 100))).values
    assert np.abs(knots - 5.4321).min() > 0.01


@pytest.mark.parametrize("holders", [5, 9])
def test_a_column_too_thin_for_a_range_is_emptied_and_named(holders, rng):
    real = sl.Cohort(visits(ferritin=rng.uniform(10, 900, holders)), "id", "week")
    with pytest.warns(sl.ProtectionWarning, match="'ferritin': fewer than 10"):
        assert sl.VisitChain().fit(real, seed=0).sample().table.ferritin.isna().all()


def test_an_emptied_column_keeps_no_range():
    thin = column(visits(x=np.where(np.arange(N) < 7, 60.5 + 3 * np.arange(N), np.nan)), "x")
    assert thin.empty and thin.low == thin.high == 0


def test_a_sparse_column_keeps_the_value_that_enough_share():
    assert column(visits(dose=[20.0] * 6), "dose").low == 20


@pytest.mark.parametrize("real", [1, 2, 4])
def test_dates_among_placeholders_shape_no_unit(real):
    dates = ["2021-07-19"] * real + ["1900-01-01"] * (N - real)
    found = column(visits(operated=dates), "operated")
    assert (
        found.levels.tolist() == [-25_567] and found.unit <= 1 and not found.origin and found.note
    )


def phones(rng, size):
    return np.repeat(rng.integers(447_700_000_000, 447_999_999_999, N // size), size)


@pytest.mark.parametrize(
    "name, make",
    [
        ("x", lambda rng: phones(rng, 2)),
        ("x", lambda rng: phones(rng, 8)),
        ("x", lambda rng: phones(rng, 6)[:6]),
        ("x", lambda rng: np.r_[phones(rng, 6)[:18], np.zeros(N - 18, int)]),
        ("x", lambda rng: [f"0{x}" for x in phones(rng, 5)]),
        ("x", lambda rng: [f"+{x}" for x in phones(rng, 25)]),
        ("x", lambda rng: [f"home{i // 20}@example.org" for i in range(N)]),
        ("x", lambda rng: ["lives with her aunt since the fire in March"] * 7),
        ("x", lambda rng: np.repeat(rng.integers(2_000_000, 9_999_999, N // 2), 2)),
        ("Telephone2", lambda rng: phones(rng, 40) % 10**7),
        ("household_id", lambda rng: np.arange(N) // 3),
        ("surname", lambda rng: rng.choice(["Abara", "Berg", "Costa"], N)),
        ("comment", lambda rng: ["moved away"] * 6),
        ("nurseNotes", lambda rng: ["call the daughter first"] * 30),
    ],
)
def test_identifiers_are_emptied_however_few_or_shared(name, make, rng):
    found = column(visits(**{name: make(rng)}), name)
    assert found.kind == "identifier" and found.empty and not found.form.labels


@pytest.mark.parametrize(
    "name, make",
    [
        ("phone", lambda rng: rng.choice(["yes", "no"], N)),
        ("phone_minutes", lambda rng: rng.poisson(150, N)),
        ("address", lambda rng: rng.choice(["urban", "rural"], N)),
        ("education", lambda rng: rng.choice(["some years of college but no degree", "none"], N)),
        ("snomed", lambda rng: rng.choice([444814009, 195662009, 162864005], N)),
        ("income", lambda rng: rng.integers(100, 300, N) * 100_000),
        ("band", lambda rng: [f"{i % 4 + 1}0,000 to {i % 4 + 1}9,999" for i in range(32)]),
        ("site_id", lambda rng: rng.integers(1, 21, N)),
        ("mother_age", lambda rng: rng.integers(18, 45, N)),
        ("partner", lambda rng: rng.integers(0, 2, N)),
        ("pulse", lambda rng: rng.integers(50, 120, N)),
    ],
)
def test_ordinary_columns_are_kept(name, make, rng):
    found = column(visits(**{name: make(rng)}), name)
    assert found.kind != "identifier" and not found.empty


IDS = {
    "text": np.array([f"K-{i * 37:05}" for i in range(N)]),
    "scattered": np.random.default_rng(0).choice(10**6, N, replace=False),
    "long": np.arange(N) + 500_001,
    "from 1": np.arange(N) + 1,
}


@pytest.mark.parametrize("style", IDS)
@pytest.mark.parametrize("targets", [2, 40])
def test_a_pointer_points_at_other_synthetic_subjects(style, targets, rng):
    ids, name = IDS[style], "mother_id" if style == "from 1" else "source"
    table = visits(ids, **{name: rng.choice(ids[-targets:], 80)})
    fake = drawn(table)
    filled = fake.dropna()
    assert fake[name].dtype == table[name].dtype and 0.25 < len(filled) / len(fake) < 0.55
    assert filled[name].isin(fake.id).all() and not filled[name].isin(ids).any()
    assert (filled[name] != filled.id).all() and (filled.groupby("id")[name].nunique() == 1).all()


def test_a_pointer_points_at_given_subjects(rng):
    real = sl.Cohort(visits(mother_id=rng.integers(1, N, 80)), "id", "week")
    people = pd.DataFrame({"id": [f"given {i}" for i in range(60)]})
    fake = sl.VisitChain().fit(real, seed=0).sample(given=people, seed=0).table
    assert fake.mother_id.count() and fake.mother_id.dropna().isin(people.id).all()


@pytest.mark.parametrize(
    "ids, values",
    [
        (np.r_[1:21, 700_001:700_181], [1, 2]),
        (np.arange(1, N + 1) * 10, range(10, 110, 10)),
        (np.arange(N) + 2001, range(2001, 2020)),
    ],
)
def test_values_that_happen_to_be_ids_point_at_nobody(ids, values, rng):
    assert column(visits(ids, x=rng.choice(values, N)), "x").kind != "identifier"


def test_subjects_who_point_at_each_other_need_no_header():
    assert column(visits(x=(np.arange(N) ^ 1) + 1), "x").pointed_at


def test_a_pointer_keeps_its_placeholder_and_its_family(tmp_path):
    own = np.arange(N)
    table = visits(family=own // 4, father=np.where(own % 4, own // 4 * 4 + 1, 0))
    real = sl.Cohort(table, "id", "week", group="family")
    sl.VisitChain().fit(real, seed=0).save(tmp_path / "m")
    fake = sl.load(tmp_path / "m").sample(seed=0).table
    assert fake.father.dtype == table.father.dtype and (fake.father == 0).any()
    pairs = fake.merge(fake, left_on="father", right_on="id")
    assert (pairs.family_x == pairs.family_y).mean() > 0.95


@pytest.mark.parametrize("name, size", [("family", 6), ("family", 70), ("cluster", 12)])
def test_a_family_counts_once(name, size):
    group = np.maximum(np.arange(N) // 2, size // 2 - 1)
    table = visits(**{name: group}, gene=np.where(group == group[0], "HTT", "none"))
    assert column(table, "gene", group=name).form.labels == ["none"]


@pytest.mark.parametrize("name, size", [("site", 8), ("cluster", 25)])
def test_the_members_of_a_site_count_singly(name, size):
    table = visits(**{name: np.arange(N) // size}, scanner=np.where(np.arange(N) < 8, "A", "B"))
    assert column(table, "scanner", group=name).form.labels == ["A", "B"]


def test_too_few_families_are_refused():
    with pytest.raises(sl.InputError, match="'family' has 8 families"):
        sl.Cohort(visits(family=np.arange(N) // 25), "id", "week", group="family")


def test_a_log_counts_a_family_once():
    family = np.maximum(np.arange(N) // 2, 3)
    table = visits(family=family, test=np.where(family == 3, "HTT repeats", "sodium"))
    log = sl.Measurements(table, "id", "week", "test", "weight", group="family")
    assert "HTT" not in repr(log)
    assert sl.Events(table, "id", "week", kind="test", group="family").labels.labels == ["sodium"]


@pytest.mark.parametrize("other", ["p7", "P007", "P-7", "\uff307"])
def test_an_id_in_two_spellings_is_refused(other):
    table = visits([f"P{i}" for i in range(N)])
    table.loc[15, "id"] = other
    with pytest.raises(sl.InputError, match=r"'id' has 2 ids .* data row 15:") as error:
        sl.Cohort(table, "id", "week")
    assert "7" not in str(error.value)


def test_no_mean_is_shown_of_a_visit_at_which_one_subject_differs(rng):
    table = visits()
    table["pain"] = np.where(table.week == 4, rng.uniform(0, 90, len(table)), 0)
    table.loc[0, "pain"] = 41.23456
    shown = sl.evaluate(sl.Cohort(table, "id", "week"), table).by_visit()
    assert shown.loc["pain"].index.tolist() == ["4"]


def test_a_wild_value_is_left_out_of_an_analysis():
    table = visits()
    table.loc[0, "weight"] = 4_812_345_671
    report = sl.evaluate(sl.Cohort(table, "id", "week"), table, analyses="weight ~ week")
    assert abs(report.metrics["analyses"][0]["terms"][0]["real"] - 70) < 3
