import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import synthlong as sl
from synthlong.generators.chain.guard import MIN_RELAY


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
    assert "Patient " not in report.html() and "'name'" in report.audit.reason


def test_no_power_never_clears(pbcseq):
    real, unseen, fresh = thirds(pbcseq, 0)
    assert sl.audit(real, fresh).verdict == "not assessed"
    assert sl.audit(real, fresh, unseen[:60]).verdict == "not assessed"
    assert "repeats training subjects" in sl.audit(real, fresh, real.table).reason
    coins = [t[["id", "day", "sex", "trt"]].query("day == 0") for t in (real.table, fresh, unseen)]
    assert sl.audit(sl.Cohort(coins[0], "id", "day"), *coins[1:]).verdict == "not assessed"


@pytest.mark.parametrize("noise", [0.05, 0.2])
def test_the_copies_that_it_claims_to_find_are_found(split, noise):
    real, _, fresh = split
    amounts = [c.name for c in real.schema.columns if c.kind in ("number", "count")]
    amounts = [name for name in amounts if name not in (real.time, *real.static)]
    count, found = int(np.ceil(sl.audit(real, fresh).could_miss * len(real))), []
    assert count < 0.25 * len(real)
    for rng in np.random.default_rng(0).spawn(8):
        copies = real.long[np.isin(real.panel.subject, rng.permutation(len(real))[:count])]
        blur = (
            rng.normal(size=(len(copies), len(amounts))) * noise * real.long[amounts].std().values
        )
        others = fresh[fresh[real.id].isin(rng.permutation(fresh[real.id].unique())[count:])]
        mixed = pd.concat([others, copies.assign(**copies[amounts] + blur)])
        found.append(sl.audit(real, mixed).verdict == "leak found")
    assert sum(found) >= 7


@pytest.mark.parametrize("kind", ["number", "date", "float", "note", "phone"])
def test_one_persons_value_in_another_tools_table_is_found(pbcseq, kind):
    rng, ids = np.random.default_rng(0), pbcseq.table.id
    own = {
        "number": rng.integers(10**9, 10**10, 400) * 1.0,
        "date": pd.to_datetime(rng.integers(15_000, 17_000, 400), unit="D"),
        "float": rng.normal(size=400),
        "note": np.array([f"seen by the night nurse of ward {i}" for i in range(400)]),
        "phone": rng.integers(4915100000000, 4917999999999, 400),
    }[kind]
    cells = pd.Series(own[ids]).where((ids % 12 == 0) | (kind == "phone"))
    real, _, fresh = thirds(sl.Cohort(pbcseq.table.assign(x=cells), "id", "day"), 0)
    assert sl.audit(real, fresh).verdict == "not assessed"
    holders = fresh.id == fresh.id.iloc[0] if kind == "phone" else fresh.x.notna()
    audit = sl.audit(real, fresh.assign(x=fresh.x.mask(holders, real.table.x.dropna().iloc[0])))
    assert audit.verdict == "leak found" and "in 'x'" in audit.reason


def test_synthesize_measures_the_risk_of_what_leaves(pbcseq):
    release = sl.synthesize(pbcseq, seed=0)
    assert release.synthetic.table.equals(sl.VisitChain().fit(pbcseq, seed=0).sample(seed=0).table)
    m, page = release.report.metrics, release.report.html()
    assert m["risk_low"] <= m["risk"] <= min(m["risk_high"], 0.2) and m["risk_found"] <= 0.05
    assert m["privacy_verdict"] == "no leak found" and m["privacy_could_miss"] < 0.15
    assert (
        page.index("advantage over guessing")
        < page.index("histories possible")
        < page.index("Appendix")
    )
    assert repr(release).count("costs fidelity") == 1

    bare = sl.synthesize(pbcseq, seed=0, risk=None, leaving="model").report
    assert bare.metrics["risk"] > 0.35 and not bare.price  # an outside attack finds 0.47
    assert bare.audit.verdict == "not assessed" and "inside the building" in bare.audit.reason


def test_a_tiny_study_is_guarded_most_and_not_assessed(pbcseq):
    assert sl.VisitChain().fit(pbcseq.subset(np.arange(25))).learned_.relay == MIN_RELAY
    small = sl.synthesize(pbcseq.subset(np.arange(25)), seed=0).report.audit
    assert small.verdict == "not assessed" and "too small" in small.reason
