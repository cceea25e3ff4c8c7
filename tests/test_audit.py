import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import synthlong as sl


def thirds(cohort, seed, size=None):
    """A training cohort, a hold-out and a fresh sample, from one real cohort."""
    parts = np.array_split(
        np.random.default_rng(seed).permutation(len(cohort))[: size and 3 * size], 3
    )
    train, unseen, fresh = (cohort.long[np.isin(cohort.panel.subject, part)] for part in parts)
    return sl.Cohort(train, cohort.id, cohort.time), unseen, fresh


def renamed(real, table):
    return table.assign(**{real.id: -table[real.id]}).sample(frac=1, random_state=0)


@pytest.fixture(params=["pbcseq", "rwm5yr", "nlswork"])
def split(request):
    return thirds(request.getfixturevalue(request.param), 0, size=500)


def test_a_copy_is_found_with_or_without_a_holdout(split):
    real, unseen, _ = split
    copy = renamed(real, real.table)
    assert sl.audit(real, copy).verdict == sl.audit(real, copy, unseen).verdict == "leak found"


def test_a_noisy_copy_is_found(split):
    real, unseen, _ = split
    numbers = real.table.select_dtypes("number").drop(columns=[real.id, real.time])
    noise = np.random.default_rng(0).normal(size=numbers.shape) * 0.05 * numbers.std().to_numpy()
    copy = renamed(real, (numbers + noise).combine_first(real.table))
    assert sl.audit(real, copy).verdict == sl.audit(real, copy, unseen).verdict == "leak found"


def test_a_tenth_of_the_training_subjects_is_found(split):
    real, unseen, fresh = split
    tenth = real.long[real.panel.subject % 10 == 0]
    assert sl.audit(real, renamed(real, pd.concat([fresh, tenth])), unseen).verdict == "leak found"


def test_one_copied_subject_is_found(pbcseq):
    real, _, fresh = thirds(pbcseq, 0)
    longest = real.long[real.panel.subject == real.panel.visits.argmax()]
    assert sl.audit(real, pd.concat([fresh, longest])).verdict == "leak found"


def test_false_alarms_are_rare(pbcseq):
    """The full study, over 200 splits of each cohort, is benchmarks/false_alarms.py."""
    verdicts = []
    for seed in range(40):
        real, unseen, fresh = thirds(pbcseq, seed)
        verdicts.append(sl.audit(real, fresh, unseen).verdict)
    assert "not assessed" not in verdicts
    assert binomtest(verdicts.count("leak found"), 40, 0.05, alternative="greater").pvalue > 0.05


def test_names_carried_over_are_found(pbcseq):
    named = sl.Cohort(
        pbcseq.table.assign(name="Patient " + pbcseq.table.id.astype(str)), "id", "day"
    )
    real, unseen, fresh = thirds(named, 0)
    fake = fresh.assign(name=real.table.name.unique()[pd.factorize(fresh.id)[0]])
    report = sl.evaluate(real, fake, unseen)
    assert report.audit.verdict == "leak found" and "names" in report.audit.reason
    assert "Patient " not in report.html() and "'name' holds names" in report.findings[0]


def test_no_power_never_clears(pbcseq):
    real, unseen, fresh = thirds(pbcseq, 0)
    assert sl.audit(real, fresh).verdict == "not assessed"
    assert sl.audit(real, fresh, unseen[:60]).verdict == "not assessed"
    assert "repeats training subjects" in sl.audit(real, fresh, real.table).reason
    coins = [t[["id", "day", "sex", "trt"]].query("day == 0") for t in (real.table, fresh, unseen)]
    assert sl.audit(sl.Cohort(coins[0], "id", "day"), *coins[1:]).verdict == "not assessed"


def test_synthesize_audits_a_second_fit(pbcseq):
    release = sl.synthesize(pbcseq, seed=0)
    assert release.synthetic.table.equals(sl.VisitChain().fit(pbcseq, seed=0).sample(seed=0).table)
    assert release.report.audit.could_miss < 0.15 and "second fit" in release.report.html()
    small = sl.synthesize(pbcseq.subset(np.arange(25)), seed=0).report.audit
    assert small.verdict == "not assessed" and "too small" in small.reason
