"""Every public function, on arrays that are awkward but plausible.

Each call must either refuse with a `ValueError` or `TypeError` of our own, or give what it gives
for the same numbers in a plain float64 array, with no NaN that the input or a status does not
explain.
"""

import subprocess
import sys
import textwrap
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import borrowstat as bs
from studies import allow_statuses, seeds

pytestmark = allow_statuses

FORMS = {
    "plain": lambda x: x,
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "masked": lambda x: np.ma.masked_array(np.where(np.isnan(x), 7, x), np.isnan(x)),
    "nullable": lambda x: (pd.DataFrame if x.ndim == 2 else pd.Series)(x).astype("Float64"),
    "integers": lambda x: x.astype(int) if np.isin(x, range(-999, 999)).all() else x,
    "booleans": lambda x: x.astype(bool) if np.isin(x, [0, 1]).all() else x,
}
ODD = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, 5e-324, 1e-310, 1e-170, 1e170, 1.7e308, -1.7e308]


@st.composite
def hostile(draw, shapes):
    rng, shape = np.random.default_rng(draw(seeds)), draw(st.sampled_from(shapes))
    values = draw(
        st.sampled_from(
            [
                rng.random(shape),
                rng.random(shape),
                rng.exponential(300, shape) + rng.normal(80, 10, shape),
                rng.normal(size=shape),
                rng.poisson(20, shape).astype(float),
                (rng.random(shape) < 0.5).astype(float),
            ]
        )
    ) * draw(st.sampled_from([1, 1, 1, 1, 1e-310, 1e-170, 1e170]))
    share = draw(st.sampled_from([0, 0, 0.01, 0.3, 1]))
    values[rng.random(shape) < share] = draw(st.sampled_from(ODD))
    return values, draw(st.sampled_from(list(FORMS)))


matrices = hostile([(0, 6), (5, 0), (1, 6), (6, 1), (2, 4), (3, 3), (40, 8), (40, 8), (70, 12)])
vectors = hostile([(0,), (1,), (2,), (12,), (12,), (1500,), (1500,)])


def sheet(y):
    k = np.arange(np.shape(y)[-1])
    return {
        "g": np.array(["a", "b"])[k % 2],
        "pair": k // 2,
        "days": 1 + k * 7 % 5,
        "died": k % 4 > 0,
    }


def p_values(result, **options):
    """The p-values of the features whose status promises one."""
    table = result.top_table(n=None, sort=False, **options)
    return table.p_value[result.status == "ok"]


def fit(y, **options):
    return bs.lm_fit(y, "~ g", sheet(y), **options)


def other(x):
    return np.random.default_rng(1).random(np.shape(x))


def scores(y):
    with warnings.catch_warnings(
        record=True, action="always", category=bs.BorrowstatWarning
    ) as told:
        table = bs.pca(y).scores
    return table.dropna() if told else table


def folds(x):
    return np.arange(len(x)) % 3


def survival(x):
    return {"time": x, "event": np.arange(len(x)) % 3 > 0}


