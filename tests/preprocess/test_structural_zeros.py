import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import borrowstat as bs
from borrowstat._design.model import Model
from borrowstat._design.zeros import find_structural
from expected import assert_close, read
from reference import zeros as twin
from studies import allow_statuses, seeds

pytestmark = allow_statuses


def cell_types(seed, genes=2000, types=8, changed=0.0):
    """Three samples of each type, of which 0 and 1 are compared. Type 1 is sequenced deeper."""
    rng, kind = np.random.default_rng(seed), np.repeat(np.arange(types), 3)
    is_off = (rng.random((genes, 1)) < 0.4) & (rng.random((genes, types)) < 0.7)
    is_off[:, 1], is_off[:, -1] = is_off[:, 0], False
    means = rng.lognormal(4, 1, (genes, 1)) * ~is_off
    is_changed = (rng.random(genes) < changed) & ~is_off[:, 0]
    means[is_changed, 1] *= rng.choice([0, 0.2, 5], is_changed.sum())
    means = means[:, kind] * np.where(kind == 1, 3, 1)
    return rng.negative_binomial(8, 8 / (8 + means)), {"type": [f"t{k}" for k in kind]}, is_changed


def compared(counts, sheet, **options):
    fit = bs.lm_fit(bs.voom(counts, "~ type", sheet, **options), "~ type", sheet)
    return fit.compare("type", "t1", "t0").e_bayes()


def test_the_fdr_is_held_where_plain_voom_loses_it():
    shares = {True: [], False: []}
    for seed in range(7100, 7112):
        counts, sheet, is_changed = cell_types(seed, changed=0.15)
        for handled, own in shares.items():
            p = compared(counts, sheet, structural_zeros=handled).statistics().p_value
            is_hit = bs.p_adjust(p) < 0.05
            own.append((is_hit & ~is_changed).sum() / is_hit.sum())
            assert is_hit[is_changed].mean() > 0.8
    assert np.mean(shares[True]) < 0.05 + 2 * np.std(shares[True]) / np.sqrt(11)
    assert np.mean(shares[False]) > 0.3


def test_groups_that_are_all_zero_are_not_compared():
    counts, sheet, _ = cell_types(0, 300, 4, changed=0.2)
    counts[0] = 0
    tests = pickle.loads(pickle.dumps(compared(counts, sheet)))
    are_zero = ~counts[:, :6].any(axis=1)
    np.testing.assert_array_equal(np.isnan(tests.statistics().p_value), are_zero)
    np.testing.assert_array_equal(tests.status == "all_zero", are_zero)
    np.testing.assert_array_equal(tests.calls().isna().to_numpy().ravel(), are_zero)
    fit = bs.lm_fit(bs.voom(counts, "~ type", sheet), "~ type", sheet)
    assert (fit.status[are_zero] == "all_zero").all()
    joint = fit.contrasts({"b": "t1 - t0", "c": "t2 - t0"}).e_bayes().statistics(["b", "c"])
    np.testing.assert_array_equal(np.isnan(joint.p_value), ~counts[:, :9].any(axis=1))


def random_design(rng, kind):
    group, donor = np.eye(3)[np.repeat(range(3), 4)], np.eye(4)[np.tile(range(4), 3)]
    others = {"paired": donor[:, 1:], "slope": rng.integers(0, 9, (12, 2)), "plain": donor[:, :0]}
    return np.hstack([group, others[kind]])


