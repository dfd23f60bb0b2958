//! Kubernetes quantities, which the API server respells: `1024Mi` comes back as `1Gi`.

use crate::meta::IntOrString;

const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// Whether a Node would store both as the same amount.
pub fn equal(one: &IntOrString, other: &IntOrString) -> bool {
    let amount = |quantity: &IntOrString| match quantity {
        IntOrString::Int(number) => Some(i128::from(*number) * 1000),
        IntOrString::String(text) => thousandths(text),
    };
    one == other || amount(one).is_some_and(|one| Some(one) == amount(other))
}

/// The amount, rounded up to thousandths as Kubernetes does.
pub fn thousandths(text: &str) -> Option<i128> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = [whole, fraction].concat().parse::<i128>().ok();
    let digits = digits.filter(|_| !fraction.starts_with(['+', '-']))?;
    let place = |units: &[&str]| units.iter().position(|known| *known == unit);
    let (scale, exponent) = match (place(&BINARY), place(&DECIMAL)) {
        (Some(place), _) => (1024 << (10 * place), 0),
        (_, Some(place)) => (1, 3 * place as i16 - 9),
        _ => (1, unit.strip_prefix(['e', 'E'])?.parse().ok()?),
    };
    let shift = i32::from(exponent) + 3 - i32::try_from(fraction.len()).ok()?;
    let (amount, power) = (digits.checked_mul(scale)?, 10_i128.checked_pow(shift.unsigned_abs())?);
    match shift {
        0.. => amount.checked_mul(power),
        _ => Some(amount.div_euclid(power) + i128::from(amount % power != 0)),
    }
}
