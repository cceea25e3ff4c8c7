import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import synthlong as sl


def make_labs(n=80):
    """Dated results with units, flags, text values, the id as a code, and one rare test."""
    rng, rows = np.random.default_rng(0), []
    for id in range(500, 500 + n):
        first = pd.Timestamp("2021-01-01") + pd.Timedelta(hours=int(rng.integers(5000)))
        rows += [
            (id, first, "record", str(id), None, None),
            (id, first, "age", str(rng.integers(30, 90)), "years", None),
        ]
        for day in range(rng.integers(1, 6)):
            when, sodium = (
                first + pd.Timedelta(hours=24 * day + int(rng.integers(1, 20))),
                int(rng.normal(138, 4)),
            )
            rows.append((id, when, "Na", str(sodium), "mmol/L", "low" if sodium < 135 else None))
            rows += [(id, when, "culture", rng.choice(["positive", "negative"]), None, None)] * (
                rng.random() < 0.5
            )
    rows.append((500, rows[2][1], "Zebedee titre", "987654", "Quax/L", None))
    return pd.DataFrame(rows, columns=["id", "taken", "test", "result", "unit", "flag"])


def in_order(table):
    return table.sort_values(["id", "taken", "test"], ignore_index=True)


def test_a_log_with_one_result_per_interval_goes_back_as_it_was():
    table = make_labs()[:-1]
    daily = sl.Measurements(table, "id", "taken", "test", "result").to_intervals("1D")
    assert {"age"} <= {*daily.static} and "unit" not in daily.table
    assert_frame_equal(in_order(sl.Measurements.from_intervals(daily).table), in_order(table))


@pytest.mark.parametrize("summary", ["last", "first", "mean", "median", "min", "max"])
def test_summaries_equal_those_of_pandas(summary):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": rng.integers(20, size=900),
            "t": rng.permutation(900) / 100,
            "code": rng.choice(["a", "b"], 900),
            "x": rng.normal(size=900),
        }
    )
    found = sl.Measurements(table, "id", "t", "code", "x").to_intervals(2, summary=summary).table
    ordered = table.sort_values("t")
    expected = ordered.groupby(["id", ordered.t // 2, "code"]).x.agg(summary).unstack()
    assert np.allclose(found[["a", "b"]], expected, equal_nan=True)


def test_measurements_in_and_out(tmp_path):
    sl.write_table(make_labs(), tmp_path / "labs.csv")
    table = sl.read_table(tmp_path / "labs.csv")
    people = pd.DataFrame({"id": range(500, 590), "died": np.arange(90) % 3 == 0})
    release = sl.synthesize(
        sl.Measurements(table, "id", "taken", "test", "result", subjects=people), n=400, seed=0
    )
    fake, subjects = release.synthetic.table, release.synthetic.subjects
    assert fake.dtypes.equals(table.dtypes) and subjects.dtypes.equals(people.dtypes)
    assert 0.03 < (~subjects.id.isin(fake.id)).mean() < 0.2
    record, sodium = fake[fake.test == "record"], fake[fake.test == "Na"]
    assert (record.result == record.id.astype(str)).all() and not record.id.isin(table.id).any()
    assert (sodium.unit == "mmol/L").all() and (
        sodium.flag.notna() == (sodium.result.astype(int) < 135)
    ).mean() > 0.95
    assert set(fake.result[fake.test == "culture"]) == {"positive", "negative"}
    release.model.save(tmp_path / "model")
    texts = [fake.to_csv(), release.report.html(), (tmp_path / "model").read_text("latin1")]
    assert not any(secret in text for secret in ["Zebedee", "Quax/L"] for text in texts)
    assert_frame_equal(sl.load(tmp_path / "model").sample(400, seed=0).table, fake)


def test_intensive_care(shared):
    table = sl.read_table(shared / "data/icu/set-a_long.csv.gz")
    outcomes = sl.read_table(shared / "data/icu/Outcomes-a.txt")[:60]
    table = table[table.RecordID.isin(outcomes.RecordID)]
    real = sl.Measurements(
        table, "RecordID", "Time", "Parameter", "Value", subjects=outcomes, width="8h"
    )
    fake = sl.VisitChain().fit(real, seed=0).sample(seed=0)
    assert fake.table.dtypes.equals(table.dtypes) and list(fake.subjects) == list(outcomes)
    assert fake.table.Time.str.fullmatch(r"[0-4]\d:[0-5]\d").all() and fake.table.Time.max() > "40"
    opening = fake.table[fake.table.Parameter.isin(["RecordID", "Age", "Height", "ICUType"])]
    assert (opening.Time == "00:00").all() and len(opening) == 4 * 60
    assert (fake.table.Value[fake.table.Parameter == "Height"] == -1).any() and "Na" in set(
        fake.table.Parameter
    )
