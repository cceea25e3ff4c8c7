"""No subject changes how `Calibrated` reads another, or whether it reads the table at all."""

import io

import numpy as np
import pandas as pd
import pytest

import synthlong as sl
from synthlong.generators.dosing import calibrated
from synthlong.generators.dosing.calibrated import GRAIN

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.filterwarnings("ignore::synthlong.errors.StatisticalWarning"),
]
DECLARED = {
    "typical": {"ka": 1.2, "cl": 4.0, "v": 40.0, "lag": 0.1},
    "doses": [100],
    "times": [0.5, 1, 2, 4, 8, 14, 20],
    "limit": 0.1,
    "covariates": {"WT": (70, 0.15)},
    "effects": {"cl": {"WT": 0.75}},
    "response": {"baseline": 100, "emax": -60, "ec50": 1, "kout": 0.2},
}
STUDY = sl.Prior(**DECLARED).sample(9, seed=0).table.drop(columns="ARM")
START = pd.Timestamp("2024-03-15 08:00")
STAMPS = START + pd.to_timedelta(STUDY.TIME, "h")

# name: (the study in that notation, what has to be declared)
NOTATIONS = {
    "plain": (STUDY, {}),
    "no event codes": (STUDY.drop(columns=["EVID", "MDV"]), {}),
    "floats": (STUDY.astype(float), {}),
    "flags": (STUDY.astype({"MDV": bool, "CENS": bool}), {}),
    "all roles": (STUDY.assign(ADDL=0, II=0, SS=0, RATE=0, OCC=1, NTIME=STUDY.TIME, C="."), {}),
    "named endpoints": (STUDY.assign(DVID=STUDY.CMT - 1), {"endpoints": [1, 2]}),
    "one blank endpoint": (STUDY[STUDY.CMT < 3].assign(DVID=None), {"endpoints": ["", "pd"]}),
    "hours beside a date": (STUDY.assign(DATE=STAMPS.dt.strftime("%F")), {}),
    "hours and minutes": (STUDY.assign(TIME=(STAMPS - pd.Timedelta("8h")).dt.strftime("%R")), {}),
    "durations": (STUDY.assign(TIME=STAMPS - START), {}),
    "timestamps": (STUDY.assign(TIME=STAMPS), {}),
    "declared timestamps": (
        STUDY.assign(TIME=STAMPS.dt.strftime("%d.%m.%Y %R")),
        {"dates": {"TIME": "%d.%m.%Y %H:%M"}},
    ),
    "clock": (STUDY.assign(TIME=STAMPS.dt.strftime("%R"), DATE=STAMPS.dt.strftime("%F")), {}),
    "decimal clock": (
        STUDY.assign(TIME=(STUDY.TIME + 8) % 24, DATE=STAMPS.dt.strftime("%d/%m/%Y")),
        {"time_of_day": True, "dates": {"DATE": "%d/%m/%Y"}},
    ),
}
ODD_CELLS = [
    *(None, np.inf, -1, -2, 0, 1, 2, 3, 4, 0.5, 24, 101, 10101, 15_000, 9_999_999, True),
    *(1e300, -1e300, 1e-300, -9e14, 9e14, "2.0", "1,5", "1e999", ".", "BLQ", "<0.5", "cp", "C"),
    *("24:00", "99:99", "2024-03-16", "0001-01-01", "16/03/2024", "2024-03-16T09:00+02:00"),
    *('a "b', "é", "٣", "9" * 400),
]


@pytest.fixture
def sums(monkeypatch):
    """What `fit` would add noise to."""

    def noised(data, **settings):
        seen = []
        monkeypatch.setattr(calibrated, "release", lambda x, _: seen.append(x) or np.ones(x.shape))
        correct = ["cl", "v", "WT", "response"]
        sl.Calibrated(**DECLARED, subjects=9, epsilon=1, correct=correct, **settings).fit(data)
        return seen[0]

    return noised


@pytest.fixture
def readers(tmp_path):
    def saved(table):
        table.to_csv(path := tmp_path / f"{len(table)} rows.csv", index=False)
        return path

    return {
        "frame": pd.DataFrame,
        "path": saved,
        "read_csv": lambda table: pd.read_csv(io.StringIO(table.to_csv(index=False))),
        "read_table": lambda table: sl.read_table(saved(table)),
        "Dosing": sl.Dosing,
        "read_dosing": lambda table: sl.read_dosing(saved(table)),
    }


