"""Tails and adjustments of long vectors."""

import numpy as np
from scipy import special, stats

import borrowstat as bs
from harness import YARDSTICK, Row, agreement, measure, ours


def t_tail(options):
    t = np.random.default_rng(0).standard_t(20, 10**7 * options.scale)
    job = f"t tail, {len(t):,} values"
    answer, row = ours(job, lambda: bs.tails.t_sf(t, 20.5))
    yield row
    negated = -t
    theirs, seconds, memory = measure(
        lambda: special.stdtr(20.5, negated), 3 if options.scale == 1 else 1
    )
    yield Row(job, "SciPy", seconds, 1, memory, agreement(answer, theirs, 1e-12), "10")


def bh_by_hand(p):
    order = np.argsort(p)
    scaled = p[order]
    scaled *= len(p) / np.arange(1.0, len(p) + 1)
    np.minimum.accumulate(scaled[::-1], out=scaled[::-1])
    adjusted = np.empty_like(p)
    adjusted[order] = scaled
    return adjusted


def bh(options):
    p = np.random.default_rng(0).random(10**7 * options.scale)
    job = f"BH, {len(p):,} values"
    p[::100] **= 8
    answer, row = ours(job, lambda: bs.p_adjust(p))
    yield row
    for name, rival, target in [
        ("SciPy", stats.false_discovery_control, "4"),
        ("NumPy by hand", bh_by_hand, "3"),
    ]:
        theirs, seconds, memory = measure(
            lambda rival=rival: rival(p), 3 if options.scale == 1 else 1
        )
        yield Row(job, name, seconds, 1, memory, agreement(answer, theirs, 1e-14), target)


def hommel(options):
    p = np.random.default_rng(0).random(10**6 * options.scale)
    job = f"Hommel, {len(p):,} values"
    p[::100] **= 8
    yield ours(job, lambda: bs.p_adjust(p, "hommel"))[1]
    _, seconds, memory = measure(lambda: bs.p_adjust(p))
    yield Row(job, YARDSTICK + "our BH", seconds, bs.get_threads(), memory, target="0.2")


JOBS = SCALED = [t_tail, bh, hommel]
