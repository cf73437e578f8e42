//! One proportional-hazards model for each feature, with shared covariates.

mod likelihood;

use likelihood::{Cohort, Newton};

use crate::data::matrix::Matrix;
use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;
use crate::runtime::parallel::Workers;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Status {
    Ok,
    /// The likelihood rises for ever with the size of the coefficient.
    Separated,
    NotConverged,
    Constant,
    /// The covariates leave the feature nothing to explain.
    NotEstimable,
    NoEvents,
}

pub struct Study<'a> {
    pub time: &'a [f64],
    pub event: &'a [bool],
    /// By rows, centred and with unit variance.
    pub covariates: &'a [f64],
    pub is_efron: bool,
}

#[derive(Clone, Copy)]
pub struct CoxFit {
    pub estimate: f64,
    pub se: f64,
    pub log_likelihood: f64,
    /// Twice the gain over the covariates alone, on the same samples.
    pub lr_chi2: f64,
    pub mean: f64,
    pub samples: usize,
    pub events: usize,
    pub status: Status,
}

const UNFITTED: CoxFit = CoxFit {
    estimate: f64::NAN,
    se: f64::NAN,
    log_likelihood: f64::NAN,
    lr_chi2: f64::NAN,
    mean: f64::NAN,
    samples: 0,
    events: 0,
    status: Status::NoEvents,
};

/// Fits each feature on the samples where it is finite.
pub fn cox(y: Matrix, study: &Study, workers: &Workers) -> Result<Vec<CoxFit>> {
    let Study { time, event, covariates, .. } = *study;
    let samples = y.samples();
    ensure!(
        samples > 0
            && time.len() == samples
            && event.len() == samples
            && covariates.len().is_multiple_of(samples),
        "Give a time, an event and covariates for each sample."
    );
    let mut order: Vec<usize> = (0..samples).collect();
    order.sort_by(|&a, &b| {
        (time[b] + 0.0).total_cmp(&(time[a] + 0.0)).then(event[a].cmp(&event[b]))
    });
    let width = covariates.len() / samples;
    let mut common = Fitter::new(study);
    common.select(order.iter().copied());
    let null = common.fit_null(&vec![0.0; width]);

    let block = ((1 << 16) / (samples * (width + 1))).clamp(1, 256);
    let mut fits = memory::collect(y.features(), std::iter::repeat_n(UNFITTED, y.features()))?;
    let scratch = || (Fitter::new(study), vec![0.0; samples]);
    workers.for_each_with(
        fits.chunks_mut(block).enumerate(),
        scratch,
        |(fitter, row), (k, fits)| {
            for (feature, fit) in (k * block..).zip(fits) {
                y.copy_row(feature, row);
                *fit = fitter.fit(row, &order, &null);
            }
        },
    )?;
    Ok(fits)
}

/// The fit of the covariates alone.
struct Null {
    beta: Vec<f64>,
    log_likelihood: f64,
    has_converged: bool,
}

struct Fitter<'a> {
    study: &'a Study<'a>,
    /// The samples of the cohort, in its order.
    used: Vec<usize>,
    /// Whether the cohort is that of a feature without gaps, and so serves the next one.
    is_whole: bool,
    cohort: Cohort,
    newton: Newton,
}

impl<'a> Fitter<'a> {
    fn new(study: &'a Study<'a>) -> Self {
        let cohort = Cohort { is_efron: study.is_efron, ..Cohort::default() };
        Self { study, used: Vec::new(), is_whole: false, cohort, newton: Newton::default() }
    }

    /// Takes these samples, but not those censored before the first event: they are never at risk.
    fn select(&mut self, samples: impl Iterator<Item = usize>) {
        let (Study { time, event, .. }, blocks) = (self.study, &mut self.cohort.events);
        self.used.clear();
        self.used.extend(samples);
        blocks.clear();
        for (at, &sample) in self.used.iter().enumerate().filter(|&(_, &sample)| event[sample]) {
            match blocks.last_mut() {
                Some(block) if time[self.used[block.0]] == time[sample] => block.1 = at + 1,
                _ => blocks.push((at, at + 1)),
            }
        }
        self.used.truncate(blocks.last().map_or(0, |block| block.1));
    }

