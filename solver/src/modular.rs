//! Number theory on words.

/// The word whose product with `odd` is 1, at any width.
pub fn inverse(odd: u64) -> u64 {
    // `odd` is its own inverse to 3 bits, and each step of Newton's method doubles that.
    (0..5).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))))
}

pub fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