@settings(max_examples=25)
@given(seeds, st.sampled_from(["plain", "paired", "slope"]), st.sampled_from([0.5, 0.8]))
def test_structural_zeros_match_their_definition(seed, kind, share):
    rng = np.random.default_rng(seed)
    design, is_zero = random_design(rng, kind), rng.random((12, 12)) < share
    is_zero[0], is_zero[1] = True, False
    expected = [twin.structural(row, design) for row in is_zero]
    np.testing.assert_array_equal(find_structural(is_zero, Model.of(design)), expected)
    counts = np.vstack([rng.integers(1, 99, is_zero.shape) * ~is_zero, rng.poisson(50, (60, 12))])
    contrast = np.r_[-1.0, 1, np.zeros(design.shape[1] - 2)]
    fit = bs.lm_fit(bs.voom(counts, design), design).contrasts({"c": contrast})
    expected = [twin.compares_zeros(row, design, contrast) for row in is_zero]
    np.testing.assert_array_equal(np.isnan(fit.estimate()[:12]), expected)


@settings(max_examples=5)
@given(seeds)
def test_the_weights_match_their_definition(seed):
    counts, design = cell_types(seed, 80, 4)[0], np.eye(4)[np.repeat(range(4), 3)]
    ours = bs.voom(counts, design)
    assert_close(ours.weights, twin.voom_weights(counts, design, ours.library_sizes), 1e-9)


def test_other_zeros_change_no_bit():
    counts, sheet = np.random.default_rng(0).poisson(9, (200, 9)), {"type": ["t0", "t1", "t2"] * 3}
    counts += 1
    counts[::3, :4] = 0
    ours, plain = (compared(counts, sheet, structural_zeros=on) for on in (True, False))
    np.testing.assert_array_equal(ours.statistics().p_value, plain.statistics().p_value)


@pytest.mark.parametrize(
    ("case", "design", "block", "tolerance"),
    [
        ("sparse", "~ cell_type", None, 1e-8),
        ("sparse_paired", "~ cell_type + donor", None, 1e-8),
        ("sparse_block", "~ cell_type", "donor", 1e-8),
    ],
)
def test_edger_agrees(shared, case, design, block, tolerance):
    folder = shared / "expected/sets-weights-factors"
    counts, sheet = (read(folder / f"inputs/sparse_{x}") for x in ("counts.tsv.gz", "samples.tsv"))
    logged = bs.voom(counts, design, sheet, library_sizes="total", block=block)
    fit = bs.lm_fit(logged, design, sheet, block=block, correlation=block and "consensus")
    fit = fit.compare("cell_type", "C", "A")
    expected = read(folder / f"cases/voomlmfit_{case}.tsv.gz")
    at = counts.index.get_indexer(expected.index)
    tests = fit.e_bayes(equal_variances=True, estimator="moments").statistics()
    np.testing.assert_array_equal(fit.df_residual[at], expected.df_residual)
    assert_close(
        logged.weights.iloc[at], expected.filter(like="weight."), tolerance, name="weights"
    )
    assert_close(np.sqrt(fit.s2[at]), expected.sigma, tolerance, name="sigma")
    ours = {"coef": tests.estimate, "stdev_unscaled": fit.unscaled_se(), "p": tests.p_value}
    is_tested = counts.loc[expected.index, sheet.cell_type != "B"].any(axis=1)
    for name, values in ours.items():
        assert_close(values[at], expected[name].where(is_tested), tolerance, name=name)
    if block:
        assert_close(fit.correlation, expected.correlation.iloc[0], tolerance)


def test_edger_agrees_on_real_counts(shared):
    counts = read(shared / "data/rnaseq/counts.tsv.gz")
    counts = counts[bs.is_expressed(counts, min_cpm=0.5, min_samples=2, min_total=0)]
    design = read(shared / "expected/limma/inputs/design_rnaseq_means.tsv")
    logged = bs.voom(counts, design, library_sizes="tmm")
    expected = read(shared / "expected/sets-weights-factors/cases/voomlmfit_rnaseq.tsv.gz")
    fit = bs.lm_fit(logged, design)
    ours = pd.DataFrame({"sigma": np.sqrt(fit.s2), "df_residual": fit.df_residual}, counts.index)
    ours = ours.join(logged.weights.add_prefix("weight."))
    assert_close(ours.loc[expected.index], expected[ours.columns])
