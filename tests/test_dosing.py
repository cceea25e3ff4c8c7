"""Reading dosing tables, writing them back, and the design model."""

import gzip
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import synthlong as sl
from synthlong.datasets.trial import simulate_trial
from synthlong.kinds.dosing.reading import read_dosing_table
from synthlong.pk.design.choices import combine
from synthlong.pk.design.model import fit_design


@pytest.fixture(scope="module")
def trial():
    return simulate_trial(24, marker=True)


def repeated(rows, columns, n=12):
    """`n` subjects with these rows, and values that differ."""
    table = pd.DataFrame(rows * n, columns=columns.split())
    table.insert(0, "ID", np.repeat(range(1, n + 1), len(rows)))
    if table.DV.dtype.kind == "f":
        table["DV"] = (table.DV * np.random.default_rng(0).uniform(0.6, 1.6, len(table))).round(2)
    return table


def written_back(study):
    return sl.Dosing.decode(study.shape, study.records, None).table


def assert_round_trip(table, **options):
    study = sl.Dosing(table, **options)
    id = study.shape.roles["id"]
    assert_frame_equal(written_back(study).drop(columns=id), table.drop(columns=id))
    return study.records.take(np.array([0]))


def drawn(table, n=300, **options):
    study = sl.Dosing(table, **options)
    records = fit_design(study).draw(study.shape, n, np.random.default_rng(0))
    values = np.random.default_rng(1).uniform(1, 9, len(records.time))
    return sl.Dosing.decode(
        study.shape, replace(records, value=np.where(records.is_sample, values, np.nan)), None
    )


def test_additional_doses_follow_a_tied_sample_and_end_at_a_reset():
    rows = [(0, 100, 5, 12, np.nan, 1), (24, 0, 0, 0, 2.0, 0), (30, 50, 0, 0, np.nan, 4)]
    table = repeated([*rows, (40, 0, 0, 0, 1.0, 0)], "TIME AMT ADDL II DV EVID")
    first = sl.Dosing(table).records.take(np.array([0]))
    assert first.time.tolist() == [0, 12, 24, 24, 30, 40]
    assert first.amount.tolist() == [100, 100, 0, 100, 50, 0]
    assert first.period.tolist() == [0, 0, 0, 0, 1, 1]


def test_codes_mean_what_nonmems_help_says():
    rows = [
        (0, 100, 5, "12:00", 0, None, 101),
        (20, 50, 0, "24:00", 3, None, 1),  # ends the series of additional doses
        (30, "-", 0, 0, 0, 2.5, 100),
        (40, "+", 0, 0, 0, 1.5, 101),
    ]
    table = pd.DataFrame(rows, columns="TIME AMT ADDL II SS CP=DV MDV".split())
    records = sl.Dosing(pd.concat([table.assign(ID=i) for i in range(6)])).records.take([0])
    assert records.time.tolist() == [0, 12, 20, 30, 40] and records.ss.tolist() == [0, 0, 1, 0, 0]
    assert records.is_sample.tolist() == [False, False, False, True, False]


@pytest.mark.parametrize(
    "header, days",
    [
        ("DATE=DROP", ["10/13/1986", "10/13/1986", "10/14/1986"]),
        ("DAT1", ["01-10-86", "01-10-86", "02-10-86"]),
        ("DAT3", ["1986/01/10", "1986/01/10", "1986/02/10"]),
        ("DATE", [0, 0, 1]),
    ],
)
@pytest.mark.parametrize("times", [["9:15", "14:40", "8:30"], [9.25, 14.67, 8.5]])
def test_dates_and_times_of_day_as_nonmem_translates_them(header, days, times):
    one = pd.DataFrame({header: days, "TIME": times, "AMT": [9, 0, 0], "DV": [np.nan, 3.5, 1.5]})
    table = pd.concat([one.assign(ID=i) for i in range(6)], ignore_index=True)
    study = sl.Dosing(table)
    assert study.records.since_dose[:3].round(2).tolist() == [0, 5.42, 23.25]
    assert_frame_equal(written_back(study).drop(columns="ID"), table.drop(columns="ID"))


