//! The score that uses effect directions: a mixture of bivariate normals with fixed covariances,
//! of which only the weights are fitted (as in Urbut et al. 2019, Nature Genetics 51, 187).
//!
//! z_q is positive, and z_p has the sign of the product of the two effects. In a component, the
//! effects have standard deviations a and b and correlation r, and the noise is independent, since p
//! was corrected for shared samples. The components with a = 0 are the null. A row of z(q) is cut
//! into one row for each sign, and an unknown sign has the sum of the other two. Other covariates cut
//! each of those again into classes, which multiply the weights of the components with a > 0.

use super::region::{Edge, Score};
use super::surface::{COLUMNS, Grid, Joint, Line, Ratio, Surface, column_edges};
use crate::cfdr::input::signs::SIDES;
use crate::numerics::dense::{add_scaled, dot, scale};
use crate::numerics::special::normal;
use crate::runtime::error::Result;
use crate::runtime::memory;
use crate::runtime::parallel::Workers;

const EFFECT_SDS: [f64; 5] = [0.0, 1.5, 3.0, 6.0, 12.0];
const EFFECT_CORRELATIONS: [f64; 5] = [-0.98, -0.7, 0.0, 0.7, 0.98];
const EM_STEPS: usize = 30;
/// A pseudo-count on each component, which keeps every weight positive.
const PRIOR_TESTS: f64 = 0.5;
/// EM runs on a coarser histogram, whose bins are this many columns and rows.
const BIN_COLUMNS: usize = 12;
const BIN_ROWS: usize = 3;
const P_BINS: usize = COLUMNS / BIN_COLUMNS;
/// The product of two such masses does not underflow.
const LEAST_MASS: f64 = 1e-140;

#[derive(Clone, Copy, PartialEq)]
struct Component {
    a: f64,
    b: f64,
    r: f64,
}

impl Component {
    fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for (a, b) in EFFECT_SDS.iter().flat_map(|&a| EFFECT_SDS.map(|b| (a, b))) {
            let correlations = EFFECT_CORRELATIONS.into_iter().filter(|&r| r == 0.0 || a * b > 0.0);
            all.extend(correlations.map(|r| Self { a, b, r }));
        }
        all
    }

    /// The probability of each column with the sign +1, and z_q between `low` and `high`. Given
    /// z_q, which is taken at the middle, z_p is normal.
    fn masses(self, low: f64, high: f64, z_p: &Line) -> Line {
        let (covariance, q_variance) = (self.r * self.a * self.b, 1.0 + self.b * self.b);
        let row = 2.0 * between(low / q_variance.sqrt(), high / q_variance.sqrt());
        let mean = 0.5 * (low + high) * covariance / q_variance;
        let sd = (1.0 + self.a * self.a - covariance * covariance / q_variance).sqrt();
        let edge = |column: usize| z_p.get(column).map_or(f64::INFINITY, |z| (z - mean) / sd);
        let tails: [f64; COLUMNS + 1] = std::array::from_fn(|k| normal::sf(edge(k)));
        std::array::from_fn(|k| row * (tails[k] - tails[k + 1]).max(LEAST_MASS))
    }
}

fn between(low: f64, high: f64) -> f64 {
    (normal::sf(low) - normal::sf(high)).max(LEAST_MASS)
}

/// What the fits of all folds share.
pub struct Dictionary {
    components: Vec<Component>,
    /// The component with −r. Its masses for the sign +1 are this one's for −1.
    mirrors: Vec<usize>,
    /// For the sign +1: by row of z(q), then by component.
    masses: Vec<Line>,
    /// The factor of each class.
    factors: Vec<f64>,
}

impl Dictionary {
    /// `z_q` holds the lower edges of the rows of z(q), of which the last is empty.
    pub fn new(z_q: &[f64], factors: Vec<f64>, workers: &Workers) -> Result<Self> {
        let (components, z_p) = (Component::all(), column_edges());
        let mirror = |own: &Component| {
            let mirrored = Component { r: -own.r, ..*own };
            components.iter().position(|&other| other == mirrored).expect("r comes with -r")
        };
        let mirrors = components.iter().map(mirror).collect();
        let size = (z_q.len() - 1) * components.len();
        let mut masses = memory::collect(size, std::iter::repeat_n([0.0; COLUMNS], size))?;
        let rows = masses.chunks_mut(components.len()).zip(z_q.windows(2));
        workers.for_each(rows, |(lines, edges)| {
            for (line, component) in lines.iter_mut().zip(&components) {
                *line = component.masses(edges[0], edges[1], &z_p);
            }
        })?;
        Ok(Self { components, mirrors, masses, factors })
    }

