"""Trees, their associations, Fisher's test, and the circular and held-out routes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import borrowstat as bs
from borrowstat import _core
from borrowstat._explore import fisher
from expected import assert_close
from reference import study as twin
from studies import seeds

DISTANCES = st.sampled_from(["euclidean", "manhattan", "correlation"])


@given(seeds, DISTANCES, st.integers(2, 36), st.sampled_from([0, 0.001, 0.2]), st.booleans())
def test_trees_and_assignment_match_the_twin(seed, distance, count, gaps, of_features):
    rng = np.random.default_rng(seed)
    y = rng.normal(1e5, 1, (rng.integers(30, 300), count))
    y[rng.random(y.shape) < gaps] = rng.choice([np.nan, -np.inf])
    pairs = np.transpose(np.triu_indices(count, 1))
    distances = [twin.distance(y[:, i], y[:, j], distance) for i, j in pairs]
    given, of = (y.T, "features") if of_features else (y, "samples")
    tree = bs.cluster(given, of=of, distance=distance, linkage="average")
    assert_close(tree.merges, hierarchy.linkage(distances, "average"), 1e-9)
    clusters = pickle.loads(pickle.dumps(tree)).cut(2)
    finite = pd.DataFrame(y.T).replace(-np.inf, np.nan)
    centres = finite.groupby(clusters.labels).mean().to_numpy()
    assert_close(clusters.centroids.T, centres, 1e-13)
    if not of_features:
        new = rng.normal(1e5, 1, (len(y), 18))
        nearest = [np.argmin([twin.distance(x, c, distance) for c in centres]) + 1 for x in new.T]
        assert clusters.assign(new).labels.tolist() == nearest


@pytest.mark.parametrize("linkage", ["complete", "single", "ward", "centroid"])
def test_a_cut_has_k_clusters_even_with_ties(linkage):
    tree = bs.cluster(np.eye(7), linkage=linkage)
    assert sorted(tree.order) == list(range(7))
    for k in range(1, 8):
        assert pd.unique(tree.cut(k).labels).tolist() == list(range(1, k + 1))


def test_bad_input_is_named():
    y = bs.simulate.two_groups(50).values.copy()
    tree = bs.cluster(y)
    clusters = tree.cut(2)
    assert clusters.assign(y.iloc[::-1]).labels.equals(clusters.assign(y).labels)
    for call, words in [
        (lambda: bs.cluster(np.ones((30_001, 2)), of="features"), "30,000 features"),
        (lambda: bs.cluster(y.assign(sample4=np.nan)), r"at fault: sample4\."),
        (lambda: bs.cluster(y.assign(sample5=0.1), distance="correlation"), r"fault: sample5\."),
        (lambda: bs.cluster(y, distance="manhattan", linkage="ward"), "needs Euclidean"),
        (lambda: tree.cut(13), "cannot form"),
        (lambda: clusters.assign(y[1:]), "lacks these features: gene1"),
        (lambda: clusters.test_new_cohort(y), "circular"),
        (lambda: clusters.assign(y.assign(sample2=np.nan)), "sample2"),
        (lambda: bs.fisher_test([[1.5, 2], [3, 4]]), "whole numbers"),
        (lambda: bs.fisher_test(np.full((2, 2), 1e6)), "1,000,000"),
        (lambda: bs.fisher_test(np.ones((2, 3)), alternative="less"), "2 × 2"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
    values = y.to_numpy(copy=True)
    tree = bs.cluster(values)
    values[3, 3] += 1
    with pytest.raises(ValueError, match="has changed"):
        tree.cut(2)


@given(seeds, st.integers(2, 4), st.integers(2, 5), st.integers(1, 14))
def test_fisher_sums_every_table(seed, rows, columns, count):
    rng = np.random.default_rng(seed)
    table = rng.multinomial(count, rng.dirichlet(np.ones(rows * columns))).reshape(rows, columns)
    test = bs.fisher_test(table)
    assert test.method == "exact"
    assert_close(test.p_value, twin.fisher(table), 1e-11, relative=True)


@given(st.lists(st.integers(0, 300), min_size=4, max_size=4), st.sampled_from(range(3)))
def test_fisher_2x2(cells, side):
    assume(any(cells))
    table, side = np.reshape(cells, (2, 2)), ["two-sided", "less", "greater"][side]
    expected = stats.fisher_exact(table, alternative=side).pvalue
    assert_close(bs.fisher_test(table, alternative=side).p_value, expected, relative=True)


def test_fisher_survives_underflow():
    test = bs.fisher_test([[2000, 0], [0, 2000]])
    expected = -(np.log(2) + stats.hypergeom.logpmf(0, 4000, 2000, 2000)) / np.log(10)
    assert test.p_value == 0
    assert_close(test.neg_log10_p, expected)


def test_what_replaces_the_exact_sum_agrees_with_it(monkeypatch):
    mild, strong = np.full((3, 3), 10) + 6 * np.eye(3), 1 + 30 * np.eye(3)
    exact = [bs.fisher_test(table) for table in (mild, strong)]
    monkeypatch.setattr(fisher, "_STEPS", 10)
    drawn, bound = (bs.fisher_test(table) for table in (mild, strong))
    methods = [test.method for test in (*exact, drawn, bound)]
    assert methods == ["exact", "exact", "monte_carlo", "upper_bound"]
    assert abs(drawn.p_value - exact[0].p_value) < 4 * drawn.p_error < 0.05 * drawn.p_value
    assert exact[1].p_value < bound.p_value < 1e-20


def test_hundreds_of_samples_in_five_by_five_get_an_answer():
    table = np.random.default_rng(0).multinomial(500, np.full(25, 0.04)).reshape(5, 5)
    test = bs.fisher_test(table)
    assert test.p_value == bs.fisher_test(table.T[::-1]).p_value
    assert abs(test.p_value - stats.chi2_contingency(table).pvalue) < 0.03


@pytest.mark.parametrize("k", [2, 3])
def test_each_column_gets_its_test(k):
    study = bs.simulate.array_study(100)
    clusters = bs.cluster(bs.log2(study.intensities), linkage="ward").cut(k)
    sheet = study.samples.assign(id=study.samples.index, lab="x", old=(study.samples.age > 60) * 1)
    table = clusters.associations(sheet[::-1], time="months", event="died")
    groups, tumours = clusters.labels, sheet.dropna()
    expected = {
        "age": stats.f_oneway(*(ages for _, ages in sheet.age.groupby(groups))).pvalue,
        "months": bs.log_rank(groups[tumours.index], tumours, time="months", event="died").p_value,
    }
    for name in ("tissue", "batch", "sex", "grade", "old"):
        expected[name] = bs.fisher_test(pd.crosstab(groups, sheet[name])).p_value
    assert_close(table.p_value[list(expected)], list(expected.values()), relative=True)
    assert_close(table.adj_p_value, bs.p_adjust(table.p_value), relative=True)
    assert table.test[["id", "lab"]].tolist() == ["none: 48 categories", "none: no variation"]
    assert table.missing[["age", "grade", "months"]].tolist() == [0, 6, 6]


@pytest.mark.filterwarnings("ignore::borrowstat.BorrowstatWarning")
@pytest.mark.parametrize(("features", "samples"), [(955, 42), (20, 100)])
def test_on_noise_the_circular_route_finds_hits_and_the_held_out_route_does_not(features, samples):
    rng, circular, held_out = np.random.default_rng(0), [], []
    for _ in range(200):
        first, second = rng.normal(size=(2, features, samples))
        clusters = bs.cluster(first).cut(2)
        fit = bs.lm_fit(first, np.eye(2)[clusters.labels - 1]).contrasts({"gap": [1, -1]})
        circular.append(len(fit.e_bayes().top_table(max_adj_p=0.05)) > 0)
        held_out.append(len(clusters.test_new_cohort(second).top_table(max_adj_p=0.05)) > 0)
    assert np.mean(held_out) < 0.08 and np.mean(circular) > 0.15


def test_clear_clusters_are_tested_as_a_linear_model_would():
    rng, group = np.random.default_rng(0), np.arange(24) % 3
    first, second = rng.normal(size=(2, 60, 24)) + 3 * rng.normal(size=(60, 3))[:, group]
    sheet = {"group": group, "age": rng.normal(size=24)}
    ours = bs.cluster(first).cut(3).test_new_cohort(second, sheet, adjust="~ age")
    fit = bs.lm_fit(second, "~ C(group) + age", sheet).e_bayes(trend=True)
    np.testing.assert_allclose(ours.top_table(n=None), fit.top_table("C(group)", n=None), 1e-9)


@pytest.mark.parametrize("distance", ["euclidean", "manhattan", "correlation"])
@pytest.mark.parametrize("shape", [(1700, 21), (6, 300), (5, 1300)])
def test_distances_hold_across_the_cuts_of_long_and_many_samples(distance, shape):
    rng = np.random.default_rng(0)
    y = rng.normal(1000, 1, shape)
    y[rng.integers(0, shape[0], 12), np.arange(12)] = np.nan
    found = squareform(_core.distances(y.T, None, distance))
    for i, j in rng.integers(0, shape[1], (300, 2)):
        assert_close(found[i, j], twin.distance(y[:, i], y[:, j], distance), 1e-11)
    between = _core.distances(y.T, np.ascontiguousarray(y.T[:270]), distance)
    assert_close(between.reshape(shape[1], -1), found[:, :270], 1e-11)