def test_a_text_file_named_like_statas_comes_back_as_text(tmp_path, trial):
    trial.to_csv(tmp_path / "run.dta", sep=" ", na_rep=".", index=False)
    sl.write_table(written_back(sl.read_dosing(tmp_path / "run.dta")), tmp_path / "mock.dta")
    assert (tmp_path / "mock.dta").read_text().startswith("ID TIME")


def test_ignore_at_drops_rows_that_start_with_any_letter(tmp_path):
    (tmp_path / "run.csv").write_text("ID,TIME,AMT,DV\n1,0,100,.\nX1,1,.,9\n1,2,.,5\n")
    assert read_dosing_table(tmp_path / "run.csv", ignore="@").TIME.tolist() == [0, 2]


def test_two_series_of_additional_doses_stay_two_rows():
    rows = [
        (0, 100, 6, 24, np.nan),
        (10, 50, 6, 24, np.nan),
        (75, 0, 0, 0, 2.0),
        (160, 0, 0, 0, 1.0),
    ]
    table = repeated(rows, "TIME AMT ADDL II DV")
    assert assert_round_trip(table).amount.sum() == 7 * 150
    fake = drawn(table).table
    assert len(fake) == 4 * 300 and set(fake.ADDL) == {0, 6}


def test_old_rxode_infusions():
    rows = [(0, 40.0, 10101, 0.0), (1, 0, 0, 3.0), (2.5, -40, 10101, 0), (4, 0, 0, 2.0)]
    table = repeated(rows, "TIME AMT EVID DV")
    first = assert_round_trip(table)
    assert (first.amount[0], first.duration[0], first.is_dose.sum()) == (100, 2.5, 1)
    assert drawn(table).table.AMT.tolist() == [40, 0, -40, 0] * 300


def test_monolix_table():
    rows = [
        (0.0, "50", "2", "1", ".", "."),
        (3.0, ".", ".", ".", "4.5", "PK"),
        (3.0, ".", ".", ".", "80", "PD"),
        (24.0, "100", ".", "2", "1.5", "PK"),
        (26.0, ".", ".", ".", "6.5", "PK"),
    ]
    table = repeated(rows, "TIME AMOUNT TINF ADM DV OBSID").rename(columns={"DV": "Y"})
    first = assert_round_trip(table)
    assert first.time.tolist() == [0, 3, 3, 24, 24, 26]
    assert first.is_dose.tolist() == [1, 0, 0, 0, 1, 0] and first.duration[0] == 2
    fake = drawn(table)
    assert len(fake.table) == 5 * 300 and len(fake.shape.routes) == 2
    assert (fake.table.Y[fake.table.TIME == 24] != ".").all()


@pytest.mark.parametrize("code", [-1, -2])
def test_modelled_rates_come_back(code):
    table = repeated([(0, 100, code, 0.0), (1, 0, 0, 3.0), (6, 0, 0, 2.0)], "TIME AMT RATE DV")
    assert_round_trip(table)
    assert set(drawn(table).table.RATE) == {code, 0}


@pytest.mark.parametrize("marked_by", ["OCC", "EVID"])
def test_time_may_start_again(marked_by):
    rows = [(0, 10, 0.0, 1, 1), (2, 0, 3.0, 1, 0), (0, 20, 0.0, 2, 4), (2, 0, 6.0, 2, 0)]
    table = repeated(rows, "TIME AMT DV OCC EVID")[["ID", "TIME", "AMT", "DV", marked_by]]
    assert assert_round_trip(table).period.tolist() == [0, 0, 1, 1]
    fake = drawn(table).table
    assert fake[["TIME", "AMT", marked_by]].head(48).equals(table[["TIME", "AMT", marked_by]])
    with pytest.raises(sl.InputError, match="'TIME' starts again.*occasion="):
        sl.Dosing(table.drop(columns=marked_by))


