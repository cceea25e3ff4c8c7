"""Further public cohorts for the outside scorer, in its own terms.

The generator was not tuned on `ohio` or `arthritis`.
"""

import sys
from pathlib import Path

import pandas as pd

BENCH = Path(__file__).resolve().parents[2] / "shared" / "bench"
sys.path.insert(0, str(BENCH))

import cohorts  # noqa: E402
from cohorts import Cohort, from_r  # noqa: E402

YARDSTICK = list(cohorts.COHORTS)
COHORTS = cohorts.COHORTS | {
    # Infant growth: 200 children, irregular ages, smooth curves.
    "smocc": Cohort(
        lambda: pd.read_csv(cohorts.DATA / "smocc_200.csv").drop_duplicates(["id", "age"]),
        id="id",
        time="age",
        static=["sex", "ga", "bw"],
        categorical=["sex"],
        model="hgt ~ age + I(age**2) + sex + bw",
        on_grid=False,
    ),
    # Wheeze in 537 children: four yearly waves of nothing but flags.
    "ohio": Cohort(
        from_r("geepack", "ohio"),
        id="id",
        time="age",
        static=["smoke"],
        categorical=["smoke", "resp"],
        model="resp ~ age + smoke",
    ),
    # Young men's wages: 545 people, eight full waves, many labels.
    "males": Cohort(
        from_r("plm", "Males"),
        id="nr",
        time="year",
        static=["school", "ethn"],
        categorical=["union", "ethn", "married", "health", "industry", "occupation", "residence"],
        model="wage ~ school + exper + union + married",
        rules={
            "experience advances with the calendar": lambda d, step: (
                (step.exper - step.year).abs() > 0
            )
        },
    ),
    # Protein in the milk of 79 cows: 19 weeks, with drop-out.
    "milk": Cohort(
        from_r("nlme", "Milk"),
        id="Cow",
        time="Time",
        static=["Diet"],
        categorical=["Diet"],
        model="protein ~ Time + C(Diet)",
    ),
    # Men's hours and wages: 532 people, ten full waves.
    "labour": Cohort(
        from_r("plm", "LaborSupply"),
        id="id",
        time="year",
        static=[],
        categorical=["kids", "disab"],
        model="lnhr ~ lnwg + kids + age + disab",
    ),
    # A trial in rheumatoid arthritis: 302 patients rate themselves from 1 to 5, at three visits.
    "arthritis": Cohort(
        from_r("multgee", "arthritis"),
        id="id",
        time="time",
        static=["sex", "age", "trt", "baseline"],
        categorical=["y", "sex", "trt", "baseline"],
        model="y ~ time + trt + baseline + age",
    ),
}
