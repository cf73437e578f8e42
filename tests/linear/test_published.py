"""Numbers printed in teaching texts come out to their last digit."""

import json

import numpy as np
import pytest

import borrowstat as bs
from expected import assert_printed, read


@pytest.fixture(scope="module")
def groups(shared):
    return json.loads((shared / "expected/limma/published.json").read_text())["groups"]


def check(group, ours):
    """Each key of `ours` begins the description of exactly one published entry."""
    for start, values in ours.items():
        (entry,) = [entry for entry in group["values"] if entry["what"].startswith(start)]
        assert_printed(values, entry["printed"])


def test_methylation(shared, groups):
    y, samples = (
        read(shared / groups["methylation"]["matrix"]),
        read(shared / "data/methylation/samples.tsv"),
    )
    fit = bs.lm_fit(y, "~ Age", samples)
    table = fit.e_bayes(equal_variances=True).top_table(n=6, names="limma")
    assert list(table) == ["logFC", "AveExpr", "t", "P.Value", "adj.P.Val", "B"]
    assert list(table.index) == groups["methylation"]["top_table_order"]
    ours = {f"top table for age, row {k + 1},": row for k, row in enumerate(table.to_numpy())}
    for term in ("Intercept", "Age"):
        test = fit.ordinary().statistics(term)
        ours[f"first feature, {term.lower()}"] = [
            test.estimate[0],
            test.se[0],
            test.t[0],
            test.p_value[0],
        ]
    permuted = bs.lm_fit(
        y, read(shared / "expected/limma/inputs/design_methylation_age_permuted.tsv")
    )
    ours["features with moderated p"] = (
        permuted.e_bayes(equal_variances=True).statistics().p_value < 0.05
    ).sum()
    ours["first feature (cg"] = [fit.estimate("Intercept")[0], fit.estimate("Age")[0]]
    check(groups["methylation"], ours | {"residual df": fit.df_residual[0]})


def test_mouse(shared, groups):
    y, samples = read(shared / groups["mouse"]["matrix"]), read(shared / "data/mouse/samples.tsv")
    fit = bs.lm_fit(y, "~ strain", samples)
    moderated = fit.e_bayes(equal_variances=True)
    student = bs.t_test(y, "strain", "A", "B", samples, equal_variances=True).statistics()
    p = fit.ordinary().statistics().p_value
    null = read(shared / "expected/limma/inputs/mouse_p_values.tsv.gz")["simulated_null"]
    ours = {
        "feature 11425": [student.t[11424], student.p_value[11424]],
        "ordinary t: features": (p < 0.05).sum(),
        "the same as a percentage": 100 * (p < 0.05).mean(),
        "ordinary t: Bonferroni": (bs.p_adjust(p, "bonferroni") < 0.05).sum(),
        "ordinary t: BH": (bs.p_adjust(p, "bh") < 0.05).sum(),
        "simulated null": [
            (x < 0.05).sum() for x in (null, bs.p_adjust(null, "bonferroni"), bs.p_adjust(null))
        ],
        "first six features: square root": np.sqrt(moderated.s2_post[:6]),
        "first feature, least": [fit.estimate(term)[0] for term in ("Intercept", "strain")],
        "second feature, least": [fit.estimate(term)[1] for term in ("Intercept", "strain")],
    }
    for term, name in (("Intercept", "intercept"), ("strain", "strainB")):
        test = moderated.statistics(term)
        ours[f"first six features: {name}"] = test.estimate[:6]
        ours[f"first six features: moderated t, {name}"] = test.t[:6]
        ours[f"first six features: moderated p, {name}"] = test.p_value[:6]
    check(groups["mouse"], ours)


def test_worked_bh_tables(groups):
    def rejections(p, method="bh"):
        return (bs.p_adjust(p, method) <= 0.05).sum()

    eight = groups["bh_eight_tests"]
    printed = {entry["what"]: entry["printed"] for entry in eight["values"]}
    assert_printed(bs.p_adjust(eight["p"]), printed["BH adjusted p"])
    assert_printed(rejections(eight["p"]), printed["BH rejections"])
    assert_printed(
        rejections(eight["p"], "bonferroni"), printed["Bonferroni threshold, rejections"][1:]
    )
    check(eight, {"BH rejections with": rejections([*eight["p"][:4], 0.03, *eight["p"][5:]])})
    for name in ("bh_boundary", "bh_unsorted"):
        check(groups[name], {"BH rejections": rejections(groups[name]["p"])})
    assert rejections(groups["bh_unsorted"]["p"], "bonferroni") == 1