def test_doses_may_be_listed_before_all_samples(trial):
    stacked = pd.concat([trial[trial.EVID == 1], trial[trial.EVID == 0]])
    assert_frame_equal(written_back(sl.Dosing(stacked)), written_back(sl.Dosing(trial)))


def _blank_and_flag(t):
    return t.assign(BLQ=t.CENS, DV=t.DV.mask(t.CENS == 1), LLOQ=0.5).drop(columns="CENS")


def _in_words(words):
    return lambda t: t.assign(DV=t.DV.astype("str").mask(t.CENS == 1, words)).drop(columns="CENS")


@pytest.mark.parametrize(
    "restate",
    [
        lambda t: t,
        _blank_and_flag,
        lambda t: t.assign(DV=t.DV.mask(t.CENS == 1, 0), MDV=t.EVID | t.CENS),
        lambda t: t.assign(DV=t.DV.mask(t.CENS == 1, 0.25)),
        lambda t: t.assign(DV=np.log(t.DV.where(t.EVID == 0)).round(4)).rename(
            columns={"DV": "LNDV"}
        ),
        _in_words("<0.5"),
        _in_words("BLQ"),
    ],
)
def test_ways_to_state_censoring(restate):
    plain = simulate_trial(60, limit=0.5)
    study = sl.Dosing(table := restate(plain))
    assert study.records.censored.tolist() == plain.CENS.tolist()
    assert study.shape.endpoints[0].lloq == pytest.approx(0.5, rel=0.03)
    under = plain.CENS == 1
    assert_frame_equal(written_back(study)[under].iloc[:, 1:], table[under].iloc[:, 1:])


def test_a_flag_copied_to_other_endpoints_means_nothing_there():
    table = simulate_trial(60, marker=True, limit=0.5)
    table["CENS"] = table.groupby(["ID", "NTIME"]).CENS.transform("max")
    records = sl.Dosing(table).records
    assert table.CENS[table.CMT == 3].any() and not records.censored[records.endpoint == 1].any()


