//! Points joined by lines.

/// `x` ascends. The curve is constant beyond the ends.
pub struct Curve {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
}

impl Curve {
    #[inline]
    pub fn at(&self, x: f64) -> f64 {
        match self.x.partition_point(|&anchor| anchor <= x) {
            0 if x.is_nan() => x,
            0 => self.y[0],
            next if next == self.x.len() => self.y[next - 1],
            next => {
                let share = (x - self.x[next - 1]) / (self.x[next] - self.x[next - 1]);
                self.y[next - 1] + share * (self.y[next] - self.y[next - 1])
            }
        }
    }

    /// `at` for very many values: a table of equal cells takes the place of the search.
    pub fn indexed(&self) -> impl Fn(f64) -> f64 + Sync {
        const CELLS: usize = 4096;
        let (low, high) = (self.x[0], self.x[self.x.len() - 1]);
        let unit = if high > low { (CELLS - 1) as f64 / (high - low) } else { 0.0 };
        let cell = move |x: f64| ((x - low) * unit) as u32 as usize % CELLS;
        // Each piece's start, end, value and slope.
        let pieces = self.x.windows(2).zip(self.y.windows(2)).filter(|(x, _)| x[0] < x[1]);
        let mut pieces: Vec<[f64; 4]> =
            pieces.map(|(x, y)| [x[0], x[1], y[0], (y[1] - y[0]) / (x[1] - x[0])]).collect();
        pieces.push([high, f64::INFINITY, self.y[self.y.len() - 1], 0.0]);
        let mut firsts = Vec::new();
        for (k, piece) in (0..).zip(&pieces) {
            firsts.resize(cell(piece[1].min(high)) + 1, k);
        }
        move |x| {
            let x = x.clamp(low, high);
            let first: u32 = firsts[cell(x)];
            let mut k = first as usize;
            while x >= pieces[k][1] {
                k += 1;
            }
            pieces[k][2] + (x - pieces[k][0]) * pieces[k][3]
        }
    }
}
