"""Every public function, on arrays that are awkward but plausible.

Each call must either refuse with a `ValueError` or `TypeError` of our own, or give what it gives
for the same numbers in a plain float64 array, with no NaN that the input or a status does not
explain. Plainly valid input must not be refused.
"""

import subprocess
import sys
import tempfile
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

PACKAGE = Path(bs.__file__).parent
FORMS = {
    "plain": lambda x: x,
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "masked": lambda x: np.ma.masked_array(np.where(np.isnan(x), 7, x), np.isnan(x)),
    "nullable": lambda x: (pd.DataFrame if x.ndim == 2 else pd.Series)(x).astype("Float64"),
    "integers": lambda x: x.astype(int) if np.isin(x, range(-999, 999)).all() else x,
    "booleans": lambda x: x.astype(bool) if np.isin(x, [0, 1]).all() else x,
}
ODD = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, 5e-324, 1e-310, 1e-170, 1e170, 1.7e308, -1.7e308]
DRAWS = [
    lambda rng, shape: rng.random(shape),
    lambda rng, shape: rng.random(shape),
    lambda rng, shape: rng.exponential(300, shape) + rng.normal(80, 10, shape),
    lambda rng, shape: rng.normal(size=shape),
    lambda rng, shape: rng.poisson(20, shape).astype(float),
    lambda rng, shape: (rng.random(shape) < 0.5).astype(float),
]


def hostile(shapes):
    def build(seed, shape, draw, scale, share, odd, form):
        rng = np.random.default_rng(seed)
        values = draw(rng, shape) * scale
        values[rng.random(shape) < share] = odd
        return values, form

    scales, shares = [1, 1, 1, 1, 1e-310, 1e-170, 1e170], [0, 0, 0.01, 0.3, 1]
    choices = shapes, DRAWS, scales, shares, ODD, list(FORMS)
    return st.builds(build, seeds, *map(st.sampled_from, choices))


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
    return bs.lm_fit(y, "~ g", sheet(y), values="as-is", **options)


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


