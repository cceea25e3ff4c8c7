import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import synthlong as sl


def kinds(cohort):
    return cohort.summary().kind.to_dict()


def test_kinds_and_static_columns(clinic):
    cohort = sl.Cohort(clinic, "patient", "seen")
    expected = {"seen": "date", "zip": "category", "born": "date", "packs": "count"}
    assert (expected | {"stage": "ordinal", "weight": "number"}).items() <= kinds(cohort).items()
    assert cohort.static == ["zip", "born", "smoker", "height", "study", "unused"]
    assert not cohort.schema.on_grid


def test_inference_can_be_overruled(clinic):
    options = {"kinds": {"zip": "identifier"}, "categorical": "packs", "varying": ["height"]}
    cohort = sl.Cohort(clinic, "PATIENT", " seen", **options)
    assert kinds(cohort)["zip"] == "identifier" and kinds(cohort)["packs"] == "category"
    assert "height" not in cohort.static


def test_real_codes_and_counts_are_told_apart(nlswork):
    found = kinds(nlswork)
    assert [found[n] for n in ["ind_code", "occ_code"]] == ["category"] * 2
    assert [found[n] for n in ["wks_work", "wks_ue", "hours", "age"]] == ["count"] * 4
    assert "identifier" not in found.values()


def test_static_value_filled_in_once(clinic):
    table = clinic.assign(height=clinic.height.mask(clinic.patient.duplicated()))
    real = sl.Cohort(table, "patient", "seen", static=["height"])
    fake = sl.VisitChain().fit(real, seed=0).sample(50, seed=0).table
    assert (fake.groupby("patient").height.nunique() == 1).all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t, {"time": "sean"}, "no column 'sean': did you mean 'seen'"),
        (lambda t: t, {"time": "patient"}, "different columns"),
        (lambda t: t, {"time": "study"}, None),
        (lambda t: t.assign(seen=t.seen.mask(t.index == 3)), {}, "'seen' is empty .* data row 4"),
        (lambda t: t.assign(patient=t.patient.mask(t.index == 0)), {}, "'patient' is empty"),
        (
            lambda t: t.assign(seen=np.resize(["start", "week 1"], len(t))),
            {},
            "cannot be put in order",
        ),
        (lambda t: t.assign(seen="03/04/2021"), {}, "can be read as"),
        (lambda t: t[:20], {}, "at least 10 are needed"),
        (lambda t: t[:0], {}, "has 0 subjects"),
        (lambda t: t, {"static": ["weight"]}, "'weight' is declared static but changes"),
        (lambda t: t, {"group": "weight"}, "'weight' changes within a subject"),
        (lambda t: t, {"kinds": {"zip": "postcode"}}, "must be one of"),
        (lambda t: t, {"kinds": {"study": "number"}}, "'study' cannot be read as a number"),
        (lambda t: t.rename(columns={"bmi": "crp"}), {}, "Two columns are called 'crp'"),
        (lambda t: t.join(pd.DataFrame(0, t.index, range(500))), {}, "limit of 500"),
    ],
)
def test_bad_input_names_the_cause(clinic, change, options, message):
    if message is None:  # one time for everyone is odd, but can be used
        assert sl.Cohort(change(clinic), "patient", **options).schema.ties
        return
    with pytest.raises(sl.InputError, match=message):
        sl.Cohort(change(clinic), **({"id": "patient", "time": "seen"} | options))


def test_codes_among_amounts_are_kept_and_not_smoothed(clinic):
    rng = np.random.default_rng(0)
    table = clinic[["patient", "seen"]].assign(
        pulse=np.where(rng.random(len(clinic)) < 0.1, -99, rng.integers(50, 100, len(clinic))),
        crp=np.where(
            rng.random(len(clinic)) < 0.2,
            "<5",
            rng.uniform(5, 40, len(clinic)).round(1).astype(str),
        ),
    )
    fake = (
        sl.VisitChain().fit(sl.Cohort(table, "patient", "seen"), seed=0).sample(500, seed=0).table
    )
    assert fake.dtypes.equals(table.dtypes)
    assert (fake.pulse == -99).mean() == pytest.approx(0.1, abs=0.04)
    assert fake.pulse[fake.pulse != -99].between(50, 99).all()
    assert (fake.crp == "<5").mean() == pytest.approx(0.2, abs=0.05)
    assert fake.crp[fake.crp != "<5"].astype(float).between(5, 40).all()


