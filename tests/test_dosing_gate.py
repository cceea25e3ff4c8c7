"""What fewer than `min_subjects` subjects hold in a dosing table gets out nowhere."""

import base64
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from safetensors import safe_open

import synthlong as sl
from synthlong.datasets.trial import simulate_trial
from synthlong.kinds.review import review

GENERATORS = {
    "population": lambda: sl.PopulationModel(1, covariates=True),
    "population, unguarded": lambda: sl.PopulationModel(1, covariates=True, risk=None),
    "pca": sl.Pca,
    "pca, paper": lambda: sl.Pca("paper"),
    "avatar": sl.Avatar,
    "avatar, paper": lambda: sl.Avatar("paper"),
}
N, WORD = 30, "Quax"


class Planted:
    """A random study, and the values that its few victims hold."""

    def __init__(self, seed, values=0):
        self.rng, self.values = np.random.default_rng(seed), np.random.default_rng([seed, values])
        self.k = (3, 5)[seed // 3 % 2]
        table = simulate_trial(N, doses=(50, 200), days=2, limit=0.2, seed=seed)
        table = table[(table.EVID == 1) | (self.rng.random(len(table)) < 0.85)]
        table = table.reset_index(drop=True).astype({"AMT": float})
        self.table = table.drop(columns="NTIME") if self.rng.random() < 0.5 else table
        self.numbers, self.days = [], []

    def victims(self):
        chosen = self.rng.choice(N, self.rng.integers(1, self.k), replace=False)
        return self.table.ID.isin(chosen + 1)

    def secret(self, rows, size, each="ID"):
        """Values of eight digits: one for all victims, one each, or one for each of their rows."""
        key = self.table[each] if each else self.table.index
        key = pd.factorize(key)[0] * (self.rng.random() < 0.7)
        digits = self.values.integers(31_000_000, 89_000_000, key.max() + 1) | 1
        # A logarithm with four decimals could be met by a simulated concentration, by chance.
        logs = np.log(digits / round(1e8 / size, 6))
        digits += 1000 * np.isclose(logs, logs.round(4), 1e-7, 0)
        values = pd.Series(digits[key] / round(1e8 / size, 6)).where(rows)
        self.numbers += values.dropna().unique().tolist()
        return values

    def date(self, rows):
        day = pd.Timestamp("2031-01-01") + pd.Timedelta(days=int(self.values.integers(900)))
        self.days.append(day)
        return pd.Series(day, self.table.index).where(rows)

    def in_covariates(self):
        t, victims, secret = self.table, self.victims, self.secret
        self.table = t.assign(
            READING=secret(victims(), 1e8),
            COST=secret(victims(), 1e6).fillna(0),
            LAB=secret(victims(), 1e4, each=None).fillna(0),
            CODE=secret(victims(), 1e5).fillna(-99),
            WT=secret(victims(), 1e6).fillna(t.WT),
            SINCE=t.TIME + secret(victims(), 1e5),
            SCALED=(t.WT * secret(victims(), 1e3)).round(2),
            DIED=self.date(victims()).dt.strftime("%F"),
            GRAFT=self.date(victims()).dt.strftime("%F").fillna("1900-01-01"),
            DRAWN=self.date(victims()) + pd.to_timedelta(t.TIME, "h"),
            RACE=np.where(victims(), f"{WORD}ian", np.where(t.ID % 3, "A", "B")),
            NOTE=np.where(victims() & (t.EVID == 1), f"{WORD} vomited", None),
        )
        return self

    def in_doses_and_limits(self):
        t, victims, secret = self.table, self.victims, self.secret
        dose, last = t.EVID == 1, ~t.ID.duplicated(keep="last")
        rate, every = secret(victims() & dose, 1e3), secret(victims() & dose & (t.TIME == 0), 10)
        limit = secret(victims() & ~dose & (t.DV < 1), 1)
        value = secret(victims() & ~dose & (t.TIME < 3), 100).fillna(t.DV)
        self.table = t.assign(
            AMT=secret(victims() & dose, 1e3).fillna(t.AMT),
            TIME=secret(victims() & last & ~dose, 1e3).fillna(t.TIME),
            RATE=rate.fillna(0),
            II=every.fillna(0),
            ADDL=every.notna() * 1,
            LLOQ=limit.fillna(0.2),
            DV=value.astype(object).mask(limit.notna(), "<" + limit.astype(str)),
            DVID=np.where(victims() & (t.TIME > 30), f"{WORD}ine", "cp"),
            ARM=np.where(victims(), f"{WORD} arm", t.DOSE.astype(str)),
        )
        return self

    def study(self):
        return sl.Dosing(self.table, min_subjects=self.k)

    def traces(self, text, numbers=()):
        """The secrets in `text` or `numbers`: as they are, as logarithms, or as a mean's share."""
        printed = re.findall(r"\d+\.?\d*(?:e[-+]?\d+)?", text)
        seen = np.unique(abs(np.r_[np.array(printed, float), numbers]))
        seen, days = seen[np.isfinite(seen)], [day.strftime("%F") for day in self.days]
        secrets = np.array(self.numbers)
        forms = np.r_[secrets, secrets / N, secrets / len(self.table), abs(np.log(secrets))]
        found = [x for x in forms if np.isclose(seen, x, 1e-7, 0).any()]
        found += [day for day in self.days if (day - pd.Timestamp(0)).days in seen]
        return found + [word for word in (WORD, *days) if word in text]


def saved(model, path):
    """The text and the numbers of its file."""
    model.save(path)
    with safe_open(path, "numpy") as file:
        arrays = [file.get_tensor(key).ravel() for key in sorted(file.keys())]
        return file.metadata()["model"], np.concatenate(arrays)


def readable(html):
    images = [base64.b64decode(data).decode() for data in re.findall(r"base64,([^\"]+)", html)]
    labels = [label for image in images for label in re.findall(r">([^<]+)</text>", image)]
    return " ".join([re.sub(r"base64,[^\"]+|[0-9a-f]{64}", "", html), *labels])


@pytest.mark.parametrize("seed", range(len(GENERATORS)))
def test_planted_values_get_out_nowhere(seed, tmp_path):
    planted = Planted(seed).in_covariates().in_doses_and_limits()
    assert planted.traces(planted.table.to_csv())
    with warnings.catch_warnings(record=True, action="always") as told:
        real = planted.study()
        model = list(GENERATORS.values())[seed % len(GENERATORS)]().fit(real, seed=0)
        fake = model.sample(200, seed=0)
        report = readable(sl.evaluate(real, fake).html()) if seed == 2 else ""
    shown = {
        "table": fake.table.to_csv() + str(fake.table.dtypes.tolist()),
        "messages": " ".join(str(one.message) for one in told),
        "reprs": repr(real) + repr(model) + getattr(model, "_repr_html_", str)(),
        "spec": review(sl.Spec(dosing=True), real),
        "report": report,
    }
    assert not {name: found for name, text in shown.items() if (found := planted.traces(text))}
    assert model.holds_rows or not planted.traces(*saved(model, tmp_path / "model"))


@pytest.mark.parametrize("seed", range(len(GENERATORS)))
def test_other_planted_covariates_give_the_very_same_model(seed, tmp_path):
    """Then no arithmetic can find them."""
    generator = list(GENERATORS.values())[seed]
    first, second = (
        generator().fit(Planted(seed, values).in_covariates().study(), seed=0) for values in (1, 2)
    )
    assert_frame_equal(first.sample(seed=0).table, second.sample(seed=0).table)
    if not first.holds_rows:
        (text, numbers), (other, others) = (saved(one, tmp_path / "m") for one in (first, second))
        assert text == other and np.array_equal(numbers, others, equal_nan=True)


@pytest.mark.parametrize("method", ["population", "pca, paper"])
def test_identifiers_come_back_empty_and_links_get_new_ids(method):
    table, rng = simulate_trial(N, doses=range(10, 70, 10), days=1), np.random.default_rng(0)
    ids, who = np.array([f"P{x:05d}" for x in rng.choice(99999, N, replace=False)]), table.ID - 1
    household = pd.factorize(table.DOSE)[0]  # so these columns could pass for the arm
    table = table.assign(
        ID=ids[who],
        PHONE=rng.integers(4915100000000, 4917999999999, 6)[household],
        INDEX_CASE=ids[household],
        DONOR=pd.Series(ids[19], table.index).where(who < 8),
        NOTES=np.where(who < 6, "Seen by Dr Example, husband in prison since May", None),
    )
    fake = GENERATORS[method]().fit(sl.Dosing(table), seed=0).sample(100, seed=0).table
    assert fake[["PHONE", "NOTES"]].isna().all(axis=None) and not fake.isin(ids).any(axis=None)
    assert fake.INDEX_CASE.isin(fake.ID).all() and fake.DONOR.dropna().isin(fake.ID).all()
    assert 0 < fake.DONOR.count() < len(fake)
