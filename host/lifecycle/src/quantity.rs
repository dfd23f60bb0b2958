//! Kubernetes quantities, which the API server respells: `1024Mi` comes back as `1Gi`.

use rootstock_api::IntOrString;

/// Whether a Node would store both as the same amount.
pub(crate) fn equal(one: &IntOrString, other: &IntOrString) -> bool {
    one == other
        || thousandths(one)
            .zip(thousandths(other))
            .is_some_and(|(one, other)| (one - other).abs() <= one.abs() * 1e-14)
}

/// Resource amounts are rounded up to thousandths.
fn thousandths(quantity: &IntOrString) -> Option<f64> {
    let text = match quantity {
        IntOrString::Int(number) => return Some(*number as f64 * 1e3),
        IntOrString::String(text) => text,
    };
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
        .into_iter()
        .zip(1..)
        .map(|(unit, power)| (unit, 1024_f64.powi(power)));
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip(-3..);
    let mut units = binary.chain(decimal.map(|(unit, power)| (unit, 1000_f64.powi(power))));
    let exact = units.find_map(|(unit, scale)| {
        Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * scale * 1e3)
    })?;
    let is_whole = (exact - exact.round()).abs() <= exact.abs() * 1e-14;
    exact.is_finite().then(|| if is_whole { exact.round() } else { exact.ceil() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        let text = |text: &str| IntOrString::String(text.into());
        for (one, other) in [
            ("1024Mi", "1Gi"),
            ("1000", "1k"),
            ("0.1", "100m"),
            ("1e3", "1k"),
            ("1.5Gi", "1536Mi"),
            ("1u", "1m"),
        ] {
            assert!(equal(&text(one), &text(other)), "{one} {other}");
        }
        assert!(equal(&IntOrString::Int(2), &text("2")));
        assert!(!equal(&text("1G"), &text("1Gi")));
        assert!(!equal(&text("x"), &text("y")));
    }
}