def test_rare_labels_become_blanks_at_their_rate(clinic):
    number = clinic.patient.str[1:].astype(int)
    table = clinic[["patient", "seen"]].assign(
        code=np.where(number < 48, "r" + (number // 2).astype(str), np.where(number % 2, "a", "b"))
    )
    fake = (
        sl.VisitChain().fit(sl.Cohort(table, "patient", "seen"), seed=0).sample(3000, seed=0).table
    )
    shares = fake.drop_duplicates("patient").code.fillna("blank").value_counts(normalize=True)
    assert shares.to_dict() == pytest.approx({"a": 0.4, "b": 0.4, "blank": 0.2}, abs=0.04)


def test_wide_in_wide_out():
    long = sl.simulate_nutrition(200).table.query("visit < 4")[
        ["pers_ID", "sex", "visit", "bmi", "ovw"]
    ]
    wide = (
        sl.Cohort(long, "pers_ID", "visit")
        .to_wide()
        .rename(columns=lambda n: n.replace("_", "_VIS0") if n[-1].isdigit() else n)
    )
    real = sl.Cohort.from_wide(wide, "pers_ID")
    assert_frame_equal(real.long[list(long)], long.reset_index(drop=True), check_dtype=False)
    fake = sl.VisitChain().fit(real, seed=0).sample(400, seed=0)
    assert fake.table.dtypes.equals(wide.dtypes) and len(fake.table) == 400
    assert (fake.table.isna().mean() - wide.isna().mean()).abs().max() < 0.1
    assert sl.evaluate(real, fake.table).metrics["broken"] == 0


def test_visit_labels_as_time(clinic):
    visit = "V" + (clinic.groupby("patient").cumcount() * 5).astype(str)
    real = sl.Cohort(clinic[["patient", "weight"]].assign(visit=visit), "patient", "visit")
    fake = sl.VisitChain().fit(real, seed=0).sample(100, seed=0).table
    assert (fake.visit.str[1:].astype(int).groupby(fake.patient).diff().dropna() == 5).all()


def test_ties_in_time_only_where_the_source_has_them(clinic):
    table = clinic[["patient", "seen", "weight"]]
    tied = pd.concat([table, table[::5].assign(weight=lambda t: t.weight + 1)])
    fake = sl.VisitChain().fit(sl.Cohort(tied, "patient", "seen"), seed=0).sample(500, seed=0).table
    assert fake.duplicated(["patient", "seen"]).mean() == pytest.approx(1 / 6, abs=0.05)


def test_a_rare_spelling_counts_as_the_common_label(clinic):
    table = clinic[["patient", "seen"]].assign(town=np.where(clinic.smoker, "Köln", "Bonn"))
    typed = table.copy()
    typed.loc[table.index[table.town == "Köln"][:3], "town"] = ["KÖLN", "Köln ", "Ko\u0308ln"]
    clean, messy = (sl.Cohort(t, "patient", "seen") for t in (table, typed))
    assert np.array_equal(clean.panel.values, messy.panel.values) and messy.schema.notes == []


def test_tied_rows_are_judged_in_the_order_in_which_they_were_drawn(clinic):
    table = pd.concat([clinic, clinic[::2]])[["patient", "seen"]].sort_values(["patient", "seen"])
    table["noise"] = np.random.default_rng(0).normal(size=len(table))
    table["total"] = np.random.default_rng(1).random(len(table))
    table["total"] = table.groupby("patient").total.cumsum()
    with pytest.warns(sl.StatisticalWarning):
        real = sl.Cohort(table, "patient", "seen", rules="step(total) >= 0")
    assert sl.synthesize(real, seed=0).report.metrics["broken"] == 0
