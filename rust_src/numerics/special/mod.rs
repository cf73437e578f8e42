//! Special functions, and tails that keep their relative accuracy far beyond underflow.

mod distributions;
mod elementary;
pub mod gamma;
mod incomplete;
mod log_scale;
pub mod normal;
mod piecewise;
mod student;
pub mod vector;

pub use distributions::{ChiSquare, Distribution, FisherF, Tail};
pub use elementary::{exp_each, ln_each};
pub use log_scale::{ln_1m_exp, ln_add_exp};
pub use piecewise::Piecewise;
pub use student::{AbsT, TwoSidedT};