def stranger(table, rng):
    """A subject in the table's notation or in another, with some cells spoilt."""
    other = NOTATIONS[rng.choice(list(NOTATIONS))][0]
    rows = table[table.ID == table.ID.min()].astype(object)
    for name in rows.columns.intersection(other.columns):
        if rng.random() < 0.3:
            rows[name] = other[name].astype(object)
    for name in rng.choice(rows.columns, rng.integers(4)):
        rows.loc[rng.random(len(rows)) < rng.choice([0.2, 1]), name] = rng.choice(ODD_CELLS)
    rows = rows.sample(frac=1, random_state=rng) if rng.random() < 0.2 else rows
    return rows.assign(ID=[1, 2.5, "new", 10**7][rng.integers(4)]).infer_objects()


def assert_isolated(sums, readers, table, added, settings):
    for name, read in readers.items():
        try:
            smaller, larger = read(table), read(pd.concat([added, table], ignore_index=True))
        except sl.InputError:
            continue  # the reader's own refusal, which comes before `fit`
        moved = sums(larger, **settings) - sums(smaller, **settings)
        assert abs(moved).max() <= GRAIN, name
        if name in ("frame", "path"):  # nobody else's contribution has changed at all
            assert (moved == sums(read(added), **settings)).all(), name


@pytest.mark.parametrize("seed", range(len(NOTATIONS)))
def test_random_neighbours_differ_by_one_contribution(seed, sums, readers):
    (table, settings), rng = list(NOTATIONS.values())[seed], np.random.default_rng(seed)
    some = dict(list(readers.items())[seed % 2 :: 2])
    assert_isolated(sums, some, table, stranger(table, rng), settings)


@pytest.mark.parametrize(
    ("notation", "cells"),
    [
        ("one blank endpoint", {"DVID": "cp"}),
        ("floats", {"CMT": "central"}),
        ("hours beside a date", {"TIME": lambda rows: (rows.TIME + 8) % 24}),
        ("clock", {"TIME": lambda rows: rows.TIME.replace("22:00", "24:00")}),
        ("all roles", {"ADDL": 9_999_999, "II": 24}),
        ("plain", {"TIME": lambda rows: rows.TIME - 1e40 * rows.EVID}),
    ],
)
def test_a_subject_who_would_tip_a_guess_tips_nothing(notation, cells, sums, readers):
    table, settings = NOTATIONS[notation]
    added = table[table.ID == table.ID.min()].assign(ID=1, **cells)
    some = {name: readers[name] for name in ("frame", "read_csv", "Dosing")}
    assert_isolated(sums, some, table, added, settings)


@pytest.mark.parametrize("notation", NOTATIONS)
def test_every_notation_is_understood(notation, sums, readers):
    table, settings = NOTATIONS[notation]
    expected = sums(STUDY)
    assert (expected[:, 0] > 5 * GRAIN).all()
    for name in ("frame", "path"):
        np.testing.assert_allclose(sums(readers[name](table), **settings)[:3], expected[:3], atol=9)


@pytest.mark.parametrize("form", [{"sep": ";", "decimal": ","}, {"sep": " ", "na_rep": "."}])
def test_a_broken_line_spoils_only_itself(form, sums, tmp_path):
    header, rows = STUDY.rename(columns={"DV": "LEVEL"}).to_csv(index=False, **form).split("\n", 1)
    broken = b'1;"open quote\n1,2,3,4,5,6,7,8,9,10,11,12\n\xff\xfe\x00\n' + b"x" * 200_000
    text = f"# a title\n#{header}\n".encode() + broken + f"\n#{rows[:30]}".encode().split(b"\n")[0]
    (tmp_path / "pk.dat").write_bytes(text + b"\n" + rows.encode())
    assert (sums(tmp_path / "pk.dat", roles={"dv": "LEVEL"}) == sums(STUDY)).all()


def test_a_table_without_rows_is_not_refused(sums):
    for table, settings in NOTATIONS.values():
        assert not sums(table[:0], **settings).any()


def test_the_budget_says_that_the_size_is_public():
    budget = sl.Calibrated(**DECLARED, subjects=300, epsilon=1).budget
    assert "300 subjects, count as public" in budget
