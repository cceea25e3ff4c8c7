"""Model files. Those in tests/models were written by released versions, and never change."""

import datetime
import json
import os
import pickle
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released import describe

import synthlong as sl
from synthlong.saving import model_file
from synthlong.saving.migrations import FORMAT
from synthlong.saving.parts import build, pack, parts_of, unpack
from synthlong.saving.registry import CLASSES

MODELS = Path(__file__).with_name("models")
RELEASED = sorted(path.relative_to(MODELS).as_posix() for path in MODELS.rglob("*.synthlong"))
DRAWN = json.loads((MODELS / "drawn.json").read_text("utf-8"))
CHAIN = MODELS / "chain-format-1.synthlong"


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_model_draws_what_it_drew(name, tmp_path):
    """drawn.json has the figures of 2,000 subjects: from 0.3.0 up to format 3, then from 0.4.0."""
    sl.load(MODELS / name).save(tmp_path / "again")
    figures = describe(sl.load(tmp_path / "again").sample(2000, seed=1).table)
    for figure, (mean, error) in DRAWN[name].items():
        own, own_error = figures.get(figure, (0, 0))
        assert abs(own - mean) <= 4.5 * np.hypot(error, own_error) + 1e-4 * abs(mean), figure


@pytest.mark.parametrize("name", [name for name in RELEASED if "study: ALPHA" in DRAWN[name]])
def test_released_models_of_the_clinic_keep_its_formula(name):
    fake = sl.load(MODELS / name).sample(300, seed=0).table
    assert fake.shape[1] == 15 and fake.patient.nunique() == 300
    assert (fake.bmi - fake.weight / (fake.height / 100) ** 2).abs().max() < 0.051


def test_damaged_and_foreign_files_are_refused(tmp_path):
    whole, rng = CHAIN.read_bytes(), np.random.default_rng(0)
    flipped = [
        whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :]
        for i in rng.integers(len(whole), size=40)
    ]
    for data in [b"", b"id,x\n1,2\n", pickle.dumps({"a": 1}), whole[:-9], *flipped]:
        (tmp_path / "model").write_bytes(data)
        with pytest.raises(sl.InputError, match="damaged or is not"):
            sl.load(tmp_path / "model")


@pytest.mark.parametrize("true", range(1, FORMAT + 1))
def test_a_changed_format_number_is_refused(true, tmp_path):
    sl.load(CHAIN).save(tmp_path / "model")
    source = tmp_path / "model" if true == FORMAT else MODELS / f"chain-format-{true}.synthlong"
    whole = source.read_bytes()
    for claimed in {*range(FORMAT + 1)} - {true}:
        changed = whole.replace(b'_format":"%d"' % true, b'_format":"%d"' % claimed)
        (tmp_path / "changed").write_bytes(changed)
        with pytest.raises(sl.InputError, match="damaged or is not"):
            sl.load(tmp_path / "changed")


def test_a_newer_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    model = sl.load(CHAIN)
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT", FORMAT + 1)
        model.save(tmp_path / "model")
    with pytest.raises(sl.InputError, match="newer synthlong"):
        sl.load(tmp_path / "model")


def test_an_unfitted_model_says_so(tmp_path):
    with pytest.raises(sl.InputError, match="call fit"):
        sl.VisitChain().save(tmp_path / "model")


@pytest.mark.parametrize(
    "value",
    [
        Decimal("1.10"),
        b"\x00a",
        pd.Period("2021Q3"),
        pd.Timedelta("36h"),
        datetime.timedelta(1),
        datetime.time(8, 30),
        pd.Interval(1, 2, "left"),
        np.datetime64("2020-01-01T10:00:00.000000001"),
        np.timedelta64(5, "ns"),
        {(1, "a"): [None, np.float32(0.5), np.True_]},
    ],
    ids=str,
)
def test_a_value_comes_back_equal(value):
    assert build(unpack(json.loads(json.dumps(pack(value, {}))), {})) == value


def test_an_unknown_value_is_an_error_and_leaves_no_file(tmp_path):
    with pytest.raises(sl.InputError, match="type complex"):
        model_file.write_model({"method": "chain", "label": 1j}, tmp_path / "model")
    assert not list(tmp_path.iterdir())


SAVE = """
import sys, synthlong as sl
cohort = sl.Cohort(sl.simulate_nutrition(60).table.iloc[:, :12], "pers_ID", "visit")
study, log = sl.Dosing(sl.simulate_trial(24, days=1)), sl.simulate_transfers(40)
fits = (sl.VisitChain(), cohort), (sl.PopulationModel(1), study), (sl.Gaussian(), log)
for i, (model, data) in enumerate(fits):
    model.fit(data, seed=0).save(f"{sys.argv[1]}/{i}")
"""


def test_one_seed_gives_the_same_bytes(tmp_path):
    for run in "12":
        (tmp_path / run).mkdir()
        environment = os.environ | {"PYTHONHASHSEED": run}
        subprocess.run([sys.executable, "-c", SAVE, tmp_path / run], env=environment, check=True)
    for name in "012":
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()


def test_every_saved_class_stands_in_a_released_file():
    """So no class can change without a migration being tested."""
    seen = set()
    for name in RELEASED:
        model = sl.load(MODELS / name)
        seen |= {part.name for part in parts_of(unpack(*packed(model.shape_, model.learned_)))}
    assert CLASSES.keys() - seen == set()


def packed(*values):
    arrays = {}
    return pack(values, arrays), arrays