def written(x):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.tsv")
        bs.io.write_table(pd.DataFrame({"row": np.arange(len(x)), "x": x}), path)
        return pd.read_csv(path, sep="\t", float_precision="round_trip")["x"]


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
    "chi2 df": lambda x: bs.tails.chi2_sf(2, x),
    "norm": bs.tails.norm_logsf,
    "norm_sf": bs.tails.norm_sf,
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
    "write_table": written,
    "estimated_cfdr": lambda p: bs.conditional.estimated_cfdr(p, given=other(p)),
}
# These may give no NaN at all.
WHOLE = {
    "ordinary": lambda y: p_values(fit(y).ordinary(), confidence=0.9),
    "check of scale": lambda y: p_values(bs.lm_fit(y, "~ g", sheet(y)).ordinary()),
    "e_bayes": lambda y: p_values(fit(y).e_bayes()),
    "trend": lambda y: p_values(fit(y).e_bayes(trend=True).treat()),
    "robust": lambda y: p_values(fit(y).e_bayes(trend=True, robust=True, estimator="moments")),
    "likelihood": lambda y: p_values(
        fit(y).e_bayes(trend=True, robust=True, estimator="likelihood")
    ),
    "blocks": lambda y: p_values(fit(y, block="pair").e_bayes()),
    "weights": lambda w: p_values(fit(other(w), weights=w).e_bayes()),
    "design": lambda x: p_values(bs.lm_fit(other(x).T, x, values="as-is").ordinary(), term=0),
    "calls": lambda y: fit(y).e_bayes().calls(strategy="nested_f").fillna(0).astype(float),
    "t_test": lambda y: p_values(bs.t_test(y, "g", "b", "a", sheet(y), values="as-is")),
    "paired": lambda y: p_values(
        bs.t_test(y, "g", "b", "a", sheet(y), pair="pair", values="as-is")
    ),
    "anova": lambda y: p_values(bs.anova(y, "~ g", sheet(y), values="as-is")),
    "is_expressed": lambda y: bs.is_expressed(y, "~ g", sheet(y)),
    "tmm_factors": bs.tmm_factors,
    "voom": lambda y: bs.voom(y, "~ g", sheet(y)).weights,
    "cox_fit": lambda y: p_values(
        bs.cox_fit(y, sheet(y), time="days", event="died", values="as-is")
    ),
    "cluster": lambda y: bs.cluster(y).merges,
    "assign": lambda y: bs.cluster(other(y)).cut(2).assign(y).labels,
    "test_new_cohort": lambda y: p_values(bs.cluster(other(y)).cut(2).test_new_cohort(y)),
    "pca": scores,
    "quality_control": lambda y: bs.quality_control(y).table[["missing", "outlier"]].astype(float),
    "fisher_test": lambda y: bs.fisher_test(y if np.size(y) < 10 else y[:2].T[:6]).p_value,
}
VECTOR_WHOLE = {
    "annotations": lambda x: bs.cfdr(other(x), annotations=x, folds=folds(x)).v_value,
    "contains": lambda x: bs.genome.Region("1", 0.5, 100).contains(chrom=folds(x) + 1, pos=x),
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
        if PACKAGE not in place.parents or not str(error).rstrip().endswith("."):
            raise
        return None


def check(call, case, *, by_value):
    values, form = case
    plain = values.copy()
    formed = FORMS[form](plain)
    answer = outcome(call, formed)
    if formed is not plain:
        np.testing.assert_array_equal(answer, outcome(call, values))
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


def valid_inputs():
    """Plainly valid arrays by kind. Gaps give the masked and nullable forms something to hide."""
    rng = np.random.default_rng(0)
    logs, p = rng.normal(8, 1, (40, 8)), rng.uniform(0.01, 1, 1500)
    return {
        "logs": logs,
        "logs with gaps": np.where(np.eye(40, 8), np.nan, logs),
        "counts": rng.poisson(np.linspace(20, 200, 40)[:, None], (40, 8)).astype(float),
        "intensities": rng.exponential(300, (200, 3)) + rng.normal(80, 10, (200, 3)),
        "betas": rng.uniform(0.05, 0.95, (40, 8)),
        "indicators": np.column_stack([np.ones(12), np.arange(12) % 2]),
        "table": np.array([[3.0, 1], [1, 3]]),
        "p with gaps": np.where(np.arange(1500) % 100, p, np.nan),
        "-log10 p": -np.log10(p),
        "second cohort": other(logs) + rng.normal(0, 0.05, logs.shape),
        "days": rng.integers(1, 30, 12).astype(float),
    }


VALID = valid_inputs()
# The calls that take other kinds than most calls on a matrix, or on a vector, do.
TAKES = {
    "normexp": ["intensities"],
    "normexp mle": ["intensities"],
    "beta_to_m": ["betas"],
    "design": ["indicators"],
    "fisher_test": ["table"],
    "check of scale": ["logs", "logs with gaps"],
    "test_new_cohort": ["second cohort"],
    "assign": ["second cohort"],
    "cfdr on logs": ["-log10 p"],
    **dict.fromkeys(["is_expressed", "tmm_factors", "voom"], ("counts",)),
    **dict.fromkeys(["log_rank", "kaplan_meier", "cox time"], ("days",)),
    **dict.fromkeys(["sample weights", "trend covariate"], ("days",)),
}


def valid_cases(name, arrays):
    """Each valid array, and its other forms."""
    usual = ["logs with gaps", "counts"] if arrays is matrices else ["p with gaps"]
    for values in (VALID[kind] for kind in TAKES.get(name, usual)):
        plain = values.copy()
        yield plain, [formed for form in FORMS.values() if (formed := form(plain)) is not plain]


@pytest.mark.parametrize("name", [*BY_VALUE, *WHOLE, *VECTOR_BY_VALUE, *VECTOR_WHOLE])
def test_valid_input_is_answered_in_every_form(name):
    call = (BY_VALUE | WHOLE | VECTOR_BY_VALUE | VECTOR_WHOLE)[name]
    for values, others in valid_cases(name, matrices if name in BY_VALUE | WHOLE else vectors):
        expected = np.asarray(call(values), dtype=float)
        # `p_values` is empty if every feature has a status.
        assert np.isfinite(expected).sum() > expected.size / 2
        for formed in others:
            np.testing.assert_array_equal(np.asarray(call(formed), dtype=float), expected)


@pytest.mark.parametrize("name", PLOTS)
def test_valid_input_is_drawn_in_every_form(name):
    arrays, draw = PLOTS[name]
    for values, others in valid_cases(name, arrays):
        drawn = [draw(x, Figure().subplots()) for x in (values, *others)]
        assert all(ax.has_data() and ax.axis() == drawn[0].axis() for ax in drawn)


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
        ids["four"] = ids["pair"] // 2
        for call in [
            lambda: bs.p_adjust(endless),
            lambda: bs.cfdr(endless, given=endless, folds="leave-one-out"),
            lambda: bs.lm_fit(np.broadcast_to(0.5, (2**32, 4)), np.ones((4, 1))),
            lambda: bs.lm_fit(row, "~ id", ids),
            lambda: bs.lm_fit(row, "~ (1|pair) + (1|four)", ids),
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
