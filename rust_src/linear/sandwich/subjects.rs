//! The sandwich where a unit holds several samples, which may be correlated in any way.

use super::units::{Sandwich, Unit, Weights};
use crate::linear::design::model::Model;
use crate::linear::solvers::factor::{Factor, Whitener};
use crate::linear::solvers::gram_schmidt::GramSchmidt;
use crate::linear::variances::feature::Feature;
use crate::numerics::dense::{Orthonormal, add_scaled, dot};
use crate::runtime::error::Result;
use crate::runtime::stop::Stop;

/// The random factors. The first are `nested`, each within the next, and the levels of the last of
/// those are the units.
///
/// The others cross them. As in Henderson's equations, each of their levels is then a column of the
/// design and one more observation, of zero. That makes it an independent unit of its own.
#[derive(Clone, Copy)]
pub struct Subjects<'a> {
    /// Each sample's level, numbered from 0, for one factor after another.
    pub levels: &'a [u32],
    pub nested: usize,
    /// For each feature, each factor's variance over the residual one. Empty if the model's own
    /// blocks are the units.
    pub ratios: &'a [f64],
}

impl<'a> Subjects<'a> {
    fn factors(self, samples: usize) -> impl Iterator<Item = (Levels<'a>, f64)> + Clone {
        self.levels.chunks(samples).map(Levels::new).zip(self.ratios.iter().copied())
    }
}

#[derive(Default)]
pub struct BySubject {
    prepared_for: Vec<f64>,
    weighted: GramSchmidt,
    /// The design, whitened for the random intercepts too, and its `Factor`.
    span: Orthonormal,
    factor: Vec<f64>,
    whitener: Whitener,
    contrasts: Vec<f64>,
    estimators: Vec<f64>,
    weights: Weights,
}

impl BySubject {
    /// The sandwich, the `nonsphericity`, and the sums of squares that the weights alone give.
    #[inline(always)]
    pub fn of(
        &mut self,
        feature: &mut Feature,
        (model, hypothesis): (&Model, &Orthonormal),
        subjects: Subjects,
        stop: &Stop,
    ) -> Result<(Sandwich, f64, [f64; 2])> {
        let samples = model.samples();
        if feature.weights != self.prepared_for {
            self.prepared_for.clone_from(&feature.weights);
            self.weighted.prepare(model, &feature.weights, stop)?;
        }
        let sums = self.weighted.solve(&mut feature.values, &mut vec![0.0; model.rank()]).into();
        let intercepts = Intercepts::new(&feature.weights, subjects);
        let rows = self.whiten_design(model, &intercepts, subjects, stop)?;
        let residuals = &mut feature.values;
        intercepts.whiten(residuals);
        residuals.resize(rows, 0.0);
        self.span.iter().for_each(|(own, _)| {
            let along = dot(own, residuals);
            add_scaled(residuals, -along, own);
        });

        let factor = Factor::Rows(&self.factor);
        let rank = self.whitener.independent(factor, hypothesis, &mut self.contrasts, stop)?;
        self.estimators.clear();
        self.estimators.resize(self.contrasts.len() / rank * rows, 0.0);
        for (vector, contrast) in self.estimators.chunks_mut(rows).zip(self.contrasts.chunks(rank))
        {
            for (own, effects) in self.span.iter() {
                add_scaled(vector, dot(effects, contrast), own);
            }
        }

        let mut of_row = subjects.levels[(subjects.nested - 1) * samples..][..samples].to_vec();
        of_row.extend((Levels::new(&of_row).count as u32..).take(rows - samples));
        let unit_of = Levels::new(&of_row);
        let units = self.units(unit_of, stop)?;
        self.weights.set(units.iter().copied());
        // Each estimate's residual in each unit, along that unit's own direction.
        let along = |vector| {
            let mut products = unit_of.products(vector, residuals);
            let sizes = units.iter().map(|unit| unit.size.sqrt().max(f64::MIN_POSITIVE));
            products.iter_mut().zip(sizes).for_each(|(product, size)| *product /= size);
            products
        };
        let scores: Vec<Vec<f64>> = self.estimators.chunks(rows).map(along).collect();
        let squares = |k: usize| scores.iter().map(|own| own[k] * own[k]).sum();
        let sandwich = self.weights.sandwich(&(0..units.len()).map(squares).collect::<Vec<_>>());
        Ok((sandwich, self.nonsphericity(&scores, &units, &sandwich), sums))
    }