def with_derived(table):
    """Columns that follow from the others, computed without the package."""
    own, dose = table.ID, table.EVID == 1
    since = (table.TIME - table.TIME.where(dose).groupby(own).ffill()).round(6)
    return table.assign(
        TSINCE=since.fillna(0),
        MINUTES=(since * 60).round(2),
        DAY=(table.NTIME // 24 + 1).astype(int),
        DOSENO=dose.groupby(own).cumsum(),
        BASE=table.DV.where(table.CMT == 3).groupby(own).transform("first"),
        LNDV=np.log(table.DV.where(table.DV > 0)).round(4),
        DOSEKG=(table.AMT.groupby(own).transform("max") / table.WT).round(3),
        LNWT=np.log(table.WT).round(3),
        HEAVY=np.where(table.WT >= 70, "yes", "no"),
        LABEL=table.CMT.map({1: "dose", 2: "drug", 3: "marker"}),
        ROW=range(1, len(table) + 1),
    )


def test_derived_columns_are_recomputed():
    fake = drawn(with_derived(simulate_trial(150, marker=True))).table
    expected = with_derived(fake)
    # No real weight lies between two neighbours, so the threshold may be anywhere there.
    assert (fake.pop("HEAVY") == expected.pop("HEAVY")).mean() > 0.98
    assert_frame_equal(fake, expected, atol=2e-3, rtol=0)


def test_doses_follow_a_derived_body_surface():
    table = simulate_trial(60, doses=[1]).drop(columns="DOSE")
    height = np.random.default_rng(0).normal(170, 9, 61).round()[table.ID]
    table = table.assign(HT=height, BSA=np.sqrt(table.WT * height / 3600).round(2))
    fake = drawn(table.assign(AMT=(75 * table.BSA * table.AMT).round(1))).table
    assert np.allclose(fake.BSA, np.sqrt(fake.WT * fake.HT / 3600), atol=0.011)
    assert np.allclose((fake.AMT / fake.BSA)[fake.EVID == 1], 75, atol=0.1)


def test_covariates_keep_their_place_and_their_course(trial):
    first = ~trial.ID.duplicated()
    age = (trial.ID * 3 + 20 + trial.TIME / 24).round(2)
    fake = drawn(trial.assign(WT=trial.WT.where(first), PNA=age)).table
    assert fake.WT.notna().equals(~fake.ID.duplicated())
    assert (fake.PNA - fake.TIME / 24).groupby(fake.ID).std().median() < 0.05


@pytest.mark.parametrize("name", ["IPRED", "pred", "CWRES", "IWRES", "ETA1", "NPDE", "IPRE"])
def test_model_output_comes_back_empty(trial, name):
    study = sl.Dosing(trial.assign(**{name: trial.DV * 1.01 + trial.ID}))
    assert written_back(study)[name].isna().all() and name in study.shape.notes[0]


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda t: t.drop(columns="DV"), "no column DV.*dv="),
        (lambda t: t.assign(EVID=t.EVID.replace(1, 5)), "'EVID' holds another event code"),
        (lambda t: t.assign(TIME=np.where(t.EVID, "20:00", "08:30")), "'TIME'.*passes midnight"),
        (lambda t: t.assign(TIME="morning"), "'TIME' holds text that is neither"),
        (lambda t: t.assign(TIME=t.TIME.mask(t.index == 7, np.inf)), "'TIME' is not a number"),
        (lambda t: t.assign(TIME=t.TIME.mask(t.index == 7)), "'TIME' is empty.*data row 8"),
        (lambda t: t.assign(ID=t.ID.mask(t.index == 7)), "'ID' is empty"),
        (lambda t: t.assign(DV=t.DV.mask(t.index == 2, np.inf)), "'DV' is not a number"),
        (lambda t: t.assign(DV=t.DV.astype("str").mask(t.index == 2, "lost")), "'DV' is not a num"),
        (
            lambda t: t.assign(TIME=t.TIME % 24, DATE=t.TIME // 24, OCC=1),
            "time of day beside 'DATE'",
        ),
        (lambda t: t.assign(AMT=-t.AMT), "'AMT' is negative"),
        (lambda t: t.assign(RATE=-3), "'RATE' is negative"),
        (lambda t: t.assign(ADDL=2), "'II' is missing beside ADDL"),
        (lambda t: t.assign(ADDL=10**9, II=1), "over 5,000,000 events"),
        (lambda t: t.assign(SS=1), "'II' is missing beside SS"),
        (lambda t: t.assign(SS=4, II=12), "'SS' is not 0, 1, 2 or 3"),
        (lambda t: t.assign(CENS=2), "'CENS' is not -1, 0 or 1"),
        (lambda t: t.assign(CONT=0), "'CONT'.*not supported"),
        (lambda t: t.assign(DVID=t.CMT.where(t.index != 2)), "'DVID' is empty beside a value"),
        (lambda t: t.assign(EVID=t.EVID * 10101), "never ends"),
        (lambda t: t[t.EVID == 1], "'DV' must hold values"),
        (lambda t: t[t.EVID == 0], "'AMT' gives fewer than 3"),
        (lambda t: t[t.ID <= 5], "5 subjects, and at least 6"),
        (lambda t: t.iloc[:0], "0 subjects"),
        (lambda t: t.drop(columns=["AMT", "EVID"]), "'DOSE' is filled on every row"),
    ],
)
def test_faults_are_named(trial, change, message):
    with pytest.raises(sl.InputError, match=message):
        sl.Dosing(change(trial))


