"""Typical calls, with the types that a checker must find. This file is checked, not run."""

from typing import Any, assert_type

import dask.array as da
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy import sparse

import borrowstat as bs

Floats = NDArray[np.float64]


class PolarsFrame:
    shape: tuple[int, int]

    def to_pandas(self, *, use_pyarrow_extension_array: bool = False) -> pd.DataFrame:
        raise NotImplementedError


def forms_are_kept(array: Floats, frame: pd.DataFrame, cells: AnnData, other: PolarsFrame) -> None:
    series = frame["p"]
    assert_type(bs.p_adjust([0.1, None, 1], "holm"), Floats)
    assert_type(bs.p_adjust(array), Floats)
    assert_type(bs.p_adjust(series.values), Floats)
    assert_type(bs.p_adjust(p=series), pd.Series[Any])
    assert_type(bs.p_adjust(frame), pd.DataFrame)
    assert_type(bs.q_values(array, pi0=0.5).q_value, Floats)
    assert_type(bs.q_values(series, pi0="fixed").q_value, pd.Series[Any])
    _: bs.QValues = bs.q_values(frame)

    assert_type(bs.tails.t_sf(2, df=10), float)
    assert_type(bs.tails.t_sf(array, 10), Floats)
    assert_type(bs.tails.t_isf(0.05, [3, 4]), Floats)
    assert_type(bs.tails.chi2_sf(series, series), pd.Series[Any])
    assert_type(bs.tails.f_sf(array, 2, series), pd.Series[Any])
    assert_type(bs.tails.t_sf(array.astype(np.float32), [3, 4]), Floats)
    assert_type(bs.tails.f_isf(0.05, series.astype(int), array, log=False), pd.Series[Any])
    assert_type(bs.tails.chi2_sf(series.index, np.int64(2)), Floats)
    assert_type(bs.tails.norm_logsf(frame), pd.DataFrame)

    assert_type(bs.log2(array, offset=1), Floats)
    assert_type(bs.log2(y=frame), pd.DataFrame)
    assert_type(bs.tails.t_logsf(t=series, df=3), pd.Series[Any])
    assert_type(bs.sample_weights(array, "~ g", frame, by="g"), Floats)
    assert_type(bs.sample_weights(cells, "~ g"), pd.Series[float])
    assert_type(bs.remove_batch_effects(bs.voom(frame, "~ g"), "run"), Floats | pd.DataFrame)
    assert_type(bs.log2(series), pd.Series[float])
    assert_type(bs.median_center([[1, 2.5], [3, np.nan]]), Floats)
    assert_type(bs.quantile_normalize(frame), pd.DataFrame)
    assert_type(bs.beta_to_m(other), pd.DataFrame)
    assert_type(bs.normexp(cells, background="local", method="mle"), AnnData)
    assert_type(bs.remove_batch_effects(frame, ["run", "lab"], frame, keep="~ g"), pd.DataFrame)
    assert_type(bs.average_replicates(frame, series), pd.DataFrame)
    assert_type(bs.is_expressed(sparse.csr_array(array), min_samples=2), NDArray[np.bool_])
    assert_type(bs.is_expressed(cells, "~ g"), pd.Series[bool])
    assert_type(bs.tmm_factors(frame), pd.Series[float])


def inputs(
    array: Floats, frame: pd.DataFrame, cells: AnnData, lazy: da.Array, other: PolarsFrame
) -> None:
    sheet = {"g": list("aabb"), "age": [1, 2, 3, 4]}
    bs.lm_fit([1.0, 2, 4, 7], "~ g", sheet, weights=[1, 2, 1, 1], block=list("xyxy"))
    bs.lm_fit(array.astype(np.float32), array, weights=array)
    bs.lm_fit(frame, frame, weights=frame["w"], block=frame["donor"])
    bs.lm_fit(cells, "~ g", weights="w", layer="logs", values="as-is")
    bs.lm_fit(sparse.csr_matrix(array), "~ g", frame["g"])
    bs.lm_fit(lazy, "~ g", frame, weights=lazy)
    bs.lm_fit(other, other, other)
    bs.lm_fit(bs.voom(frame, "~ g", frame, library_sizes="total"), "~ g", frame)
    bs.t_test(frame, pd.Categorical(["a", "b"]), "b", "a")
    bs.cox_fit(frame, frame, time="days", event=frame["status"] == "dead", adjust="~ age")
    bs.fisher_test(pd.crosstab(frame["a"], frame["b"]), alternative="less")


def results(fit: bs.LinearFit, frame: pd.DataFrame) -> None:
    moderated = fit.contrasts({"x": "b - a", "y": {"c": 1, "a": -1}, "z": [0, 1, -1]}).e_bayes()
    assert_type(moderated, bs.ModeratedFit)
    assert_type(moderated.statistics().t, Floats)
    assert_type(moderated.statistics("group").f, Floats)
    assert_type(moderated.statistics(["x", "y"]), bs.FStatistics)
    assert_type(moderated.df_prior, float | Floats)
    assert_type(moderated.treat(1).top_table(adjust="by", names="limma"), pd.DataFrame)
    assert_type(bs.anova(frame, "~ g", frame, ss_type=3).statistics(), bs.FStatistics)
    assert_type(bs.voom(frame, "~ g", frame).weights, Floats | pd.DataFrame)
    assert_type(bs.cluster(frame, linkage="ward").cut(2).labels, NDArray[np.intp] | pd.Series[int])


def modules_that_load_on_first_use() -> None:
    study = bs.io.read_study("y.csv", decimal=",")
    assert_type(study.values, pd.DataFrame)
    analysis = bs.workflows.differential(study, "~ g")
    assert_type(analysis.prepared, bs.workflows.Prepared)
    assert_type(bs.plot.volcano(analysis.tests["g"], labels=study.values.index[:3]), Axes)
    assert_type(bs.report.study_page(analysis).html(), str)
