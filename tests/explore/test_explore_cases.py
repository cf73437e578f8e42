"""The clusters and Fisher's tests that R computed."""

import pandas as pd

import borrowstat as bs
from expected import assert_close, load_case, named, read


@named("cluster")
def test_clusters(shared, case):
    y, expected = load_case(case, shared)
    tree = bs.cluster(y)
    if case["id"].endswith("merges"):
        assert_close(tree.merges[:, 2:], expected)
    else:
        assert_close(pd.concat([tree.cut(k).labels for k in (2, 3, 4)], axis=1), expected)


@named("fisher")
def test_fisher(shared, case):
    samples = read(shared / case["samples"])
    expected = pd.read_csv(shared / case["table"], sep="\t").iloc[0]
    table = pd.crosstab(samples[case["rows"]], samples[case["cols"]])
    test = bs.fisher_test(table)
    assert_close(test.p_value, expected["p"], relative=True)
    if table.shape == (2, 2):
        for side in ("less", "greater"):
            p = bs.fisher_test(table, alternative=side).p_value
            assert_close(p, expected[f"p_{side}"], relative=True)
        assert_close(test.sample_odds_ratio, expected["odds_ratio_sample"])
        assert_close(test.odds_ratio, expected["odds_ratio_conditional"], 1e-3, relative=True)
