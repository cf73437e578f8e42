//! The parametric model: (z_p, z_q) is a mixture of four zero-mean normals, for tests associated
//! with neither trait, the first, the second or both.

use super::surface::{COLUMNS, Joint, Line};
use crate::numerics::dense::dot;
use crate::numerics::special::normal;

/// z(½).
const MEDIAN_Z: f64 = 0.674_489_750_196_081_7;
const MAX_STEPS: usize = 200;
const TOLERANCE: f64 = 1e-3;
const START_SCALE: f64 = 3.0;
const CLEAR_Z: f64 = 4.0;
const MAX_SCALE: f64 = 100.0;
/// EM runs on a coarser histogram, whose bins are this many columns and rows.
const BIN_COLUMNS: usize = 8;
const BIN_ROWS: usize = 4;
/// The product of two such masses does not underflow.
const LEAST_MASS: f64 = 1e-140;

#[derive(Clone, Copy, Debug)]
pub struct FourGroups {
    pub shares: [f64; 4],
    /// Standard deviations of z_p, which are 1 in groups 0 and 2.
    pub p_scales: [f64; 4],
    /// Standard deviations of z_q, which are 1 in groups 0 and 1.
    pub q_scales: [f64; 4],
}

impl FourGroups {
    /// EM for grouped data (McLachlan and Jones 1988). `z_p` and `z_q` hold the lower edges of the
    /// columns and rows of `counts`.
    pub(super) fn fit(counts: &[Line], z_p: &Line, z_q: &[f64]) -> Self {
        let mut cells = Vec::new();
        for (q_bin, lines) in counts.chunks(BIN_ROWS).enumerate() {
            for p_bin in 0..COLUMNS / BIN_COLUMNS {
                let part =
                    lines.iter().flat_map(|line| &line[p_bin * BIN_COLUMNS..][..BIN_COLUMNS]);
                cells.push((p_bin, q_bin, part.sum::<f64>()));
            }
        }
        cells.retain(|cell| cell.2 > 0.0);
        let total: f64 = cells.iter().map(|cell| cell.2).sum();
        let p_edges: Vec<f64> = z_p.iter().copied().step_by(BIN_COLUMNS).collect();
        let q_edges: Vec<f64> = z_q.iter().copied().step_by(BIN_ROWS).collect();
        let (p_null, q_null) = (slices(&p_edges, 1.0), slices(&q_edges, 1.0));

        let mut model = Self::start(&cells, &p_edges, &q_edges);
        for _ in 0..if cells.is_empty() { 0 } else { MAX_STEPS } {
            let p_wide = [1, 3].map(|group| slices(&p_edges, model.p_scales[group]));
            let q_wide = [2, 3].map(|group| slices(&q_edges, model.q_scales[group]));
            let p_slices = [&p_null, &p_wide[0], &p_null, &p_wide[1]];
            let q_slices = [&q_null, &q_null, &q_wide[0], &q_wide[1]];
            let (mut sizes, mut p_squares, mut q_squares) = ([1e-9; 4], [0.0; 4], [0.0; 4]);
            for &(p_bin, q_bin, count) in &cells {
                let (p, q) = (p_slices.map(|s| s[p_bin]), q_slices.map(|s| s[q_bin]));
                let joint: [f64; 4] =
                    std::array::from_fn(|k| model.shares[k] * p[k].mass * q[k].mass);
                let factor = count / joint.iter().sum::<f64>();
                for k in 0..4 {
                    let members = factor * joint[k];
                    sizes[k] += members;
                    p_squares[k] += members * p[k].mean_square;
                    q_squares[k] += members * q[k].mean_square;
                }
            }
            let scale =
                |squares: [f64; 4], k: usize| (squares[k] / sizes[k]).sqrt().clamp(1.0, MAX_SCALE);
            let next = Self {
                shares: sizes.map(|size| size / total),
                p_scales: [1.0, scale(p_squares, 1), 1.0, scale(p_squares, 3)],
                q_scales: [1.0, 1.0, scale(q_squares, 2), scale(q_squares, 3)],
            };
            let mut changes = next.parameters().zip(model.parameters()).map(|(a, b)| a / b - 1.0);
            model = next;
            if changes.all(|change| change.abs() < TOLERANCE) {
                break;
            }
        }
        model
    }

