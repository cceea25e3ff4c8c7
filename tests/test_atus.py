import zipfile

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import synthlong as sl


def test_reference_values_of_2014(shared):
    """The figures in the README of the shared data."""
    sleep = sl.read_atus(shared / "data/atus", activity="sleep", weight=True)
    wide = sleep.to_intervals(width=60, count=30).to_wide()
    minutes = wide.filter(like="sleep_").to_numpy()
    assert minutes.shape == (11_592, 30) and minutes.sum() == 8_085_583
    assert minutes[:, :24].sum(axis=1).mean().round(2) == 533.52
    assert minutes.mean(axis=0)[[0, 9, 18, 29]].round(2).tolist() == [54.80, 2.95, 30.13, 3.72]
    assert (~wide.weekday.isin(["Saturday", "Sunday"])).mean().round(4) == 0.5025
    assert (minutes.sum(axis=1) == 0).sum() == 9 and (wide.age < 25).sum() == 1075
    assert wide.weight.min() > 0
    diaries = sl.read_atus(shared / "data/atus")
    assert len(diaries.table) == 223_249 and diaries.episodes.horizon == 1440
    with zipfile.ZipFile(shared / "data/atus/atusact_2014.zip") as archive:
        stated = pd.read_csv(archive.open("atusact_2014.dat"), nrows=5000)
    # Columns that the reader does not use give the same clock and the same codes.
    clock = pd.to_timedelta(stated.TUSTARTTIM).dt.total_seconds() / 60
    assert ((diaries.table.start[:5000] + 240) % 1440 == clock).all()
    assert diaries.table.activity[:5000].eq("travel").equals(stated.TRCODE // 10_000 == 18)


def publish(folder, name, years, pooled=False, zipped=False, lower=False):
    """Made-up files in the published layout, with one diary per year."""
    ids = [year * 10**10 + 101000001 for year in years]
    people = pd.DataFrame({"TUCASEID": ids, "TUYEAR": years, "TUMONTH": 1, "TUDIARYDAY": 2})
    if pooled:
        people = people.assign(
            TUFNWGTP=[0 if year == 2020 else year + 0.5 for year in years], TU20FWGT=2020.5
        )
    else:
        year = years[0]
        people = people.assign(
            **(
                {"TU20FWGT": 2020.5}
                if year == 2020
                else {"TUFINLWGT": 1, "TU06FWGT": year + 0.5}
                if year < 2006
                else {"TUFINLWGT": year + 0.5}
            )
        )
    acts = pd.DataFrame(
        {
            "TUCASEID": np.repeat(ids, 3),
            "TUACTIVITY_N": [1, 2, 3] * len(ids),
            "TUACTDUR": [200, 900, 500] * len(ids),
        }
    )
    codes = pd.Series(
        [
            code
            for year in years
            for code in ("010101", "170501" if year < 2005 and not pooled else "180501", "010102")
        ]
    )
    acts = acts.assign(
        **(
            {"TRCODEP": codes}
            if pooled
            else {f"TUTIER{i + 1}CODE": codes.str[2 * i : 2 * i + 2] for i in range(3)}
        )
    )
    roster = pd.DataFrame(
        {
            "TUCASEID": ids * 2,
            "TULINENO": np.repeat([2, 1], len(ids)),
            "TEAGE": np.repeat([3, 40], len(ids)),
            "TESEX": 1,
        }
    )
    folder.mkdir(exist_ok=True)
    for part, table in {"atusresp": people, "atusact": acts, "atusrost": roster}.items():
        text = table.rename(columns=str.lower if lower else str).to_csv(
            index=False, lineterminator="\r\n"
        )
        if zipped:
            with zipfile.ZipFile(folder / f"{part}-{name}.zip", "w") as archive:
                archive.writestr(f"{part}_{name}.dat", text)
                archive.writestr(f"{part}_{name}.sas", "data;")
        else:
            (folder / f"{part}_{name}.dat").write_text(text)


def test_single_years_and_pooled_files_agree(tmp_path):
    years = [2004, 2019, 2020]
    for year in years:
        publish(tmp_path / "single", str(year), [year], zipped=year == 2019, lower=year == 2004)
    publish(tmp_path / "single", "2019", [2019])  # unpacked beside its zip
    publish(tmp_path / "pooled", "0320", years, pooled=True, zipped=True)
    single, pooled = (sl.read_atus(tmp_path / name, weight=True) for name in ["single", "pooled"])
    assert_frame_equal(single.table, pooled.table)
    assert_frame_equal(
        *(log.subjects.sort_values("year", ignore_index=True) for log in (single, pooled))
    )
    assert (
        pooled.subjects.weight.tolist() == [2004.5, 2019.5, 2020.5]
        and (pooled.subjects.age == 40).all()
    )
    assert pooled.table.activity[:3].tolist() == ["personal care", "travel", "personal care"]
    assert (
        sl.read_atus(tmp_path / "pooled", ["010102", "Travel"]).table.start.tolist()
        == [200, 1100] * 3
    )


def test_missing_files_and_unknown_activities_are_named(tmp_path):
    publish(tmp_path, "2014", [2014])
    with pytest.raises(sl.InputError, match="'golf' is no activity"):
        sl.read_atus(tmp_path, "golf")
    publish(tmp_path, "2015", [2015])
    (tmp_path / "atusrost_2015.dat").unlink()
    with pytest.raises(sl.InputError, match="not for the same years"):
        sl.read_atus(tmp_path)
    (tmp_path / "atusrost_2015.zip").write_text("cut short")
    with pytest.raises(sl.InputError, match="atusrost files is damaged"):
        sl.read_atus(tmp_path)
    with pytest.raises(sl.InputError, match="no file such as atusresp"):
        sl.read_atus(tmp_path / "elsewhere")
