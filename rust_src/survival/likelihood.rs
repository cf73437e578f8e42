//! Cox's (1972) partial likelihood, with ties as by Efron (1977) or Breslow (1974).
//!
//! Risk sets are held as a weighted mean and squares about it, with weights relative to the largest
//! so far. Nothing overflows or cancels, even as a coefficient runs off to infinity.

use crate::numerics::dense::{Cholesky, add_scaled, dot, scale};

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
struct Moments {
    weight: f64,
    mean: Vec<f64>,
    /// The lower triangle of the weighted squares about the mean.
    squares: Vec<f64>,
    gap: Vec<f64>,
}

impl Moments {
    fn reset(&mut self, width: usize) {
        self.weight = 0.0;
        zeros(&mut self.mean, width);
        zeros(&mut self.gap, width);
        zeros(&mut self.squares, width * width);
    }

    /// West's (1979) update. It leaves x less the old mean in `gap`.
    #[inline(always)]
    fn add(&mut self, x: &[f64], weight: f64) {
        let (before, width) = (self.weight, x.len());
        self.weight += weight;
        let share = if before > 0.0 { weight / self.weight } else { 1.0 };
        let (mean, gap) = (&mut self.mean[..width], &mut self.gap[..width]);
        for k in 0..width {
            gap[k] = x[k] - mean[k];
            mean[k] = if before > 0.0 { mean[k] + share * gap[k] } else { x[k] };
        }
        add_outer(&mut self.squares, before * share, gap);
    }
}

fn zeros(values: &mut Vec<f64>, len: usize) {
    values.clear();
    values.resize(len, 0.0);
}

#[inline(always)]
fn add_outer(lower: &mut [f64], factor: f64, x: &[f64]) {
    for i in 0..x.len() {
        add_scaled(&mut lower[i * x.len()..][..=i], factor * x[i], x);
    }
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
    eta: Vec<f64>,
    at_risk: Moments,
    tied: Moments,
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
            width => self.sweep(cohort, width),
        }
    }

    #[inline(always)]
    fn sweep(&mut self, cohort: &Cohort, width: usize) {
        let Self { beta, score, information, eta, at_risk, tied, .. } = self;
        let row = |sample: usize| &cohort.x[sample * width..][..width];
        let samples = cohort.events.last().map_or(0, |block| block.1);
        eta.clear();
        eta.extend(
            (0..samples).map(|i| row(i).iter().zip(&*beta).map(|(x, b)| x * b).sum::<f64>()),
        );
        zeros(score, width);
        zeros(information, width * width);
        at_risk.reset(width);
        let (score, information) = (&mut score[..width], &mut information[..width * width]);
        let (mut next, mut top, mut log_likelihood) = (0, f64::NEG_INFINITY, 0.0);
        for &(start, end) in &cohort.events {
            let highest = eta[next..end].iter().fold(top, |a, &b| if b > a { b } else { a });
            if highest > top {
                let shrink = (std::mem::replace(&mut top, highest) - highest).exp();
                at_risk.weight *= shrink;
                scale(&mut at_risk.squares, shrink);
            }
            (next..start).for_each(|i| at_risk.add(row(i), (eta[i] - top).exp()));
            next = end;
            let survivors = at_risk.weight;
            if end - start == 1 {
                at_risk.add(row(start), (eta[start] - top).exp());
                log_likelihood += eta[start] - top - at_risk.weight.ln();
                add_scaled(score, survivors / at_risk.weight, &at_risk.gap);
                add_scaled(information, 1.0 / at_risk.weight, &at_risk.squares);
                continue;
            }

            // Each tied event sees the survivors, and a fraction of the weight of the tied.
            tied.reset(width);
            (start..end).for_each(|i| tied.add(row(i), (eta[i] - top).exp()));
            let [mut of_survivors, mut of_tied, mut between] = [0.0; 3];
            for (i, eta) in (start..).zip(&eta[start..end]) {
                let gone = if cohort.is_efron { i - start } else { 0 };
                let fraction = 1.0 - gone as f64 / (end - start) as f64;
                let weight = survivors + fraction * tied.weight;
                log_likelihood += eta - top - weight.ln();
                of_survivors += 1.0 / weight;
                of_tied += fraction / weight;
                between += survivors * fraction * tied.weight / (weight * weight);
                (0..width).for_each(|k| score[k] += row(i)[k] - tied.mean[k]);
            }
            add_scaled(information, of_survivors, &at_risk.squares);
            add_scaled(information, of_tied, &tied.squares);
            at_risk.add(&tied.mean[..width], tied.weight);
            add_scaled(&mut at_risk.squares, 1.0, &tied.squares);
            add_outer(information, between, &at_risk.gap[..width]);
            add_scaled(score, survivors * of_survivors, &at_risk.gap);
        }
        self.log_likelihood = log_likelihood;
    }
}
