"""Random tables with secrets in a few subjects, and the search for those in all that leaves."""

import json
import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import safetensors
from matplotlib.figure import Figure

EPOCH, DAY = pd.Timestamp(0), pd.Timedelta(days=1)
NUMBER = re.compile(r"(?<![\w.])\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?")
DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass
class Secrets:
    """What a few subjects have, and nobody else."""

    texts: list[str] = field(default_factory=list)
    numbers: list[tuple[str, float, float]] = field(
        default_factory=list
    )  # column, value, usual one
    counts: set[int] = field(default_factory=set)  # by which a mean may have divided them


class Study:
    """Subjects with uneven visits, perhaps in families, of whom one to four carry the secrets."""

    def __init__(self, seed):
        rng = self.rng = np.random.default_rng(seed)
        self.n = int(rng.choice([30, 60, 120]))
        self.grouped = bool(rng.random() < 0.3)
        self.family = np.arange(self.n)
        if self.grouped:  # the first family is large enough to pass for several subjects
            self.family = np.maximum(np.arange(self.n) // 2 - rng.integers(2, 4), 0)
        chosen = rng.choice(self.family.max(), rng.integers(0, 4), replace=False) + 1
        self.carrier = np.isin(self.family, [0, *chosen])
        visits = rng.integers(1, 6, self.n) if rng.random() < 0.7 else np.full(self.n, 4)
        visits[0] = rng.choice([visits[0], 30])  # enough rows to pass for several subjects
        self.who = np.repeat(np.arange(self.n), visits)
        self.visit = pd.Series(self.who).groupby(self.who).cumcount().to_numpy()
        self.ids = np.array([f"P{x}" for x in rng.choice(900_000, self.n, replace=False) + 10**5])
        self.secrets = Secrets(self.ids.tolist(), counts={self.n, len(self.who)})
        self.secrets.counts |= set(np.bincount(self.visit).tolist())

    def _owners(self, static):
        """For each row, which value it gets; and the rows that get a secret."""
        owner = self.who if static else np.arange(len(self.who))
        planted = self.carrier[self.who]
        if not static and self.rng.random() < 0.5:
            planted &= self.visit == 0
        return owner, planted

    def _planted(self, planted, low, high, decimals):
        """One secret for all carriers, or one for each."""
        own = self.rng.uniform(low, high, self.n).round(decimals)
        return own[self.who[planted] * self.rng.integers(2)]

    def _background(self, shape, owner, usual, ordinary):
        """`ordinary` values for all, for a few, or for nobody; the others have `usual`."""
        holders = {"dense": self.n, "few": self.rng.integers(0, 16), "none": 0}[shape]
        has = np.isin(self.who, self.rng.permutation(self.n)[:holders])
        return np.where(has, ordinary[owner], usual)

    def number(self, name, static):
        rng, (owner, planted) = self.rng, self._owners(static)
        usual, scale = rng.choice([np.nan, 0, -99, 40]), 10.0 ** rng.integers(0, 4)
        ordinary = (rng.normal(70, 12, len(owner)) * scale).round(rng.choice([0, 1, 6]))
        values = self._background(rng.choice(["dense", "few", "none"]), owner, usual, ordinary)
        low, high, decimals = [
            (50 * scale, 90 * scale, 6),  # among the others
            (110 * scale, 150 * scale, 6),  # just beyond them
            (4e9, 5e9, 0),
            (-9e6, -1e6, 3),
        ][rng.integers(4)]
        values[planted] = self._planted(planted, low, high, decimals)
        self.secrets.numbers += [(name, x, usual) for x in np.unique(values[planted])]
        self.secrets.counts.add(int(np.isfinite(values).sum()))
        return values

    def date(self, name, static):
        rng, (owner, planted) = self.rng, self._owners(static)
        usual = rng.choice([np.nan, -25_567, 47_481])  # 1900-01-01 and 2099-12-31
        shape = rng.choice(["dense", "few", "none"])
        days = self._background(shape, owner, usual, rng.integers(17_000, 19_000, len(owner)))
        # A day has few digits, so one that lies inside any range is drawn by chance now and then.
        timed = rng.random() < 0.5
        low = 10_000 if timed else rng.choice([-40_000, 50_000])
        days[planted] = self._planted(planted, low, low + 9000, 0) + timed * rng.uniform(0.1, 0.9)
        stamps = pd.Series(EPOCH + pd.to_timedelta(days, "D")).dt.round("s")
        own = stamps[planted].drop_duplicates()
        self.secrets.numbers += [(name, x, usual) for x in (own - EPOCH) / DAY]
        self.secrets.texts += own.dt.strftime("%Y-%m-%d %H:%M:%S" if timed else "%Y-%m-%d").tolist()
        text = stamps.dt.strftime("%Y-%m-%d" + " %H:%M:%S" * timed)
        return (text if rng.random() < 0.5 else stamps).array

    def text(self, name, static):
        rng, (owner, planted) = self.rng, self._owners(static)
        labels = rng.choice(np.array(["mild", "moderate", "severe"], object), len(owner))
        usual = rng.choice(np.array([None, "none"]))
        values = self._background(rng.choice(["dense", "few", "none"]), owner, usual, labels)
        words = [f"Qx{x:.0f}" for x in self._planted(planted, 1e6, 9e6, 0)]
        values[planted] = words
        self.secrets.texts += words
        return pd.Series(values, dtype=rng.choice(["str", "category"])).array

    def pointer(self, name, static):
        source = self.rng.choice(self.ids[:6], self.n)
        return np.where(self.rng.random(self.n) < self.rng.random(), source, None)[self.who]

    def columns(self, count, static=None):
        """Random columns, and the ids."""
        cells = {"id": self.ids[self.who]} | (
            {"family": self.family[self.who]} if self.grouped else {}
        )
        makers = [self.number, self.number, self.number, self.date, self.text, self.pointer]
        for name in "abcdefgh"[:count]:
            fixed = bool(self.rng.random() < 0.5) if static is None else static
            cells[name] = makers[self.rng.integers(len(makers))](name, fixed)
        return pd.DataFrame(cells)

    def times(self):
        """Rising times, on a grid or not. The carriers' last ones are secrets."""
        rng = self.rng
        gaps = (
            np.full(len(self.who), 30.0)
            if rng.random() < 0.5
            else rng.integers(20, 60, len(self.who))
        )
        times = pd.Series(gaps, dtype=float).groupby(self.who).cumsum().to_numpy(copy=True)
        last = self.carrier[self.who] & np.r_[np.diff(self.who) > 0, True]
        times[last] += self._planted(last, 1, rng.choice([15, 90_000]), 5)
        self.secrets.numbers += [("time", x, np.nan) for x in times[last]]
        return times

    def roles(self, **roles):
        return {"id": "id"} | roles | ({"group": "family"} if self.grouped else {})

    def cohort(self):
        table = self.columns(6).assign(time=self.times())
        return table.assign(level=self.rng.normal(50, 9, len(table)).round(1)), self.roles(
            time="time"
        )

    def events(self):
        rng, table = self.rng, self.columns(3).assign(start=self.times())
        planted = self.carrier[self.who]
        length = [rng.integers(1, 15, len(table)), 10, np.nan, 0][rng.integers(4)] + np.zeros(
            len(table)
        )
        length[planted] = self._planted(planted, 1, 15, 6)
        self.secrets.numbers += [("length", x, 10.0) for x in np.unique(length[planted])]
        kind = np.where(
            planted & (self.visit > 0), "Qx7741", rng.choice(["ward", "icu"], len(table))
        )
        self.secrets.texts.append("Qx7741")
        table = table.assign(end=table.start + length, kind=kind)
        return table, self.roles(start="start", end="end", kind="kind")

    def measurements(self):
        visits = self.columns(2, static=True).assign(time=self.times())
        results = {
            "sodium": self.rng.normal(140, 3, len(visits)).round(),
            "urea": self.number("urea", False),
            "lactate": self.number("lactate", False),
            "Qx7741": np.where(self.carrier[self.who], 1.0, np.nan),
        }
        self.secrets.texts.append("Qx7741")
        table = pd.concat(
            visits.assign(code=code, value=values, unit=f"{code} units").dropna(subset="value")
            for code, values in results.items()
        )
        return table.reset_index(drop=True), self.roles(time="time", code="code", value="value")


def numbers_in(text):
    """Every number that is written in `text`, and its dates as days."""
    found = [float(x.replace(",", "")) for x in NUMBER.findall(text.replace(", ", " "))]
    days = (pd.to_datetime(pd.Series(DATE.findall(text)), errors="coerce") - EPOCH) / DAY
    return np.r_[found, days.dropna()]


def model_contents(path):
    """The text and the numbers in a saved model."""
    with safetensors.safe_open(path, "numpy") as file:
        text = file.metadata()["model"]
        arrays = [file.get_tensor(key).ravel().astype(float) for key in file.keys()]
    written = []
    json.loads(text, parse_float=written.append, parse_int=written.append)
    return text, np.concatenate([np.array(written, float), *arrays])


def drawn_numbers(plot):
    """The coordinates of all that a figure shows."""
    plot.draw(figure := Figure())
    found = [np.empty(0)]
    for axes in figure.axes:
        found += [line.get_xydata() for line in axes.lines]
        found += [path.vertices for part in axes.collections for path in part.get_paths()]
        found += [patch.get_path().vertices for patch in axes.patches]
    return np.concatenate([np.ravel(part) for part in found])


def traces(secrets, text, numbers, within, means=False):
    """The secrets in `text` or `numbers`: as they are, or one step of arithmetic away."""
    found = [word for word in secrets.texts if word in text]
    numbers = np.unique(np.abs(numbers[np.isfinite(numbers)]))
    for name, value, usual in secrets.numbers:
        forms = {
            "itself": value,
            "less the usual value": value - usual,
            "in seconds": value * 86_400,
        }
        if means:
            for n in secrets.counts - {0, 1}:
                forms[f"in a mean of {n}"] = (
                    np.nan_to_num(usual) + (value - np.nan_to_num(usual)) / n
                )
        for how, form in forms.items():
            close = numbers[np.abs(numbers - abs(form)) <= within * abs(form)]
            # A round number is near a secret only by chance.
            if any(float(f"{x:.4g}") != x for x in close):
                found.append(f"{name}: {value} {how}")
    return found
