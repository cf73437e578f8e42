//! A Gaussian kernel estimate of the joint distribution, reflected at z = 0.
//!
//! It is made on the graded axes, so the kernel widens in the tails, where tests are few.

use super::surface::{COLUMN_GRADE, COLUMNS, Joint, Line, Ratio, decreasing_density};
use crate::cfdr::input::rows::GRADE;
use crate::cfdr::training::counts::Margins;
use crate::numerics::dense::add_scaled;

/// The kernel is cut off at this many standard deviations.
const REACH: f64 = 4.0;
/// Gives a row without null tests a ratio.
const LEAST_NULL: f64 = 1e-15;

pub fn joint(counts: &[Line], Margins { size, high }: &Margins, ratio: Ratio) -> Joint {
    // Scott's rule in two dimensions, for z near 0. The graded axes run at half its pace there.
    let bandwidth = 0.5 * size[0].max(1.0).powf(-1.0 / 6.0);
    let (along, across) = (weights(bandwidth / COLUMN_GRADE), weights(bandwidth / GRADE));
    let rows = counts.len();
    let mut joint = Joint { all: vec![[0.0; COLUMNS]; rows], null: vec![0.0; rows] };
    for (row, counts) in counts.iter().enumerate() {
        let mut line = [0.0; COLUMNS];
        for (column, count) in counts.iter().enumerate().filter(|&(_, &count)| count > 0.0) {
            spread(&along, column, COLUMNS).for_each(|(to, w)| line[to] += w * count / size[0]);
        }
        let null = (high[row] - high.get(row + 1).unwrap_or(&0.0)) / high[0].max(1.0);
        for (to, weight) in spread(&across, row, rows) {
            add_scaled(&mut joint.all[to], weight, &line);
            joint.null[to] += weight * null;
        }
    }
    if ratio == Ratio::Local {
        order_rows(&mut joint);
    }
    joint
}

/// Pools rows until, in each column, the ratio to the null never falls as the row rises. A free
/// estimate would follow any error in the correction for shared samples, and raise the FDR.
fn order_rows(joint: &mut Joint) {
    let nulls: Vec<f64> = joint.null.iter().rev().map(|null| null + LEAST_NULL).collect();
    for column in 0..COLUMNS {
        let mut ratios: Vec<f64> = joint.all.iter().rev().map(|line| line[column]).collect();
        decreasing_density(&mut ratios, |k| nulls[k]);
        for ((line, ratio), null) in joint.all.iter_mut().rev().zip(ratios).zip(&nulls) {
            line[column] = ratio * null;
        }
    }
}

/// The kernel at whole steps from −reach to reach.
fn weights(sd: f64) -> Vec<f64> {
    let reach = (REACH * sd).ceil() as i32;
    let shape = (-reach..=reach).map(|step| (-0.5 * (f64::from(step) / sd).powi(2)).exp());
    let sum: f64 = shape.clone().sum();
    shape.map(|height| height / sum).collect()
}

/// Where a unit at `from` goes. The last place is open-ended, and keeps all that passes it.
fn spread(weights: &[f64], from: usize, len: usize) -> impl Iterator<Item = (usize, f64)> {
    let first = from as isize - (weights.len() / 2) as isize;
    let reflected = move |to: isize| (to.max(-1 - to) as usize).min(len - 1);
    weights.iter().zip(first..).map(move |(&weight, to)| (reflected(to), weight))
}
