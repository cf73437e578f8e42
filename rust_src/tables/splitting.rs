//! Splits delimited text into cells, with the `csv` crate.

use std::borrow::Cow;

use csv::{ByteRecord, ReaderBuilder, Terminator};

use crate::runtime::error::Result;
use crate::runtime::memory;

/// How the rows of one table are written.
pub struct Shape<'a> {
    /// A space stands for any run of blanks.
    pub separator: u8,
    pub width: usize,
    /// Whether rows leave out their trailing empty cells.
    pub is_trimmed: bool,
    /// The column names run together, by which a repeated header is known.
    pub header: &'a [u8],
}

/// The wanted columns one after another, as Arrow stores text.
pub struct Cells {
    pub offsets: Vec<i32>,
    pub text: Vec<u8>,
}

/// Calls `visit` with each row, and the number of the line after it, until it returns false.
fn for_each_row(text: &[u8], separator: u8, mut visit: impl FnMut(&ByteRecord, u64) -> bool) {
    let text = if separator == b' ' { Cow::Owned(single_spaces(text)) } else { text.into() };
    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .terminator(Terminator::Any(b'\n'))
        .from_reader(&*text);
    let mut row = ByteRecord::new();
    // Rows of any length from memory leave nothing that could fail.
    while reader.read_byte_record(&mut row).unwrap_or(false)
        && visit(&row, reader.position().line())
    {}
}

/// Without blanks at its ends, or the quotes that came after such a blank.
#[inline(always)]
fn trimmed(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        [b'"', inside @ .., b'"'] if cell[0] == b' ' => inside,
        rest => rest,
    }
}

fn as_text(row: &ByteRecord) -> Vec<String> {
    row.iter().map(|cell| String::from_utf8_lossy(trimmed(cell)).into()).collect()
}

/// Each row, with the number of lines up to its end.
pub fn rows(text: &[u8], separator: u8) -> Vec<(Vec<String>, u64)> {
    let mut rows = Vec::new();
    for_each_row(text, separator, |row, line| {
        rows.push((as_text(row).iter().map(|cell| cell.trim().into()).collect(), line - 1));
        true
    });
    rows
}

/// The `wanted` cells of all rows but blank ones, comments and headers of another width; or else
/// the first row that does not fit.
pub fn cells(
    text: &[u8],
    shape: &Shape,
    wanted: &[u32],
) -> Result<std::result::Result<Cells, Vec<String>>> {
    let (mut by_row, mut spans) = (memory::collect(text.len(), [])?, Vec::new());
    let (mut misfit, mut is_last_short, mut line_before) = (None, None, 1);
    for_each_row(text, shape.separator, |row, line| {
        let is_several_lines = line > std::mem::replace(&mut line_before, line) + 1;
        // A cell that holds a whole row began with a quote that was meant as text.
        let holds_row = |cell: &[u8]| {
            let separators = cell.iter().filter(|&&byte| byte == shape.separator).count();
            cell.contains(&b'\n') && (row.len() < shape.width || separators + 1 >= shape.width)
        };
        let mut fits = !(is_several_lines && row.iter().any(holds_row));
        if fits && row.len() != shape.width {
            let whole = row.as_slice().trim_ascii();
            if whole.is_empty() || whole == shape.header || is_comment(&row[0]) {
                return true;
            }
            let has_spare = row.iter().skip(shape.width).any(|cell| !trimmed(cell).is_empty());
            fits = if row.len() < shape.width { shape.is_trimmed } else { !has_spare };
        }
        if !fits {
            misfit = Some(as_text(row));
            return false;
        }
        is_last_short = (row.len() < shape.width && !text.ends_with(b"\n")).then(|| as_text(row));
        let start = by_row.len();
        by_row.extend_from_slice(row.as_slice());
        spans.extend(wanted.iter().map(|&column| {
            let cell = row.range(column as usize).unwrap_or_default();
            ((start + cell.start) as u32, (start + cell.end) as u32)
        }));
        true
    });
    // A short last row without a line end may have been cut off.
    if let Some(row) = misfit.or(is_last_short) {
        return Ok(Err(row));
    }
    let (mut offsets, mut text) =
        (memory::collect(spans.len() + 1, [0])?, memory::collect(by_row.len(), [])?);
    for column in 0..wanted.len() {
        for &(start, end) in spans.iter().skip(column).step_by(wanted.len()) {
            text.extend_from_slice(trimmed(&by_row[start as usize..end as usize]));
            offsets.push(text.len() as i32);
        }
    }
    Ok(Ok(Cells { offsets, text }))
}

fn is_comment(first: &[u8]) -> bool {
    matches!(first, [b'#'] | [b'#', b'#' | b' ', ..] | [b'`', b'`', ..])
        || (first.starts_with(b"!") && first.contains(&b'_'))
}

/// Each run of blanks outside quotes as one space, and none at either end of a line.
fn single_spaces(text: &[u8]) -> Vec<u8> {
    let (mut single, mut is_quoted) = (Vec::with_capacity(text.len()), false);
    let (mut last, mut has_gap) = (b'\n', false);
    for &byte in text {
        if !is_quoted && matches!(byte, b' ' | b'\t' | b'\r') {
            has_gap = last != b'\n';
            continue;
        }
        if has_gap && byte != b'\n' {
            single.push(b' ');
        }
        is_quoted ^= byte == b'"' && (is_quoted || has_gap || matches!(last, b'\n' | b'"'));
        single.push(byte);
        (last, has_gap) = (byte, false);
    }
    single
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_rows_are_filled_only_in_a_trimmed_table() {
        let split = |is_trimmed| {
            let shape = Shape { separator: b' ', width: 3, is_trimmed, header: b"abc" };
            cells(b" 1  \"x y\" 3\r\n\n# note\n4 5\n", &shape, &[1, 2]).unwrap()
        };
        let found = split(true).unwrap();
        assert_eq!((&found.text[..], &found.offsets[..]), (&b"x y53"[..], &[0, 3, 4, 5, 5][..]));
        assert_eq!(split(false).err().unwrap(), ["4", "5"]);
    }
}
