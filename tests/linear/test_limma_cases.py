"""Every linear-model and multiple-testing case that limma, edgeR and qvalue computed."""

import json

import numpy as np
import pandas as pd
import pytest

import borrowstat as bs
from expected import assert_close, cases, read

pytestmark = pytest.mark.filterwarnings("ignore::borrowstat.BorrowstatWarning")


def inputs(case, shared):
    """The matrix, the design and the options of lm_fit."""
    design = read(shared / case["design"])
    y, options = read(shared / case["matrix"])[design.index], {}
    if "mask" in case:
        y = y.mask(read(shared / case["mask"]) == 1)
    y = y.iloc[: case.get("first_features")]
    if "weights" in case:
        options["weights"] = read(shared / case["weights"])
    if "zero_weight_mask" in case:
        options["weights"] *= 1 - read(shared / case["zero_weight_mask"])
    if "sample_weights" in case:
        options["weights"] = read(shared / case["sample_weights"])["weight"]
    if "block" in case:
        options["block"] = read(shared / case["block"]["file"])[case["block"]["column"]]
        options["correlation"] = case.get("correlation", "consensus")
    if voom := case.get("voom"):
        if voom["keep"] != "all":
            y = y[bs.is_expressed(y, min_cpm=0.5, min_samples=2, min_total=0)]
        sizes = "tmm" if voom["normalisation"] == "TMM" else "total"
        span = None if voom["span"] == "adaptive" else voom["span"]
        y = bs.voom(y, design, library_sizes=sizes, span=span, structural_zeros=False)
    return y, design, options


def moderate(case, shared, fit):
    trend = case.get("trend") == "AveExpr"
    if "num_psm" in case.get("trend", ""):
        trend = np.log2(read(shared / "data/proteome/features.tsv.gz")["num_psm"])
    if "contrasts" in case:
        fit = fit.contrasts(case["contrasts"])
    return fit.e_bayes(
        equal_variances=True,
        trend=trend,
        robust=case.get("robust", False),
        estimator=case["prior_estimator_used"].replace("none", "moments"),
        winsor_tails=case.get("winsor_tail_p", (0.05, 0.1)),
        proportion=case.get("proportion", 0.01),
        effect_sd=case.get("stdev_coef_lim", (0.1, 4)),
    )


def our_columns(case, moderated, expected):
    fit = moderated.fit
    columns = {
        "AveExpr": fit.ave_expr,
        "sigma": np.sqrt(fit.s2),
        "df_residual": fit.df_residual,
        "s2_prior": moderated.s2_prior,
        "df_prior": moderated.df_prior,
        "s2_post": moderated.s2_post,
        "df_total": moderated.df_total,
    }
    if fit.feature_correlations is not None:
        columns["atanh_correlation"] = np.arctanh(fit.feature_correlations)
    tests = moderated.treat(case["treat_lfc"]) if "treat_lfc" in case else moderated
    names = {"estimate": "coef", "t": "t", "p_value": "p", "adj_p_value": "adj_p", "b": "B"}
    for term in case["report"]:
        if expected[f"{term}.t"].isna().all():
            with pytest.raises(ValueError, match=f"cannot estimate {term}"):
                tests.top_table(term)
            columns |= {name: np.nan for name in expected if name.startswith(f"{term}.")}
            continue
        table = tests.top_table(term, n=None, sort=False)
        columns |= {f"{term}.{names[name]}": table[name] for name in names if name in table}
        columns[f"{term}.stdev_unscaled"] = fit.unscaled_se(term)
        for level in case.get("confidence", []):
            table = tests.top_table(term, n=None, sort=False, confidence=level)
            columns |= {
                f"{term}.ci{level * 100:.0f}_{e}": table[f"ci_{e}"] for e in ("low", "high")
            }
    if "f_test" in case:
        terms = case["f_test"]
        table = tests.top_table(terms * 2, n=None, sort=False)
        columns |= {"F": table.f, "F_p": table.p_value, "F_adj_p": table.adj_p_value}
        columns["F_df1"] = table.df1.where(table.df1 > 0)
    for name, setting in case.get("decide_tests", {}).items():
        calls = tests.calls(
            strategy=setting["method"].replace("nestedF", "nested_f"),
            adjust=setting["adjust"],
            max_adj_p=setting["level"],
            min_estimate=setting["lfc"],
        )
        columns |= {f"decide.{name}.{term}": calls[term].astype(float) for term in calls}
    return pd.DataFrame(columns, index=fit.features)