    pub fn classes(&self) -> usize {
        self.factors.len()
    }

    fn rows(&self) -> impl Iterator<Item = &[Line]> {
        self.masses.chunks(self.components.len())
    }

    /// The weights, by EM. It is stopped early, which smooths them.
    fn fit(&self, counts: &[Line]) -> Vec<f64> {
        let width = self.components.len();
        let (mut sizes, mut likelihoods) = (Vec::new(), Vec::new());
        let bands = self.masses.chunks(BIN_ROWS * width).zip(counts.chunks(BIN_ROWS * SIDES.len()));
        for ((masses, counts), bin) in bands.flat_map(|band| (0..P_BINS).map(move |k| (band, k))) {
            let pooled = |lines: &[Line], first: usize, step: usize| -> f64 {
                let lines = lines[first..].iter().step_by(step);
                lines.flat_map(|line| &line[bin * BIN_COLUMNS..][..BIN_COLUMNS]).sum()
            };
            let agreeing: Vec<f64> = (0..width).map(|k| pooled(masses, k, width)).collect();
            for (side, sign) in SIDES.into_iter().enumerate() {
                let size = pooled(counts, side, SIDES.len());
                if size > 0.0 {
                    sizes.push(size);
                    likelihoods.extend(self.for_sign(&agreeing, sign));
                }
            }
        }
        let start = |c: &Component| match (c.a, c.b) {
            (0.0, 0.0) => 1.0,
            (0.0, _) => 0.1,
            _ => 1e-4,
        };
        let mut weights: Vec<f64> = self.components.iter().map(start).collect();
        for _ in 0..EM_STEPS {
            let mut gains = vec![0.0; width];
            for (size, likelihood) in sizes.iter().zip(likelihoods.chunks(width)) {
                add_scaled(&mut gains, size / dot(likelihood, &weights), likelihood);
            }
            weights.iter_mut().zip(gains).for_each(|(w, gain)| *w = *w * gain + PRIOR_TESTS);
            let total: f64 = weights.iter().sum();
            scale(&mut weights, total.recip());
        }
        weights
    }

    /// Turns a value for each component with the sign +1 into those with `sign`, or their mean.
    fn for_sign(&self, values: &[f64], sign: f64) -> impl Iterator<Item = f64> {
        let mixed = move |(own, &mirror): (&f64, &usize)| {
            0.5 * ((1.0 + sign) * own + (1.0 - sign) * values[mirror])
        };
        values.iter().zip(&self.mirrors).map(mixed)
    }

    /// The score of the mixture that fits the training tests in each row and column.
    pub fn score<'a>(&self, counts: &[Line], grid: &'a Grid) -> ByClass<'a> {
        let pooled = |lines: &[Line]| std::array::from_fn(|k| lines.iter().map(|x| x[k]).sum());
        let counts: Vec<Line> = counts.chunks(self.factors.len()).map(pooled).collect();
        // Each sign has the mass of half the tests, so the three have that of one and a half.
        let mut weights = self.fit(&counts);
        scale(&mut weights, 2.0 / 3.0);
        let (mut nulls, mut signals) = (Vec::new(), Vec::new());
        for lines in self.rows() {
            let [mut null, mut against, mut with] = [[0.0; COLUMNS]; 3];
            for (k, line) in lines.iter().enumerate() {
                if self.components[k].a == 0.0 {
                    add_scaled(&mut null, weights[k], line);
                } else {
                    add_scaled(&mut with, weights[k], line);
                    add_scaled(&mut against, weights[self.mirrors[k]], line);
                }
            }
            nulls.extend([null; SIDES.len()]);
            signals.extend([against, std::array::from_fn(|k| 0.5 * (against[k] + with[k])), with]);
        }
        nulls.resize(counts.len(), [0.0; COLUMNS]);
        let size = counts.as_flattened().iter().sum();
        let surface = |&factor: &f64| {
            let mut all = nulls.clone();
            all.iter_mut().zip(&signals).for_each(|(all, signal)| add_scaled(all, factor, signal));
            let null = nulls.iter().map(|line| line.iter().sum()).collect();
            Surface::new(Joint { all, null }, Ratio::Local, size, grid)
        };
        ByClass(self.factors.iter().map(surface).collect())
    }
}

/// A surface for each class. The classes of one z(q) and sign are neighbouring rows.
pub struct ByClass<'a>(Vec<Surface<'a>>);

impl Score for ByClass<'_> {
    fn row(&mut self, row: usize) -> (&Edge, f64) {
        let classes = self.0.len();
        self.0[row % classes].row(row / classes)
    }
}
