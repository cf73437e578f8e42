//! The incomplete beta and gamma ratios, each divided by its leading power term.

const MAX_TERMS: usize = 10_000_000;

/// b₀ + a₁/(b₁ + a₂/(b₂ + …)) by Lentz's method, where `terms(n)` is (aₙ, bₙ).
#[inline]
fn continued_fraction(b0: f64, terms: impl Fn(f64) -> (f64, f64)) -> f64 {
    let (mut value, mut c, mut d) = (b0, b0, 0.0);
    for n in 1..MAX_TERMS {
        let (a, b) = terms(n as f64);
        d = 1.0 / (b + a * d);
        c = b + a / c;
        value *= c * d;
        if (c * d - 1.0).abs() <= 2.0 * f64::EPSILON || value.is_nan() {
            break;
        }
    }
    value
}

/// Whether I_x(a, b), rather than its complement, is the one to compute, given
/// λ = a − (a + b)x. This is x < (a + 1)/(a + b + 2), in a form that survives x ≈ 1.
pub fn beta_is_direct(a: f64, b: f64, lambda: f64) -> bool {
    lambda > (a - b) / (a + b + 2.0)
}

/// I_x(a, b) B(a, b) / (xᵃyᵇ), where y = 1 − x and λ = a − (a + b)x.
///
/// This is the fraction of DiDonato and Morris (1992). The textbook one cancels when a is large
/// and x is near 1; here that difference enters only as λ, which the caller knows exactly.
pub fn beta_ratio(a: f64, b: f64, x: f64, y: f64, lambda: f64) -> f64 {
    let fraction = continued_fraction(a / (a + 1.0) * (lambda + 1.0), |n| {
        let inverse = 1.0 / (a + (2.0 * n - 1.0));
        let shared = n * (b - n) * x;
        (
            (a + (n - 1.0)) * inverse * ((a + b + (n - 1.0)) * x * inverse) * shared,
            n + shared * inverse + (a + n) / (a + 2.0 * n + 1.0) * (lambda + 1.0 + n * (1.0 + y)),
        )
    });
    1.0 / fraction
}

/// γ(a, x) / (xᵃe⁻ˣ), for x < a + 1.
pub fn lower_gamma_ratio(a: f64, x: f64) -> f64 {
    let (mut sum, mut term) = (1.0, 1.0);
    for n in 1..MAX_TERMS {
        term *= x / (a + n as f64);
        sum += term;
        // The rest of the series is below a geometric one.
        if term * x <= 0.5 * f64::EPSILON * sum * (a + n as f64 + 1.0 - x) {
            break;
        }
    }
    sum / a
}

/// Γ(a, x) / (xᵃe⁻ˣ), for x ≥ a + 1, by Legendre's fraction.
pub fn upper_gamma_ratio(a: f64, x: f64) -> f64 {
    let excess = x - a + 1.0;
    if excess > 1e150 {
        return 1.0 / excess;
    }
    1.0 / continued_fraction(excess, |n| (n * (a - n), excess + 2.0 * n))
}
