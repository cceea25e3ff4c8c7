"""Figures of a drawn table, by which a saved model is compared with the release that wrote it."""

import numpy as np
import pandas as pd


def describe(table):
    """Per figure, the mean over subjects and its standard error. The first column is the id."""
    subject = table.iloc[:, 0]
    rows = {"rows": subject.groupby(subject).transform("size")}
    for name, cells in table.iloc[:, 1:].items():
        rows[f"{name}: blank"] = cells.isna()
        rows[f"{name}: as before"] = cells.eq(cells.groupby(subject).shift()).fillna(False)
        if pd.api.types.is_numeric_dtype(cells):
            rows[f"{name}: level"] = level = np.arcsinh(cells.astype(float))
            rows[f"{name}: spread"] = (level - level.mean()).abs()
            rows[f"{name}: step"] = level.groupby(subject).diff().abs()
        elif cells.nunique() < 12:
            rows |= {f"{name}: {label}": cells.isin([label]) for label in cells.dropna().unique()}
    means = pd.DataFrame(rows).astype(float).groupby(subject).mean()
    figures = means.agg(["mean", "sem"]).dropna(axis=1)
    return {name: [float(f"{x:.5g}") for x in pair] for name, pair in figures.items()}
