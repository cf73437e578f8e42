"""Fits of a dask array: workers take blocks of features, and return only their summaries."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .matrix import as_matrix


def map_blocks(kernel: Callable[..., Any], y: Any, weights: Any, *shared: Any) -> list[Any]:
    """The result of `kernel(y, weights, *shared)` for each block of features, in their order."""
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
    tasks = [
        dask.delayed(_run)(call, block, block_weights)
        for block, block_weights, size in zip(blocks, weight_blocks, y.chunks[0], strict=True)
        if size
    ]
    return list(dask.compute(*tasks))


def _run(call: tuple[Callable[..., Any], tuple[Any, ...]], y: Any, weights: Any) -> Any:
    kernel, shared = call
    weights = None if weights is None else as_matrix(weights, "weights").values
    # dask already runs a task on each core.
    return kernel(as_matrix(y).values, weights, *shared, one_thread=True)


def joined(fits: list[dict[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    """The core's fits of consecutive blocks, as one."""
    starts = np.cumsum([0, *(len(fit["s2"]) for fit in fits)], dtype=np.uint32)
    whole = {name: np.concatenate([fit[name] for fit in fits]) for name in fits[0]}
    whole["irregular"] += np.repeat(starts[:-1], [len(fit["irregular"]) for fit in fits])
    return whole
