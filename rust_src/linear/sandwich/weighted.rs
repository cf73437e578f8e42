//! The sandwich of sixteen features at a time that have gaps or weights of their own.

use std::ops::Range;

use super::units::{EXACTLY_FITTED, Sandwich};
use crate::data::lanes::{Lanes, Simd};
use crate::data::tiles::{Tiles, Upcoming};
use crate::linear::design::model::Model;
use crate::linear::least_squares::one_tile::weight_at;
use crate::linear::solvers::normal::Normal;
use crate::linear::solvers::tile_normal::TileNormal;
use crate::linear::solvers::tolerances::ILL_CONDITIONED;
use crate::linear::tiles::products::{Vectors, lane_dot};
use crate::numerics::dense::Orthonormal;
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

pub struct Weighted<'m, S> {
    simd: S,
    model: &'m Model<'m>,
    normal: TileNormal<S>,
    /// Each of these has a value for each sample.
    weights: Vec<Lanes<S>>,
    residuals: Vec<Lanes<S>>,
    unexplained: Vec<Lanes<S>>,
    sizes: Vec<Lanes<S>>,
    scratch: Vec<Lanes<S>>,
    /// The fields of the `Sandwich`, and the residual sum of squares.
    results: [Lanes<S>; 5],
}

impl<'m, S: Simd> Weighted<'m, S> {
    /// `None` for a large design, in which one feature at a time is quicker.
    pub fn new(simd: S, model: &'m Model<'m>) -> Option<Self> {
        let zeros = || vec![Lanes::zero(simd); model.samples()];
        (TileNormal::<S>::cost(model) < 2 * Normal::cost(model, model.samples())).then(|| Self {
            simd,
            model,
            normal: TileNormal::new(simd, model),
            weights: zeros(),
            residuals: zeros(),
            unexplained: zeros(),
            sizes: zeros(),
            scratch: zeros(),
            results: [Lanes::zero(simd); 5],
        })
    }

    /// A lane's sandwich and residual sum of squares, if it has full rank and is accurate.
    #[inline(always)]
    pub fn lane(&self, lane: usize) -> Option<(Sandwich, f64)> {
        let [variance, df, used_squares, used_df, squares] = self.results.map(|all| all.0[lane]);
        let serves = self.normal.ranks.0[lane] == self.model.rank() as f64
            && self.normal.condition.0[lane] < ILL_CONDITIONED
            && variance.is_finite();
        serves.then_some((Sandwich { variance, df, used_squares, used_df }, squares))
    }

    #[inline(always)]
    pub fn take(
        &mut self,
        (y, given): (&mut Tiles<S>, Option<&mut Tiles<S>>),
        features: Range<usize>,
        hypothesis: &Orthonormal,
        stop: &Stop,
    ) -> Result<()> {
        self.read(y, given, features);
        self.normal.prepare(self.model, &self.weights, stop)?;
        self.form_residuals();
        self.find_leverages();
        self.find_sizes(hypothesis);
        self.add_up();
        Ok(())
    }

    /// Takes each lane's first value off the others, so that an offset costs no digits.
    #[inline(always)]
    fn read(&mut self, y: &mut Tiles<S>, given: Option<&mut Tiles<S>>, features: Range<usize>) {
        let (simd, model, zero) = (self.simd, self.model, Lanes::zero(self.simd));
        let (all, mut upcoming) = (0..model.samples(), [Upcoming::NONE; 2]);
        upcoming[0] = y.upcoming(features.start, all.clone());
        let mut own = None;
        if let Some(tiles) = given {
            upcoming[1] = tiles.upcoming(features.start, all.clone());
            own = Some(tiles.stretch(features.clone(), all.clone()));
        }
        let (y, mut offset) = (y.stretch(features, all.clone()), zero);
        for sample in all.rev() {
            for upcoming in upcoming {
                upcoming.prefetch(sample, 0);
                upcoming.prefetch(sample, 1);
            }
            self.weights[sample] = weight_at(simd, model.sample_weights, y, own, sample);
            offset = y[sample].where_positive(self.weights[sample], offset);
        }
        let offset = if model.constant.is_some() { offset } else { zero };
        for ((value, &y), &weight) in self.residuals.iter_mut().zip(y).zip(&self.weights) {
            *value = (y - offset).where_positive(weight, zero);
        }
    }