def test_roles_by_keyword(trial):
    renamed = trial.rename(columns={"ID": "who", "DV": "level", "TIME": "h", "CMT": "what"})
    study = sl.Dosing(renamed, id="who", dv="LEVEL", time="h", dvid="what", nominal=None)
    assert np.array_equal(study.records.value, sl.Dosing(trial).records.value, equal_nan=True)
    for options, message in [
        ({"dose": "AMT"}, "no role 'dose'"),
        ({"dv": "AMT", "amt": "AMT"}, "two roles"),
        ({"arm": "CMT"}, "changes within a subject"),
        ({"concentration": 9}, "no endpoint '9'"),
    ]:
        with pytest.raises(sl.InputError, match=message):
            sl.Dosing(trial, **options)


WAYS_TO_SAVE = [
    [",", ";", "\t", " ", "   "],
    ["\n", "\r\n"],
    [".", "NA"],
    ["", "#", "# ", "# run 12, 2 March\n", "TABLE NO.  1\n"],
    ["", "# 7 was left out", "@ note, with 2 commas, 3", "header", "C row"],
    [False, True],
    ["utf-8", "utf-8-sig", "utf-16"],
    [".csv", ".dta", ".txt", ".prn", "", ".csv.gz"],
]


@pytest.mark.parametrize("seed", range(40))
def test_any_way_of_saving_reads_the_same(tmp_path, trial, seed):
    rng = np.random.default_rng(seed)
    sep, newline, blank, top, comment, lower, encoding, suffix = map(rng.choice, WAYS_TO_SAVE)
    table = trial.assign(DV=trial.DV.where(trial.EVID == 0))
    lines = table.to_csv(index=False, na_rep=blank).replace(",", sep).splitlines()
    lines[0] = lines[0].lower() if lower else lines[0]
    lines.insert(9, {"header": lines[0], "C row": "C" + lines[3]}.get(comment, comment))
    data = (top + "\n".join(lines)).replace("\n", newline).encode(encoding)
    path = tmp_path / f"study{suffix}"
    path.write_bytes(gzip.compress(data) if "gz" in suffix else data)
    read = read_dosing_table(path)
    assert_frame_equal(read.set_axis(table.columns, axis=1), table, check_dtype=False)


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_file_is_read_or_refused(tmp_path, trial, seed):
    rng, lines = np.random.default_rng(seed), trial.head(200).to_csv(index=False).splitlines()
    for row in rng.integers(len(lines), size=rng.integers(1, 4)):
        cells = lines[row].split(",")
        cells[rng.integers(len(cells))] = rng.choice(["", ".", "-1", "x", "1e30", "4", '"', "0,0"])
        lines[row] = ",".join(cells)
    path = tmp_path / "study.csv"
    path.write_text("\n".join(lines))
    try:
        study = sl.read_dosing(path)
    except sl.InputError:
        return
    assert len(study.table) >= 197 and not sl.Dosing.decode(study.shape, study.records, None).faults


def test_nonmem_habits(trial, tmp_path):
    table = trial.assign(AMT=trial.AMT.astype(int).astype(str).replace({"100": "1D2", "50": "5+1"}))
    table.insert(0, "C", np.where(table.ID == 3, "C", "."))
    lines = table.to_csv(index=False).splitlines()
    lines.insert(1, ",,h,h,mg,mg/L,,,mg,kg,")
    (tmp_path / "a.csv").write_text("\n".join([*lines, "X,1,2,3"]))
    study = sl.read_dosing(tmp_path / "a.csv", ignore="X")
    assert study.table.AMT.tolist() == trial.AMT[trial.ID != 3].tolist()
    sl.write_table(written_back(study), tmp_path / "b.csv")
    assert (tmp_path / "b.csv").read_text().splitlines()[1].startswith(".,101,")


@pytest.mark.parametrize("suffix", [".dta", ".xlsx", ".parquet", ".sav"])
def test_other_formats(trial, tmp_path, suffix):
    sl.write_table(trial, tmp_path / f"a{suffix}")
    records = sl.read_dosing(tmp_path / f"a{suffix}").records
    assert np.allclose(records.value, sl.Dosing(trial).records.value, equal_nan=True)


