//! Cox's (1972) partial likelihood, with ties as by Efron (1977) or Breslow (1974).
//!
//! Risk sets are held as a weighted mean, with weights relative to the largest so far. A sample that
//! joins one adds an outer product to the squares about that mean (West 1979), so the information is
//! one sum of outer products. Nothing overflows or cancels, even as a coefficient runs off.

use crate::data::lanes::widest;
use crate::numerics::dense::{Cholesky, Gram, add_scaled, dot, scale};
use crate::numerics::special::{exp_each, ln_each};

/// Newton's method stops when it expects to gain less than half of this.
const CONVERGED: f64 = 1e-13;

/// Samples by falling time. Each block is some censored samples and then the events at one time.
#[derive(Default)]
pub struct Cohort {
    pub width: usize,
    /// The predictors, by rows.
    pub x: Vec<f64>,
    /// Where each block's events start and end.
    pub events: Vec<(usize, usize)>,
    pub is_efron: bool,
}

#[derive(Default)]
struct Mean {
    weight: f64,
    mean: Vec<f64>,
    gap: Vec<f64>,
}

impl Mean {
    fn reset(&mut self, width: usize) {
        self.weight = 0.0;
        zeros(&mut self.mean, width);
        zeros(&mut self.gap, width);
    }

    /// Leaves x less the old mean in `gap`, and gives the weight of its outer product in the squares.
    #[inline(always)]
    fn add(&mut self, x: &[f64], weight: f64) -> f64 {
        let (before, width) = (self.weight, x.len());
        self.weight += weight;
        let share = if before > 0.0 { weight / self.weight } else { 1.0 };
        let (mean, gap) = (&mut self.mean[..width], &mut self.gap[..width]);
        for k in 0..width {
            gap[k] = x[k] - mean[k];
            mean[k] = if before > 0.0 { mean[k] + share * gap[k] } else { x[k] };
        }
        before * share
    }
}

/// The events at one time. Each sees the survivors, and a fraction of the weight of the tied.
#[derive(Clone, Copy, Default)]
struct Time {
    /// What the weights so far are multiplied by, to be relative to the largest at this time.
    shrink: f64,
    /// The sums over these events of the weight that the information gives to the squares of the
    /// survivors, to those of the tied, and to the gap between their means.
    of_survivors: f64,
    of_tied: f64,
    between: f64,
    /// The weight that the events at all earlier times give to the squares of all of them.
    of_earlier: f64,
}

fn zeros(values: &mut Vec<f64>, len: usize) {
    values.clear();
    values.resize(len, 0.0);
}

/// A fit, and the space that it works in.
#[derive(Default)]
pub struct Newton {
    pub beta: Vec<f64>,
    pub log_likelihood: f64,
    /// The step that Newton's method would take next.
    pub step: Vec<f64>,
    /// The information, factorised.
    pub system: Cholesky,
    score: Vec<f64>,
    information: Vec<f64>,
    squares: Gram,
    /// Each sample's linear predictor less the largest so far, and then its exponential.
    risks: Vec<f64>,
    times: Vec<Time>,
    /// The weight of each event's risk set.
    totals: Vec<f64>,
    at_risk: Mean,
    tied: Mean,
}

impl Newton {
    /// Starts from `beta`, with 0 for any further predictors.
    pub fn start(&mut self, cohort: &Cohort, beta: &[f64]) {
        zeros(&mut self.beta, cohort.width);
        self.beta[..beta.len()].copy_from_slice(beta);
        self.evaluate(cohort);
        self.aim(beta.len());
    }

    /// Climbs, and returns whether the likelihood reached its maximum or its limit.
    pub fn converge(&mut self, cohort: &Cohort, covariates: usize) -> bool {
        for _ in 0..200 {
            if dot(&self.step, &self.score) < CONVERGED {
                return true;
            }
            let floor = self.log_likelihood - 1e-11 * (1.0 + self.log_likelihood.abs());
            add_scaled(&mut self.beta, 1.0, &self.step);
            let has_risen = (0..60).any(|attempt| {
                if attempt > 0 {
                    scale(&mut self.step, 0.5);
                    add_scaled(&mut self.beta, -1.0, &self.step);
                }
                self.evaluate(cohort);
                self.log_likelihood >= floor
            });
            if !has_risen {
                return false;
            }
            self.aim(covariates);
        }
        false
    }

    /// A covariate that has run off to infinity, such as a stage without events, has no
    /// information left. It stays where it is, which gives the others their limits.
    fn aim(&mut self, covariates: usize) {
        let least = |column, entry: f64| 1e-11 * (entry + f64::from(column < covariates));
        self.system.set(&self.information, self.beta.len(), least);
        self.step.clone_from(&self.score);
        self.system.solve(&mut self.step);
    }