    #[inline(always)]
    fn form_residuals(&mut self) {
        let (vectors, zero) = (self.vectors(), Lanes::zero(self.simd));
        for ((into, &y), &weight) in self.scratch.iter_mut().zip(&self.residuals).zip(&self.weights)
        {
            *into = weight * y;
        }
        let [mut products, mut effects] = [(); 2].map(|()| vec![zero; self.model.rank()]);
        vectors.project(self.simd, (0, &self.scratch), &mut products, Upcoming::NONE);
        self.normal.solve(&products, &mut effects);
        vectors.subtract(self.simd, &mut self.residuals, &effects);
    }

    #[inline(always)]
    fn find_leverages(&mut self) {
        let (vectors, zero) = (self.vectors(), Lanes::zero(self.simd));
        self.unexplained.fill(zero);
        for k in 0..self.model.rank() {
            let effects = self.normal.row(k);
            add_squares(self.simd, vectors, effects, &mut self.scratch, &mut self.unexplained);
        }
        for (value, &weight) in self.unexplained.iter_mut().zip(&self.weights) {
            *value = Lanes::one(self.simd) - weight * *value;
        }
    }

    /// Gram–Schmidt makes the contrasts independent, and of unit variance.
    #[inline(always)]
    fn find_sizes(&mut self, hypothesis: &Orthonormal) {
        let (simd, vectors, zero) = (self.simd, self.vectors(), Lanes::zero(self.simd));
        self.sizes.fill(zero);
        let mut earlier: Vec<[Vec<Lanes<S>>; 2]> = Vec::new();
        for (row, _) in hypothesis.iter() {
            let mut contrast: Vec<_> = row.iter().map(|&x| Lanes::splat(simd, x)).collect();
            for [other, effects] in &earlier {
                let along = lane_dot(simd, &contrast, effects);
                for (x, &other) in contrast.iter_mut().zip(other) {
                    *x -= along * other;
                }
            }
            let mut effects = vec![zero; row.len()];
            let unit = Lanes::one(simd) / self.normal.solve(&contrast, &mut effects).sqrt();
            for x in contrast.iter_mut().chain(&mut effects) {
                *x = *x * unit;
            }
            add_squares(simd, vectors, &effects, &mut self.scratch, &mut self.sizes);
            earlier.push([contrast, effects]);
        }
    }

    /// `units::Weights`, in lanes. The variance is NaN where there is no evidence.
    #[inline(always)]
    fn add_up(&mut self) {
        let (zero, one) = (Lanes::zero(self.simd), Lanes::one(self.simd));
        let [mut total, mut spread, mut variance, mut used_squares, mut used_df, mut whole] =
            [zero; 6];
        let least = one * EXACTLY_FITTED;
        for (k, &unexplained) in self.unexplained.iter().enumerate() {
            let size = (self.sizes[k] * self.weights[k]).where_above(unexplained, least, zero);
            self.scratch[k] = (size / unexplained).where_positive(size, zero);
            total += size;
            spread = spread.add_product(self.scratch[k], size);
        }
        let df = (total * total / spread).in_order(one).1;
        let inverse = (one / total).where_above(total, least, one * f64::NAN);
        for (k, &residual) in self.residuals.iter().enumerate() {
            let (square, weight) =
                (self.weights[k] * residual * residual, self.scratch[k] * inverse);
            let used = (df * weight).in_order(one).0;
            variance = variance.add_product(weight, square);
            used_squares = used_squares.add_product(used, square);
            used_df = used_df.add_product(used, self.unexplained[k]);
            whole += square;
        }
        self.results = [variance, df, used_squares, used_df, whole];
    }

    #[inline(always)]
    fn vectors(&self) -> Vectors<'m> {
        Vectors { absorbed: None, dense: self.model.vectors, samples: self.model.samples() }
    }
}

/// Adds the squares of the fitted values that `effects` give.
#[inline(always)]
fn add_squares<S: Simd>(
    simd: S,
    vectors: Vectors,
    effects: &[Lanes<S>],
    scratch: &mut [Lanes<S>],
    sums: &mut [Lanes<S>],
) {
    scratch.fill(Lanes::zero(simd));
    vectors.subtract(simd, scratch, effects);
    for (sum, &x) in sums.iter_mut().zip(&*scratch) {
        *sum = sum.add_product(x, x);
    }
}
