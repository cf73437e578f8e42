//! Joins columns into lines of tab-separated text.

use crate::runtime::error::{Result, ensure};
use crate::runtime::memory;

pub enum Column<'a> {
    Doubles(&'a [f64]),
    Singles(&'a [f32]),
    /// Probabilities, and their −log₁₀ where that is known.
    Probabilities(&'a [f64], &'a [f64]),
    /// Cells that are ready to write, as Arrow stores them.
    Text(&'a [i32], &'a [u8]),
}

/// The most bytes that a number takes.
const LONGEST: usize = 36;

pub fn lines(columns: &[Column], rows: usize) -> Result<Vec<u8>> {
    let mut room = 0;
    for column in columns {
        let (len, bytes) = match column {
            Column::Doubles(values) => (values.len(), LONGEST * rows),
            Column::Singles(values) => (values.len(), LONGEST * rows),
            Column::Probabilities(plain, logs) => (plain.len().min(logs.len()), LONGEST * rows),
            Column::Text(offsets, text) => (offsets.len().saturating_sub(1), text.len() + rows),
        };
        ensure!(len == rows, "The columns differ in length.");
        room += bytes;
    }
    let mut text = memory::collect(room, [])?;
    for row in 0..rows {
        for column in columns {
            match *column {
                Column::Doubles(values) => number(values[row], &mut text),
                Column::Singles(values) => number(values[row], &mut text),
                Column::Probabilities(plain, logs) => probability(plain[row], logs[row], &mut text),
                Column::Text(at, cells) => {
                    text.extend(&cells[at[row] as usize..at[row + 1] as usize])
                }
            }
            text.push(b'\t');
        }
        text.last_mut().into_iter().for_each(|last| *last = b'\n');
    }
    Ok(text)
}

/// The shortest digits that read back as the same number.
#[inline(always)]
fn number(value: impl zmij::Float, text: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    text.extend_from_slice(match buffer.format(value).as_bytes() {
        b"NaN" => b"NA",
        [whole @ .., b'.', b'0'] => whole,
        digits => digits,
    });
}

/// Twelve digits or more, to any depth. Further ones would be the logarithm's rounding.
#[inline(always)]
fn probability(plain: f64, log: f64, text: &mut Vec<u8>) {
    // For numbers below 2⁵², adding that and taking it off again rounds them.
    const ROUNDER: f64 = (1u64 << 52) as f64;
    let rounded = |x: f64, scale: f64| match x * scale < ROUNDER {
        true => (x * scale + ROUNDER - ROUNDER) / scale,
        false => x,
    };
    if !(log > 3.0 && log < 1e18) {
        return number(if log.is_nan() { plain } else { rounded(plain, 1e14) }, text);
    }
    let (power, digits) = (log.ceil() as u64, rounded(10f64.powf(log.ceil() - log), 1e11));
    number(if digits == 10.0 { 1.0 } else { digits }, text);
    text.extend(format!("e-{}", power - u64::from(digits == 10.0)).as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_short_and_probabilities_go_below_the_smallest_float() {
        let columns = [
            Column::Text(&[0, 1, 3, 3], b"abc"),
            Column::Doubles(&[400.0, f64::NAN, f64::NEG_INFINITY]),
            Column::Singles(&[0.1, -2.5e-9, 0.0]),
            Column::Probabilities(&[0.0, 0.30000000000000004, 1e-4], &[400.5, 0.52, 4.0 + 1e-15]),
        ];
        let text = String::from_utf8(lines(&columns, 3).unwrap()).unwrap();
        assert_eq!(
            text,
            "a\t400\t0.1\t3.16227766017e-401\nbc\tNA\t-2.5e-9\t0.3\n\t-inf\t0\t1e-4\n"
        );
    }
}