# These may give NaN only where their input has it.
BY_VALUE = {
    "quantile_normalize": bs.quantile_normalize,
    "median_center": bs.median_center,
    "log2": bs.log2,
    "beta_to_m": bs.beta_to_m,
    "m_to_beta": bs.m_to_beta,
    "normexp": bs.normexp,
    "normexp mle": lambda y: bs.normexp(y, method="mle"),
    "average_replicates": lambda y: bs.average_replicates(y, np.arange(len(y))),
    "remove_batch_effects": lambda y: bs.remove_batch_effects(y, "g", sheet(y)),
}
VECTOR_BY_VALUE = {
    **{name: lambda p, m=name: bs.p_adjust(p, m) for name in ("bh", "sidak", "hommel")},
    "p_adjust on logs": lambda p: bs.p_adjust(p, "hommel", neg_log10=True),
    "q_values": lambda p: bs.q_values(p).q_value,
    "t": lambda x: bs.tails.t_logsf(x, 4.5),
    "t df": lambda x: bs.tails.t_sf(2, x),
    "t_isf": lambda x: bs.tails.t_isf(x, 4.5),
    "f": lambda x: bs.tails.f_logsf(x, 3, 8),
    "f df": lambda x: bs.tails.f_sf(2, 3, x),
    "f_isf": lambda x: bs.tails.f_isf(x, 3, 8),
    "chi2": lambda x: bs.tails.chi2_logsf(x, 3),
    "chi2_isf": lambda x: bs.tails.chi2_isf(x, 3),
    "norm": bs.tails.norm_logsf,
    "norm_isf": bs.tails.norm_isf,
    "cfdr": lambda p: bs.cfdr(p, given=other(p), folds=folds(p)).adj_v_value,
    "cfdr given": lambda q: bs.cfdr(other(q), given=q, folds="leave-one-out").v_value,
    "cfdr on logs": lambda q: (
        bs.cfdr(-np.log10(other(q)), given=q, folds=folds(q), neg_log10=True).neg_log10_v
    ),
    "conjunction": lambda p: (
        bs.conditional.conjunction(p, given=other(p), folds=folds(p)).neg_log10_v
    ),
    "kernel": lambda p: bs.cfdr(p, given=other(p), folds=folds(p), estimator="kernel").v_value,
    "annotations": lambda x: bs.cfdr(other(x), annotations=x, folds=folds(x)).v_value,
    "estimated_cfdr": lambda p: bs.conditional.estimated_cfdr(p, given=other(p)),
}
# These may give no NaN at all.
WHOLE = {
    "ordinary": lambda y: p_values(fit(y).ordinary(), confidence=0.9),
    "e_bayes": lambda y: p_values(fit(y).e_bayes()),
    "trend": lambda y: p_values(fit(y).e_bayes(trend=True).treat()),
    "robust": lambda y: p_values(fit(y).e_bayes(trend=True, robust=True, estimator="moments")),
    "likelihood": lambda y: p_values(
        fit(y).e_bayes(trend=True, robust=True, estimator="likelihood")
    ),
    "blocks": lambda y: p_values(fit(y, block="pair").e_bayes()),
    "weights": lambda w: p_values(fit(other(w), weights=w).e_bayes()),
    "design": lambda x: p_values(bs.lm_fit(other(x).T, x).ordinary(), term=0),
    "calls": lambda y: fit(y).e_bayes().calls(strategy="nested_f").fillna(0).astype(float),
    "t_test": lambda y: p_values(bs.t_test(y, "g", "b", "a", sheet(y))),
    "paired": lambda y: p_values(bs.t_test(y, "g", "b", "a", sheet(y), pair="pair")),
    "anova": lambda y: p_values(bs.anova(y, "~ g", sheet(y))),
    "is_expressed": lambda y: bs.is_expressed(y, "~ g", sheet(y)),
    "tmm_factors": bs.tmm_factors,
    "voom": lambda y: bs.voom(y, "~ g", sheet(y)).weights,
    "cox_fit": lambda y: p_values(bs.cox_fit(y, sheet(y), time="days", event="died")),
    "cluster": lambda y: bs.cluster(y).merges,
    "assign": lambda y: bs.cluster(other(y)).cut(2).assign(y).labels,
    "test_new_cohort": lambda y: p_values(bs.cluster(other(y)).cut(2).test_new_cohort(y)),
    "pca": scores,
    "quality_control": lambda y: bs.quality_control(y).table[["missing", "outlier"]].astype(float),
    "fisher_test": lambda y: bs.fisher_test(y if np.size(y) < 10 else y[:2]).p_value,
}
VECTOR_WHOLE = {
    "log_rank": lambda x: bs.log_rank(np.arange(len(x)) % 2, **survival(x)).p_value,
    "kaplan_meier": lambda x: bs.kaplan_meier(**survival(x)).table["survival"],
    "cox time": lambda x: p_values(bs.cox_fit(other([x, x]), **survival(x))),
    "l_curves": lambda p: bs.conditional.integrate(
        bs.conditional.l_curves(p, given=other(p), at=[0.1]), bs.conditional.Null(0.9, 2)
    ),
    "stratified_qq": lambda p: bs.conditional.stratified_qq(p, given=other(p)),
    "fit_null": lambda q: bs.conditional.fit_null(q).pi0,
    "sample weights": lambda w: p_values(fit(other([w] * 5), weights=w).e_bayes()),
    "trend covariate": lambda x: p_values(fit(other([x] * 6).T).e_bayes(trend=x)),
}


def outcome(call, values):
    try:
        return np.asarray(call(values), dtype=float)
    except (ValueError, TypeError) as error:
        place = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
        if "borrowstat" not in place.parts[-3:] or not str(error).rstrip().endswith("."):
            raise
        return None


def check(call, case, *, by_value):
    values, form = case
    answer, expected = outcome(call, FORMS[form](values.copy())), outcome(call, values)
    np.testing.assert_array_equal(answer, expected)
    if answer is not None:
        assert not (np.isnan(answer) & ~(np.isnan(values) if by_value else np.False_)).any()


@pytest.mark.parametrize("name", [*BY_VALUE, *WHOLE])
@settings(max_examples=100)
@given(case=matrices)
def test_matrices(name, case):
    check((BY_VALUE | WHOLE)[name], case, by_value=name in BY_VALUE)