def test_reductions_skips_and_stops_keep_their_rates():
    rng, rows = np.random.default_rng(0), []
    for subject in range(150):
        amount = [100, 200][subject % 2]
        for cycle in range(12):
            if cycle and rng.random() < 0.05:
                break
            amount /= 2 if cycle and amount > 50 and rng.random() < 0.06 else 1
            if not cycle or rng.random() > 0.08:
                start = 168 * cycle + bool(cycle) * round(rng.normal(0, 3), 1)
                rows += [(subject, start, 168 * cycle, amount, np.nan)]
                rows += [(subject, start + 2, 168 * cycle + 2, 0, round(rng.uniform(1, 9), 2))]
    real = pd.DataFrame(rows, columns=["ID", "TIME", "NTIME", "AMT", "DV"])

    def figures(table):
        doses = table[table.AMT > 0]
        own, late = doses.groupby("ID"), (doses.TIME - doses.NTIME)[doses.NTIME > 1000]
        reduced, skipped = own.AMT.diff() < 0, own.NTIME.diff() > 168
        assert not (own.AMT.diff() > 0).any() and doses.NTIME.max() == 168 * 11
        return reduced.mean(), skipped.mean(), (own.NTIME.max() < 1500).mean(), late.std()

    assert figures(drawn(real, 2000).table) == pytest.approx(figures(real), rel=0.2)


def test_no_sample_crosses_its_dose():
    table = simulate_trial(40, days=5)
    table.loc[table.NTIME % 24 == 23.5, ["TIME", "NTIME"]] += 0.2
    table = table.sort_values(["ID", "NTIME"]).assign(TIME=lambda t: t.groupby("ID").TIME.cummax())
    for real in (table, table.drop(columns="NTIME")):
        fake = drawn(real).table
        assert fake.groupby("ID").TIME.is_monotonic_increasing.all()
        assert fake.EVID.tolist() == real.EVID[real.ID == 1].tolist() * 300


def test_one_subjects_schedule_is_not_replayed():
    table = simulate_trial(30, days=6, doses=[100]).drop(columns=["NTIME", "DOSE"])
    table = table[(table.ID != 1) | (table.TIME < 60)]
    odd = (table.ID == 2) & (table.TIME > 40)
    table = table.assign(
        AMT=table.AMT.mask(odd & (table.EVID == 1), 777), TIME=table.TIME + 313 * odd
    )
    fake = drawn(table, 2000).table
    assert set(fake.AMT) == {0, 100} and fake.TIME.max() < 150
    assert set(fake.groupby("ID").EVID.sum()) == {6}


def test_placebo_and_unsampled_subjects():
    table = simulate_trial(60, doses=[0, 100, 200], marker=True)
    undosed, unsampled = (table.DOSE == 0) & (table.CMT < 3), (table.ID > 48) & (table.EVID == 0)
    real = table[~undosed & ~(unsampled & (table.DOSE > 0))]
    fake = drawn(real, 600)
    assert len(fake.cohort) == 600

    def shares(t):
        own = t.groupby("ID").EVID
        return (own.max() == 0).mean(), (own.min() == 1).mean()

    assert shares(fake.table) == pytest.approx(shares(real), abs=0.03)
    assert (fake.table.groupby("ID").AMT.max() == fake.table.groupby("ID").DOSE.first()).all()


def test_contexts_do_not_collide():
    a, b, c = np.indices((40, 40, 40)).reshape(3, -1) - 1
    for key in (combine(a, b, c), combine(a, combine(b, c)), combine(combine(a), combine(b), c)):
        assert len(np.unique(key)) == len(a)


def test_covariates_follow_arms_that_were_not_randomised():
    table = simulate_trial(60)
    table["AGE"] = np.where(table.DOSE == 50, 8, 40) + table.ID % 7 + table.ID / 100
    ages = drawn(table).table.groupby("DOSE").AGE.median()
    assert ages[50] < 16 and ages[[100, 200]].min() > 38
