import pickle
from pathlib import Path

import numpy as np
import pytest

import synthlong as sl
from synthlong.generators import base, methods, saving

RELEASED = sorted(Path(__file__).with_name("models").glob("*.synthlong"))


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_released_models_still_open(path):
    """These files were fitted to `make_clinic()`. They are never written again."""
    fake = sl.load(path).sample(500, seed=0).table
    assert fake.shape[1] == 15 and fake.patient.nunique() == 500
    assert fake.weight.mean() == pytest.approx(75, abs=3)
    assert (fake.bmi - fake.weight / (fake.height / 100) ** 2).abs().max() < 0.051


def test_damaged_and_foreign_files_are_refused(tmp_path):
    whole, rng = RELEASED[0].read_bytes(), np.random.default_rng(0)
    flipped = [
        whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :]
        for i in rng.integers(len(whole), size=40)
    ]
    for data in [b"", b"id,x\n1,2\n", pickle.dumps({"a": 1}), whole[:-9], *flipped]:
        (tmp_path / "model").write_bytes(data)
        with pytest.raises(sl.InputError, match="damaged or is not"):
            sl.load(tmp_path / "model")


def test_a_newer_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    model = sl.load(RELEASED[0])
    with monkeypatch.context() as patch:
        patch.setattr(saving, "FORMAT", saving.FORMAT + 1)
        model.save(tmp_path / "model")
    with pytest.raises(sl.InputError, match="newer synthlong"):
        sl.load(tmp_path / "model")


def test_an_unfitted_model_says_so(tmp_path):
    with pytest.raises(sl.InputError, match="call fit"):
        sl.VisitChain().save(tmp_path / "model")


@pytest.mark.parametrize("method", methods.METHODS)
def test_no_two_parts_of_a_model_share_a_name(method):
    parts = {*base.SHAPE_PARTS, *methods.LOG_PARTS, *methods.fresh_generator(method).parts}
    assert len({part.__name__ for part in parts}) == len(parts)


@pytest.mark.parametrize("path", sorted(RELEASED[0].parent.glob("logs/*")), ids=lambda p: p.stem)
def test_released_models_of_logs_still_open(path):
    """These were fitted to `simulate_diaries(60)`, or to `make_labs()` of the measurement tests."""
    fake = sl.load(path).sample(200, seed=0)
    if isinstance(fake, sl.Events):
        assert fake.to_intervals(1440, 1).table.sleep.mean() == pytest.approx(530, abs=40)
    else:
        sodium = fake.table.result[fake.table.test == "Na"].astype(float)
        assert sodium.mean() == pytest.approx(138, abs=2)