    /// The predictors are the covariates, and then `spare` columns.
    fn set_covariates(&mut self, spare: usize) {
        let width = self.study.covariates.len() / self.study.time.len();
        self.cohort.width = width + spare;
        self.cohort.x.resize(self.used.len() * (width + spare), 0.0);
        for (x, &sample) in self.cohort.x.chunks_mut((width + spare).max(1)).zip(&self.used) {
            x[..width].copy_from_slice(&self.study.covariates[sample * width..][..width]);
        }
    }

    fn fit_null(&mut self, start: &[f64]) -> Null {
        self.set_covariates(0);
        self.newton.start(&self.cohort, start);
        let has_converged = self.newton.converge(&self.cohort, start.len());
        let Newton { ref beta, log_likelihood, .. } = self.newton;
        Null { beta: beta.clone(), log_likelihood, has_converged }
    }

    fn fit(&mut self, row: &[f64], order: &[usize], common: &Null) -> CoxFit {
        let observed = || order.iter().copied().filter(|&sample| row[sample].is_finite());
        let samples = observed().count();
        let unfitted = CoxFit {
            mean: observed().map(|sample| row[sample]).sum::<f64>() / samples as f64,
            samples,
            events: observed().filter(|&sample| self.study.event[sample]).count(),
            ..UNFITTED
        };
        if unfitted.events == 0 {
            return unfitted;
        }
        let is_ready = std::mem::take(&mut self.is_whole) && samples == row.len();
        if !is_ready {
            self.select(observed());
        }
        let values = || self.used.iter().map(|&sample| row[sample]);
        let centre = values().sum::<f64>() / self.used.len() as f64;
        let (low, high) = values().fold((f64::MAX, f64::MIN), |(a, b), x| (a.min(x), b.max(x)));
        let range = high - low;
        if range <= (8.0 * f64::EPSILON * centre.abs()).max(1e-290) {
            return CoxFit { status: Status::Constant, ..unfitted };
        }

        let own = (samples < row.len()).then(|| self.fit_null(&common.beta));
        let (null, last) = (own.as_ref().unwrap_or(common), common.beta.len());
        if !is_ready {
            self.set_covariates(1);
        }
        for (x, &sample) in self.cohort.x.chunks_mut(last + 1).zip(&self.used) {
            x[last] = (row[sample] - centre) / range;
        }
        self.is_whole = samples == row.len();
        let newton = &mut self.newton;
        newton.start(&self.cohort, &null.beta);
        if newton.system.pivot(last) < 1e-9 {
            return CoxFit { status: Status::NotEstimable, ..unfitted };
        }
        if !(newton.converge(&self.cohort, last) && null.has_converged) {
            return CoxFit { status: Status::NotConverged, ..unfitted };
        }
        let (beta, step, information) =
            (newton.beta[last], newton.step[last], newton.system.pivot(last));
        // At a maximum the steps vanish with the gains. Towards a limit they keep their length.
        // Or the information is gone first, and takes a direction with it.
        let has_vanished = !newton.system.is_complete() && information < 1e-8;
        let is_separated = has_vanished || step.abs() > 0.05 + 1e-3 * beta.abs();
        CoxFit {
            estimate: if is_separated {
                f64::INFINITY.copysign(beta)
            } else {
                (beta + step) / range
            },
            se: if is_separated { f64::NAN } else { 1.0 / (information.sqrt() * range) },
            log_likelihood: newton.log_likelihood,
            lr_chi2: 2.0 * (newton.log_likelihood - null.log_likelihood).max(0.0),
            status: if is_separated { Status::Separated } else { Status::Ok },
            ..unfitted
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_deaths_have_a_closed_form() {
        let study =
            Study { time: &[1.0, 2.0, 3.0], event: &[true; 3], covariates: &[], is_efron: true };
        let rows = [1.0, 0.0, 1.0, 3.0, 2.0, 1.0, 5.0, 5.0, 5.0];
        let fits = cox(Matrix::from_rows(&rows, 3), &study, &Workers::new(1)).unwrap();
        assert!((fits[0].estimate + 0.5 * 2f64.ln()).abs() < 1e-10);
        assert_eq!((fits[1].estimate, fits[2].status), (f64::INFINITY, Status::Constant));
        assert!((fits[1].lr_chi2 - 2.0 * 6f64.ln()).abs() < 1e-10);
    }
}