    /// Gives the number of rows: the samples, and the crossed levels.
    #[inline(always)]
    fn whiten_design(
        &mut self,
        model: &Model,
        intercepts: &Intercepts,
        subjects: Subjects,
        stop: &Stop,
    ) -> Result<usize> {
        let (samples, rank) = (model.samples(), model.rank());
        let crossed = subjects.factors(samples).skip(subjects.nested);
        let rows = samples + crossed.clone().map(|(levels, _)| levels.count).sum::<usize>();
        self.span.reset(rows, rows + rank);
        let mut vector = vec![0.0; rows + rank];
        for (levels, ratio) in crossed {
            for level in 0..levels.count as u32 {
                vector.fill(0.0);
                for sample in (0..samples).filter(|&sample| levels.of_sample[sample] == level) {
                    vector[sample] = (ratio * self.prepared_for[sample]).sqrt();
                }
                vector[samples + self.span.rank()] = 1.0;
                intercepts.whiten(&mut vector[..samples]);
                self.span.extend(&mut vector, 0.0);
                stop.poll_at(self.span.rank())?;
            }
        }
        for (own, effects) in self.weighted.span.iter() {
            vector.fill(0.0);
            vector[..samples].copy_from_slice(own);
            vector[rows..].copy_from_slice(effects);
            intercepts.whiten(&mut vector[..samples]);
            self.span.extend(&mut vector, 0.0);
            stop.poll_at(self.span.rank())?;
        }
        self.factor.clone_from(&self.weighted.factor);
        let fixed = self.span.iter().skip(rows - samples);
        for (row, (_, effects)) in self.factor.chunks_mut(rank).zip(fixed) {
            row.copy_from_slice(effects);
        }
        Ok(rows)
    }

    #[inline(always)]
    fn units(&self, unit_of: Levels, stop: &Stop) -> Result<Vec<Unit>> {
        let estimators = self.estimators.chunks(unit_of.of_sample.len());
        let [mut sizes, mut squares, mut fitted] = [(); 3].map(|()| vec![0.0; unit_of.count]);
        let add_squares = |sums: &mut [f64], a, b| {
            sums.iter_mut().zip(unit_of.products(a, b)).for_each(|(sum, x)| *sum += x * x);
        };
        for (step, vector) in estimators.clone().enumerate() {
            add_scaled(&mut sizes, 1.0, &unit_of.products(vector, vector));
            estimators.clone().for_each(|other| add_squares(&mut squares, vector, other));
            self.span.iter().for_each(|(own, _)| add_squares(&mut fitted, vector, own));
            stop.poll_at(step)?;
        }
        let unit = |k: usize| match sizes[k] {
            size @ 1e-100.. => {
                let concentration = squares[k] / (size * size);
                Unit { size, concentration, unexplained: 1.0 - fitted[k] / size }
            }
            _ => Unit::default(),
        };
        Ok((0..unit_of.count).map(unit).collect())
    }

    /// 1/ε = q·tr Ω²/(tr Ω)² for the covariance Ω of the q estimates, less the bias of its estimate
    /// (Huynh and Feldt 1976). Visits that are close in time make it large.
    fn nonsphericity(&self, scores: &[Vec<f64>], units: &[Unit], sandwich: &Sandwich) -> f64 {
        let (q, weights) = (scores.len() as f64, &self.weights.in_variance);
        let entry = |a: &[f64], b: &[f64]| {
            let terms = weights.iter().zip(a).zip(b).map(|((weight, a), b)| weight * a * b);
            terms.sum::<f64>() / sandwich.variance
        };
        let entries = scores.iter().flat_map(|a| scores.iter().map(|b| entry(a, b)));
        let seen: f64 = entries.map(|entry| entry * entry).sum();
        // With m independent subjects alike, both of these are 1/m.
        let by_unit = weights.iter().zip(units);
        let noise: f64 = by_unit.map(|(weight, unit)| weight * weight * unit.unexplained).sum();
        let shrinkage = q / sandwich.df;
        match 1.0 + shrinkage * (1.0 - 2.0 * seen) {
            divisor @ 1e-6.. => q * ((seen - noise) / divisor).min(1.0),
            _ => f64::NAN,
        }
    }
}

#[derive(Clone, Copy)]
struct Levels<'a> {
    of_sample: &'a [u32],
    count: usize,
}

impl<'a> Levels<'a> {
    fn new(of_sample: &'a [u32]) -> Self {
        Self { of_sample, count: of_sample.iter().max().map_or(0, |&last| last as usize + 1) }
    }

    /// The product of two vectors within each level.
    #[inline(always)]
    fn products(self, a: &[f64], b: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.count];
        let terms = self.of_sample.iter().zip(a).zip(b);
        terms.for_each(|((&level, a), b)| sums[level as usize] += a * b);
        sums
    }
}

/// Whitens weighted values for nested random intercepts, one factor after another.
///
/// Within a level the covariance is I + ρvvᵀ, where v is a constant as whitened so far. Its inverse
/// root takes a multiple of vvᵀ off the identity.
struct Intercepts<'a>(Vec<(Levels<'a>, Vec<f64>, Vec<f64>)>);

impl<'a> Intercepts<'a> {
    fn new(weights: &[f64], subjects: Subjects<'a>) -> Self {
        let mut stages = Self(Vec::new());
        for (levels, ratio) in subjects.factors(weights.len()).take(subjects.nested) {
            let mut constant: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
            stages.whiten(&mut constant);
            let multiple = |square: f64| {
                let root = (1.0 + ratio * square).sqrt();
                ratio / (root * (1.0 + root))
            };
            let multiples =
                levels.products(&constant, &constant).into_iter().map(multiple).collect();
            stages.0.push((levels, constant, multiples));
        }
        stages
    }

    #[inline(always)]
    fn whiten(&self, values: &mut [f64]) {
        for (levels, constant, multiples) in &self.0 {
            let along = levels.products(constant, values);
            for ((value, v), &level) in values.iter_mut().zip(constant).zip(levels.of_sample) {
                *value -= v * multiples[level as usize] * along[level as usize];
            }
        }
    }
}
