"""Quality control and principal components."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import borrowstat as bs
from expected import assert_close
from studies import matrices, seeds


@given(matrices())
def test_sample_summaries(y):
    frame = pd.DataFrame(y)
    qc = pickle.loads(pickle.dumps(bs.quality_control(y)))
    assert_close(qc.table.missing, frame.isna().mean())
    assert_close(qc.table.loc[:, "mean":"max"], frame.describe().iloc[1:].T, 1e-12)
    rle = frame.sub(frame.T.quantile(0.5), axis=0).quantile([0.25, 0.5, 0.75]).T
    assert_close(qc.table.loc[:, "rle_q25":"rle_q75"], rle, 1e-12)
    assert_close(qc.correlations, frame.corr(), 1e-9)


@given(seeds, st.integers(5, 300), st.integers(5, 40))
def test_components_are_those_of_the_svd(seed, features, samples):
    y = np.random.default_rng(seed).normal(1e4, 1, (features, samples))
    _, sizes, vectors = np.linalg.svd(y - y.mean(axis=1, keepdims=True), full_matrices=False)
    result = bs.pca(y, components=3)
    assert_close(result.scores.abs(), np.abs(vectors.T * sizes)[:, :3], 1e-7)
    assert_close(result.variance_share, sizes[:3] ** 2 / (sizes**2).sum())


def test_gaps_do_not_pull_a_sample_to_the_centre():
    y = bs.simulate.two_groups(4000, changed=0.5).values
    whole = bs.pca(y).scores.PC1.abs()
    y.iloc[::2, 0] = y.iloc[:, 1] = np.nan
    with pytest.warns(bs.BorrowstatWarning, match="sample2"):
        scores = bs.pca(y).scores.PC1
    assert np.isnan(scores.iloc[1])
    assert abs(scores.iloc[0]) > 0.9 * whole.iloc[0]


def test_faulty_arrays_are_flagged_and_healthy_tissue_is_not():
    studies = [bs.simulate.array_study(300, seed=seed) for seed in range(10)]
    logs = [bs.log2(study.intensities) for study in studies]
    assert sum(bs.quality_control(y).table.outlier.sum() for y in logs) <= 1
    y = logs[0].to_numpy(copy=True)
    y[::3, 0] = y[:, 4] = np.nan
    y[:, 1] -= 2
    y[:, 2] = 10 + (y[:, 2] - 10) / 2
    y[:, 3] += np.random.default_rng(0).normal(0, 0.8, len(y))
    reasons = bs.quality_control(y).table.query("outlier").reason.tolist()
    assert reasons == ["missing", "level", "spread", "correlation", "missing, correlation"]


@pytest.mark.parametrize("features", [1, 3, 200])
def test_pca_of_many_samples_is_the_svd(features):
    y = np.random.default_rng(0).normal(size=(features, 600))
    _, sizes, vectors = np.linalg.svd(y - y.mean(axis=1, keepdims=True), full_matrices=False)
    expected = (vectors.T * sizes)[:, :5]
    np.testing.assert_allclose(bs.pca(y).scores.abs(), np.abs(expected), atol=1e-9)
    assert not bs.pca(0 * y).scores.to_numpy().any()
