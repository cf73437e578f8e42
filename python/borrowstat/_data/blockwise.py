"""Work on a dask array or a sparse matrix by blocks of features, keeping only their summaries."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.results import frozen
from .matrix import FeatureSample, as_matrix
from .scale import sampling_step
from .sparse import Sparse

# The values of a sparse matrix that are dense at a time, unless that is too few features to share.
_DENSE_VALUES, _FEWEST_FEATURES = 1 << 23, 32


def map_blocks(
    kernel: Callable[..., Any], y: Any, weights: Any, *shared: Any, **by_feature: Any
) -> tuple[list[Any], FeatureSample]:
    """The result of `kernel(y, weights, *shared)` for each block of features, in their order, and
    the features that `FeatureSample.of` would take from the matrix in memory. Each array in
    `by_feature` has a row for each feature, and the kernel gets those of its block."""
    if isinstance(y, Sparse):
        return _in_turn(kernel, y, weights, shared, by_feature)
    import dask
    import dask.array as da

    y = da.asarray(y)
    if y.numblocks[1] > 1:
        y = y.rechunk({0: "auto", 1: -1})
    blocks = y.to_delayed().ravel()
    weight_blocks = [None] * len(blocks)
    if weights is not None:
        weight_blocks = da.asarray(weights).rechunk(y.chunks).to_delayed().ravel()
    # Made opaque, the model is sent once, and dask does not look inside it for tasks.
    call = dask.delayed((kernel, shared), traverse=False)
    step, sizes = sampling_step(len(y)), y.chunks[0]
    starts = np.cumsum([0, *sizes]).tolist()

    def rows(k: int) -> dict[str, Any]:
        own = slice(starts[k], starts[k + 1])
        return {name: None if x is None else x[own] for name, x in by_feature.items()}

    tasks = [
        dask.delayed(_run)(call, blocks[k], weight_blocks[k], -starts[k] % step, step, **rows(k))
        for k, size in enumerate(sizes)
        if size
    ]
    results, values, own_weights = zip(*dask.compute(*tasks), strict=True)
    sample = FeatureSample(np.vstack(values), None if weights is None else np.vstack(own_weights))
    return list(results), sample


def _in_turn(
    kernel: Callable[..., Any],
    y: Any,
    weights: Any,
    shared: tuple[Any, ...],
    by_feature: dict[str, Any],
) -> tuple[list[Any], FeatureSample]:
    size, results = max(_DENSE_VALUES // y.shape[1], _FEWEST_FEATURES), []
    for start in range(0, len(y), size):
        values, own_weights, *rest = (
            None if x is None else np.asarray(x[start : start + size])
            for x in (y, weights, *by_feature.values())
        )
        own = dict(zip(by_feature, rest, strict=True))
        results.append(kernel(values, own_weights, *shared, **own, one_thread=False))
    return results, FeatureSample.of(y, weights)


def _run(
    call: tuple[Callable[..., Any], tuple[Any, ...]],
    y: Any,
    weights: Any,
    first: int,
    step: int,
    **own: Any,
) -> tuple[Any, Any, Any]:
    kernel, shared = call[0], map(frozen, call[1])
    own = {name: frozen(x) for name, x in own.items()}
    y, weights = (
        as_matrix(y).values,
        None if weights is None else as_matrix(weights, "weights").values,
    )
    sampled = (None if x is None else x[first::step].copy() for x in (y, weights))
    # dask already runs a task on each core.
    return kernel(y, weights, *shared, **own, one_thread=True), next(sampled), next(sampled)