def targets(case, shared):
    """The expected table and summary, with exact values in place of limma's approximate ones."""
    table = read(shared / case["table"])
    for name in table.filter(regex=r"^exact\."):
        table[name.removeprefix("exact.")] = table.pop(name)
    for term in case["report"]:
        # Against a threshold, limma gives t = 0 for a missing estimate. We keep it missing.
        table[f"{term}.t"] = table[f"{term}.t"].where(table[f"{term}.coef"].notna())
    if case["limma_is_approximate"]:
        # These calls follow from limma's approximate F; tests/test_calls.py has their twin.
        table = table.drop(columns=table.filter(regex=r"^decide\.(hierarchical|nestedF)").columns)
    summary = json.loads((shared / case["summary"]).read_text())
    return table.drop(columns=table.filter(like="converged.").columns), summary | summary.get(
        "exact", {}
    )


def compare(ours, expected, case):
    is_robust_moments = case.get("robust") and case["prior_estimator_used"] == "moments"
    for name in expected:
        is_relative = name.endswith(("p", "s2_prior", "s2_post"))
        ours_here = ours.loc[expected.index, name]
        tolerance = 1e-7 if is_robust_moments else 1e-8
        assert_close(ours_here, expected[name], tolerance, relative=is_relative, name=name)


@pytest.mark.parametrize("case", cases("limma", lambda case: case["kind"] == "linear_model"))
def test_linear_model(shared, case):
    expected, summary = targets(case, shared)
    y, design, options = inputs(case, shared)
    fit = bs.lm_fit(y, design, **options)
    if case.get("drop_degenerate_features"):
        whole = our_columns(case, moderate(case, shared, fit), expected)
        compare(whole, expected.filter(regex=r"(?<!adj_p)(?<!\.B)$"), case)
        is_kept = fit.s2 > 0
        assert np.count_nonzero(~is_kept) == summary["n_features_dropped"]
        fit = bs.lm_fit(y[is_kept], design, **options)
    moderated = moderate(case, shared, fit)
    ours = our_columns(case, moderated, expected)
    if "voom" in case:
        ours = ours.join([y.values.add_prefix("logcpm."), y.weights.add_prefix("weight.")])
        ours = ours.assign(
            **{"voom.x": y.mean_log_count, "voom.y": y.root_sd, "voom.trend": y.trend}
        )
        assert_close(y.weights.sum(), summary["voom"]["weight_column_sums"])
        sizes = np.multiply(*map(summary["voom"].get, ["library_sizes", "normalisation_factors"]))
        assert_close(y.library_sizes, sizes)
    compare(ours, expected, case)

    assert moderated.estimator == case["prior_estimator_used"]
    assert len(ours) == summary["n_features"]
    assert_close(np.nansum(moderated.s2_post), summary["sum_s2_post"], 1e-7)
    if "block" in case:
        assert_close(fit.correlation, case.get("correlation") or summary["consensus_correlation"])
    for term, counts in summary["counts"].items():
        prefix = "F_" if term == "F" else f"{term}."
        assert ours[f"{prefix}p"].count() == counts["tested"]
        assert (ours[f"{prefix}p"] < 0.05).sum() == counts["p_below_0.05"]
        assert (ours[f"{prefix}adj_p"] < 0.05).sum() == counts["bh_below_0.05"]
    for setting, by_term in summary.get("decide_tests", {}).items():
        for term, counts in by_term.items():
            if (name := f"decide.{setting}.{term}") in expected:
                assert [(ours[name] == call).sum() for call in (-1, 0, 1)] == list(counts.values())


@pytest.mark.parametrize("case", cases("limma", lambda case: case["kind"] == "multiple_testing"))
def test_multiple_testing(shared, case):
    p = read(shared / case["p_values"])[case["column"]]
    expected = read(shared / case["table"])
    summary = json.loads((shared / case["summary"]).read_text())
    ours = {name: bs.p_adjust(p, name) for name in ("bonferroni", "holm", "hochberg", "BH", "BY")}
    for name, pi0 in (("smoother",) * 2, ("bootstrap",) * 2, ("lambda_half", "fixed")):
        result = bs.q_values(p, pi0=pi0)
        assert_close(result.pi0, summary["pi0"][name], 1e-6 if name == "smoother" else 1e-8)
        ours[f"q.{name}"] = result.q_value
    assert_close(bs.q_values(p).pi0, summary["converged"]["pi0_smoother"])
    for name, values in ours.items():
        tolerance = 1e-6 if name == "q.smoother" else 1e-8
        assert_close(values[expected.index], expected[name], tolerance, relative=True, name=name)
        assert (values <= 0.05).sum() == summary["count_at_most_0.05"][name]