    fn evaluate(&mut self, cohort: &Cohort) {
        // A known width lets the compiler unroll the short loops.
        match cohort.width {
            1 => self.sweep(cohort, 1),
            2 => self.sweep(cohort, 2),
            3 => self.sweep(cohort, 3),
            4 => self.sweep(cohort, 4),
            width => widest(
                #[inline(always)]
                || self.sweep(cohort, width),
            ),
        }
    }

    #[inline(always)]
    fn sweep(&mut self, cohort: &Cohort, width: usize) {
        let samples = cohort.events.last().map_or(0, |block| block.1);
        let row = |sample: usize| &cohort.x[sample * width..][..width];
        zeros(&mut self.risks, samples);
        for (sample, eta) in self.risks.iter_mut().enumerate() {
            *eta = dot(row(sample), &self.beta);
        }
        self.weigh(cohort);

        let Self { score, squares, risks, times, at_risk, tied, .. } = self;
        zeros(score, width);
        squares.reset(width);
        at_risk.reset(width);
        let (score, mut next) = (&mut score[..width], 0);
        for (&(start, end), time) in cohort.events.iter().zip(&*times) {
            at_risk.weight *= time.shrink;
            for (i, &risk) in (next..).zip(&risks[next..start]) {
                let weight = at_risk.add(row(i), risk) * (time.of_survivors + time.of_earlier);
                squares.push(&at_risk.gap[..width], weight.sqrt());
            }
            next = end;
            let (survivors, mut joining) = (at_risk.weight, (row(start), risks[start]));
            if end - start > 1 {
                tied.reset(width);
                for (i, &risk) in (start..).zip(&risks[start..end]) {
                    let weight = tied.add(row(i), risk) * (time.of_tied + time.of_earlier);
                    squares.push(&tied.gap[..width], weight.sqrt());
                }
                for i in start..end {
                    (0..width).for_each(|k| score[k] += row(i)[k] - tied.mean[k]);
                }
                joining = (&tied.mean[..width], tied.weight);
            }
            let weight = at_risk.add(joining.0, joining.1) * time.of_earlier + time.between;
            squares.push(&at_risk.gap[..width], weight.sqrt());
            add_scaled(score, survivors * time.of_survivors, &at_risk.gap);
        }
        squares.finish();
        zeros(&mut self.information, width * width);
        for (i, row) in self.information.chunks_mut(width.max(1)).enumerate() {
            row[..=i].iter_mut().enumerate().for_each(|(j, entry)| *entry = squares.at(j, i));
        }
    }

    /// From the linear predictors in `risks` to the likelihood, the risks and the `times`.
    fn weigh(&mut self, cohort: &Cohort) {
        let Self { risks, times, totals, .. } = self;
        let (mut next, mut top, mut sum) = (0, f64::NEG_INFINITY, 0.0);
        times.clear();
        for &(start, end) in &cohort.events {
            let own = &mut risks[std::mem::replace(&mut next, end)..end];
            let highest = own.iter().fold(top, |a, &b| if b > a { b } else { a });
            let shrink = if highest > top { (top - highest).exp() } else { 1.0 };
            times.push(Time { shrink, ..Time::default() });
            top = highest;
            own.iter_mut().for_each(|eta| *eta -= top);
            sum += risks[start..end].iter().sum::<f64>();
        }
        exp_each(risks);

        let (mut next, mut at_risk) = (0, 0.0);
        totals.clear();
        for (&(start, end), time) in cohort.events.iter().zip(&mut *times) {
            let censored = &risks[std::mem::replace(&mut next, end)..start];
            let survivors = censored.iter().fold(at_risk * time.shrink, |sum, risk| sum + risk);
            let tied: f64 = risks[start..end].iter().sum();
            for gone in 0..end - start {
                let is_reduced = cohort.is_efron && gone > 0;
                let fraction =
                    if is_reduced { 1.0 - gone as f64 / (end - start) as f64 } else { 1.0 };
                let total = survivors + fraction * tied;
                let inverse = total.recip();
                totals.push(total);
                time.of_survivors += inverse;
                time.of_tied += fraction * inverse;
                time.between += (survivors * inverse) * (fraction * tied * inverse);
            }
            at_risk = survivors + tied;
        }
        let mut of_earlier = 0.0;
        for time in times.iter_mut().rev() {
            time.of_earlier = of_earlier;
            of_earlier = (of_earlier + time.of_survivors) * time.shrink;
        }
        ln_each(totals);
        self.log_likelihood = sum - totals.iter().sum::<f64>();
    }
}
