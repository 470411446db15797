//! Vector instructions, chosen at run time.

/// Call `function(simd, arguments...)`, compiled for the best instructions of this processor.
/// The function, and whatever it calls in its loops, must be `#[inline(always)]`.
macro_rules! dispatch {
    ($function:ident($($argument:expr),* $(,)?)) => {
        match pulp::Arch::new() {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            pulp::Arch::V3(simd) => simd.vectorize(
                #[inline(always)]
                || $function(simd, $($argument),*),
            ),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon(simd) => $function(simd, $($argument),*),
            _ => $function(pulp::Scalar::new(), $($argument),*),
        }
    };
}
pub(crate) use dispatch;

/// The natural logarithm of a positive normal number, without branches or calls so that loops over it vectorise.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const MANTISSA: u64 = (1 << 52) - 1;
    const TWO_TO_52: f64 = (1u64 << 52) as f64;
    // x = 2^exponent * m, with m between sqrt(1/2) and sqrt(2).
    let lowest = std::f64::consts::FRAC_1_SQRT_2.to_bits();
    let shifted = x.to_bits().wrapping_add(1f64.to_bits() - lowest);
    let exponent = f64::from_bits(TWO_TO_52.to_bits() | (shifted >> 52)) - (TWO_TO_52 + 1023.0);
    let m = f64::from_bits((shifted & MANTISSA) + lowest);
    // ln m = 2 atanh s = 2 (s + s^3 / 3 + s^5 / 5 + ...), and s^2 < 0.03.
    let s = (m - 1.0) / (m + 1.0);
    let (s2, mut series) = (s * s, 0.0);
    for denominator in [19.0, 17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series * s2 + 2.0 / denominator;
    }
    exponent * std::f64::consts::LN_2 + s * series
}

#[cfg(test)]
mod tests {
    #[test]
    fn ln_matches_the_standard_library() {
        assert_eq!(super::ln(1.0), 0.0);
        for step in -4000..4000 {
            let x = 1.173_f64.powi(step);
            assert!((super::ln(x) - x.ln()).abs() <= 1e-15 * x.ln().abs(), "{x}");
        }
    }
}
