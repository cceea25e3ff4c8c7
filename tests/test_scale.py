"""Batches, other processes and long series change nothing that they should not."""

import joblib
import numpy as np
import pandas as pd
import pytest
from conftest import make_clinic
from pandas.testing import assert_frame_equal

import synthlong as sl
from synthlong.generators import base


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "parquet"])
def test_a_streamed_file_holds_what_sample_gives(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(base, "BATCH_SUBJECTS", 40)
    table = sl.simulate_nutrition(100).table[["pers_ID", "fam_ID", "visit", "bmi"]]
    table["stay"] = 500_000 + (table.pers_ID * 10 + table.visit // 4).rank(method="dense").astype(
        int
    )
    model = sl.VisitChain().fit(sl.Cohort(table, "pers_ID", "visit", group="fam_ID"), seed=0)
    model.sample_to(tmp_path / f"streamed.{suffix}", 100, seed=1)
    sl.write_table(model.sample(100, seed=1).table, tmp_path / f"whole.{suffix}")
    assert_frame_equal(
        *(sl.read_table(tmp_path / f"{name}.{suffix}") for name in ["streamed", "whole"])
    )


def test_a_dask_cluster_gives_the_same_result(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(base, "BATCH_SUBJECTS", 40)
    real = sl.Cohort(make_clinic(120), "patient", "seen")
    models = [sl.VisitChain(), sl.Vambn("ft", changes={"epochs": 3})]
    here = [model.fit(real, seed=0).sample(100, seed=0).table for model in models]
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.Client(**options) as client, joblib.parallel_config(backend="dask"):
        there = [model.fit(real, seed=0).sample(100, seed=0).table for model in models]
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] > 0
    for ours, theirs in zip(here, there, strict=True):
        assert_frame_equal(ours, theirs, check_exact=True)


@pytest.mark.parametrize("backend", ["threading", "loky", "multiprocessing"])
def test_every_backend_of_joblib_gives_the_same_result(backend, monkeypatch):
    monkeypatch.setattr(base, "BATCH_SUBJECTS", 40)
    real = sl.Cohort(make_clinic(120), "patient", "seen")
    here = sl.VisitChain(n_jobs=1).fit(real, seed=0).sample(100, seed=0).table
    with joblib.parallel_config(backend, n_jobs=2):
        there = sl.VisitChain().fit(real, seed=0).sample(100, seed=0).table
    assert_frame_equal(here, there, check_exact=True)


def test_long_series_keep_their_variety():
    """Each subject has a level and a spread of their own, which must last."""
    rng, n, steps = np.random.default_rng(0), 45, 300
    level, spread = rng.normal(100, 10, (n, 1)), rng.lognormal(1, 0.5, (n, 1))
    table = pd.DataFrame(
        {
            "id": np.repeat(range(n), steps),
            "t": np.tile(range(steps), n),
            "x": (level + spread * rng.normal(size=(n, steps))).round(1).ravel(),
        }
    )
    fake = sl.VisitChain(risk=None).fit(sl.Cohort(table, "id", "t"), 0).sample(200, seed=0).table
    real, drawn = (t[t.t >= steps // 2].groupby("id").x for t in (table, fake))
    assert drawn.mean().std() == pytest.approx(real.mean().std(), rel=0.25)
    assert drawn.std().median() == pytest.approx(real.std().median(), rel=0.25)
    assert np.log(drawn.std()).std() == pytest.approx(np.log(real.std()).std(), rel=0.35)