@pytest.mark.parametrize("name", [*VECTOR_BY_VALUE, *VECTOR_WHOLE])
@settings(max_examples=100)
@given(case=vectors)
def test_vectors(name, case):
    check((VECTOR_BY_VALUE | VECTOR_WHOLE)[name], case, by_value=name in VECTOR_BY_VALUE)


PLOTS = {
    "qq": (vectors, lambda p, ax: bs.plot.qq(p, ax=ax)),
    "p_histogram": (vectors, lambda p, ax: bs.plot.p_histogram(p, ax=ax)),
    "manhattan": (
        vectors,
        lambda p, ax: bs.plot.manhattan(p, chrom=folds(p), pos=np.arange(len(p)), ax=ax),
    ),
    "stratified_qq": (vectors, lambda p, ax: bs.plot.stratified_qq(p, given=other(p), ax=ax)),
    "volcano": (
        matrices,
        lambda y, ax: bs.plot.volcano(fit(y).e_bayes().top_table(n=None), labels=0, ax=ax),
    ),
    "mean_variance": (matrices, lambda y, ax: bs.plot.mean_variance(fit(y).e_bayes(), ax=ax)),
    "ma": (matrices, lambda y, ax: bs.plot.ma(fit(y).e_bayes().top_table(n=None), ax=ax)),
    "shrinkage": (matrices, lambda y, ax: bs.plot.shrinkage(fit(y).e_bayes(), ax=ax)),
    "pca": (matrices, lambda y, ax: bs.plot.pca(bs.pca(y), labels=[0], ax=ax)),
    "kaplan_meier": (
        vectors,
        lambda x, ax: bs.plot.kaplan_meier(bs.kaplan_meier(**survival(x)), ax=ax),
    ),
    "l_curves": (vectors, lambda q, ax: bs.plot.l_curves(other(q), given=q, ax=ax)),
    "v_against_p": (
        vectors,
        lambda p, ax: bs.plot.v_against_p(bs.cfdr(p, given=other(p), folds=folds(p)), p, ax=ax),
    ),
    "feature": (matrices, lambda y, ax: bs.plot.feature(y, 0, "g", sheet(y), ax=ax)),
    "densities": (matrices, lambda y, ax: bs.plot.densities(y, ax=ax)),
    "heatmap": (matrices, lambda y, ax: bs.plot.heatmap(y, ax=ax)),
}


@pytest.mark.parametrize("name", PLOTS)
@settings(max_examples=30)
@given(data=st.data())
def test_plots(name, data):
    arrays, draw = PLOTS[name]
    values, form = data.draw(arrays)
    limits = outcome(lambda x: draw(x, Figure().subplots()).axis(), FORMS[form](values))
    assert limits is None or np.isfinite(limits).all()


def test_calls_from_several_python_threads_do_not_disturb_each_other():
    study, pair = bs.simulate.two_groups(40_000), bs.simulate.gwas_pair(40_000)
    jobs = [
        lambda: bs.lm_fit(study.values, "~ group", study.samples).e_bayes().top_table(n=None),
        lambda: bs.cfdr(pair.p, given=pair.given, folds=pair.chrom).adj_v_value,
        lambda: bs.quantile_normalize(study.values),
    ]
    expected = [job() for job in jobs]
    with ThreadPoolExecutor(6) as pool:
        for answer, alone in zip(pool.map(lambda job: job(), jobs * 4), expected * 4, strict=True):
            np.testing.assert_array_equal(answer, alone)


@pytest.mark.skipif(sys.platform != "linux", reason="needs resource limits")
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time():
    code = """
        import resource, numpy as np, borrowstat as bs
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        endless, row = np.broadcast_to(0.5, 2**32), np.random.default_rng(0).random((1, 40_000))
        ids = {"id": np.arange(40_000).astype(str), "pair": np.arange(40_000) // 2}
        for call in [
            lambda: bs.p_adjust(endless),
            lambda: bs.cfdr(endless, given=endless, folds="leave-one-out"),
            lambda: bs.lm_fit(np.broadcast_to(0.5, (2**32, 4)), np.ones((4, 1))),
            lambda: bs.lm_fit(row, "~ id", ids),
            lambda: bs.lm_fit(row, "~ 1", ids, block="pair"),
            lambda: bs.cluster(row),
            lambda: bs.quality_control(row),
            lambda: bs.fisher_test([[1e7, 1], [1, 1e7]]),
        ]:
            try:
                call()
            except ValueError as error:
                print("refused:", str(error).replace(chr(10), " "))
    """
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(code)], capture_output=True)
    assert (done.stdout.count(b"refused:"), done.returncode) == (8, 0), done
