//! Whether a test's effects on two traits agree in direction.

use crate::runtime::error::Result;
use crate::runtime::parallel::Workers;

/// Each test's sign of the product of its two effects: 1, −1, or 0 where it is unknown.
#[derive(Clone, Copy)]
pub struct Signs<'a>(pub Option<&'a [i8]>);

/// The signs in the order of `side`.
pub const SIDES: [f64; 3] = [-1.0, 0.0, 1.0];

/// The position of a sign in `SIDES`.
#[inline]
pub fn side(sign: i8) -> usize {
    (sign.signum() + 1) as usize
}

impl Signs<'_> {
    pub fn are_given(self) -> bool {
        self.0.is_some()
    }

    #[inline]
    pub fn of(self, test: usize) -> i8 {
        self.0.map_or(0, |signs| signs[test].signum())
    }
}

/// NaN becomes 0. `None` if any value is not 1, −1, 0 or NaN.
pub fn encode_signs(values: &[f64], workers: &Workers) -> Result<Option<Vec<i8>>> {
    const BAD: i8 = i8::MAX;
    let signs = workers.tabulate(values.len(), |i| {
        let (value, size) = (values[i], values[i].abs());
        if (size > 0.0) & (size != 1.0) {
            BAD
        } else {
            i8::from(value > 0.0) - i8::from(value < 0.0)
        }
    })?;
    Ok((!signs.contains(&BAD)).then_some(signs))
}