    /// Shares from the clear hits. EM takes very long to shrink a share that starts too large.
    fn start(cells: &[(usize, usize, f64)], p_edges: &[f64], q_edges: &[f64]) -> Self {
        let mut counts = [1.0; 4];
        for &(p_bin, q_bin, count) in cells {
            let [in_p, in_q] = [p_edges[p_bin], q_edges[q_bin]].map(|z| usize::from(z > CLEAR_Z));
            counts[in_p + 2 * in_q] += count;
        }
        let (total, seen) = (counts.iter().sum::<f64>(), 2.0 * normal::sf(CLEAR_Z / START_SCALE));
        let [p_only, q_only, both] = [counts[1] / seen, counts[2] / seen, counts[3] / seen / seen]
            .map(|count| (count / total).min(0.25));
        Self {
            shares: [1.0 - p_only - q_only - both, p_only, q_only, both],
            p_scales: [1.0, START_SCALE, 1.0, START_SCALE],
            q_scales: [1.0, 1.0, START_SCALE, START_SCALE],
        }
    }

    fn parameters(self) -> impl Iterator<Item = f64> {
        [self.shares, self.p_scales, self.q_scales].into_iter().flatten()
    }

    /// The tests with p > ½ stand for the nulls, as they do when regions are integrated. A model
    /// that sees no nulls at all in a row would otherwise give it a weight without bound.
    pub(super) fn joint(self, z_p: &Line, z_q: &[f64]) -> Joint {
        let p = self.p_scales.map(|scale| slices(z_p, scale));
        let q = self.q_scales.map(|scale| slices(z_q, scale));
        let mass = |k: usize, row: usize| self.shares[k] * q[k][row].mass;
        let line = |row: usize| {
            std::array::from_fn(|column| (0..4).map(|k| mass(k, row) * p[k][column].mass).sum())
        };
        let high = self.p_scales.map(|scale| 1.0 - 2.0 * normal::sf(MEDIAN_Z / scale));
        let all_high = dot(&self.shares, &high);
        let null = |row: usize| (0..4).map(|k| mass(k, row) * high[k]).sum::<f64>() / all_high;
        Joint { all: (0..z_q.len()).map(line).collect(), null: (0..z_q.len()).map(null).collect() }
    }
}

/// The part of |N(0, scale²)| between two edges.
#[derive(Clone, Copy)]
struct Slice {
    mass: f64,
    mean_square: f64,
}

/// One slice above each edge. The last is open-ended.
fn slices(edges: &[f64], scale: f64) -> Vec<Slice> {
    let beyond = |&z: &f64| {
        let (x, tail) = (z / scale, normal::sf(z / scale));
        (2.0 * tail, 2.0 * scale * scale * (tail + x * normal::ln_pdf(x).exp()))
    };
    let tails: Vec<(f64, f64)> = edges.iter().map(beyond).chain([(0.0, 0.0)]).collect();
    let slice = |(ends, edge): (&[(f64, f64)], &f64)| match ends[0].0 - ends[1].0 {
        ..LEAST_MASS => Slice { mass: LEAST_MASS, mean_square: edge * edge },
        mass => Slice { mass, mean_square: (ends[0].1 - ends[1].1) / mass },
    };
    tails.windows(2).zip(edges).map(slice).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cfdr::input::rows::{GRADE, graded_z};

    #[test]
    fn expected_counts_give_back_their_model() {
        let truth = FourGroups {
            shares: [0.8, 0.05, 0.12, 0.03],
            p_scales: [1.0, 2.5, 1.0, 5.0],
            q_scales: [1.0, 1.0, 4.0, 2.8],
        };
        let z_p: Line = std::array::from_fn(|k| graded_z(k as f64 * 0.5 * GRADE));
        let z_q: Vec<f64> = (0..120).map(|k| graded_z(f64::from(k) * GRADE)).collect();
        let mut counts = truth.joint(&z_p, &z_q).all;
        counts.as_flattened_mut().iter_mut().for_each(|count| *count *= 1e6);
        let fitted = FourGroups::fit(&counts, &z_p, &z_q);
        for (fitted, truth) in fitted.parameters().zip(truth.parameters()) {
            assert!((fitted / truth - 1.0).abs() < 0.03, "{fitted} {truth}");
        }
    }
}
