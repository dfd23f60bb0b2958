//! Durations, sizes and quantities.

use std::time::Duration;

use rootstock_api::duration::{ParseError, format, parse};
use rootstock_api::{IntOrString, quantity};
use rootstock_drivers::install::parse_memory;

use crate::dice::*;

/// Of every magnitude alike.
fn number(random: &mut Rng, bits: u32) -> u64 {
    random.u64(..) >> random.u32(64 - bits..64)
}

#[test]
fn a_printed_duration_reads_back() {
    cases(5000, |random| {
        let duration = Duration::from_nanos(number(random, 63));
        assert_eq!(parse(&format(duration)), Ok(duration));
    });
}

#[test]
fn a_duration_is_the_sum_of_its_terms_or_too_long() {
    let units =
        [("us", 1), ("ms", 1000), ("s", 1_000_000), ("m", 60_000_000), ("h", 3_600_000_000)];
    cases_accepting(5000, |random| {
        let (mut text, mut nanos) = (String::new(), 0_u128);
        for _ in 0..random.usize(1..5) {
            let ((unit, micros), thousandths) = (pick(random, &units), number(random, 48));
            text += &format!("{}.{:03}{unit}", thousandths / 1000, thousandths % 1000);
            nanos += u128::from(thousandths) * micros;
        }
        let fitting = i64::try_from(nanos).map(|nanos| Duration::from_nanos(nanos as u64));
        assert_eq!(parse(&text), fitting.map_err(|_| ParseError::TooLong(text.clone())));
        fitting.is_ok()
    });
}

#[test]
fn a_damaged_duration_is_refused_or_holds_only_numbers_and_units() {
    cases_accepting(10_000, |random| {
        let sound = pick(random, &["1h30m0s", "+.5s", "1.5µs", "0", "-0s", "300ms"]);
        let text = damage_text(random, sound);
        let Ok(duration) = parse(&text) else { return false };
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
        assert!(unsigned.chars().all(|c| "0123456789.nuµμmsh".contains(c)), "{text:?}");
        assert_eq!(parse(&format(duration)), Ok(duration));
        true
    });
}

const SIZE_UNITS: [(&str, u64); 7] = [
    ("", 1),
    ("k", 1000),
    ("M", 1_000_000),
    ("G", 1_000_000_000),
    ("Ki", 1 << 10),
    ("Mi", 1 << 20),
    ("Gi", 1 << 30),
];

#[test]
fn a_size_is_exact_or_refused() {
    cases_accepting(3000, |random| {
        let (count, (unit, scale)) = (number(random, 64), pick(random, &SIZE_UNITS));
        let expected = count.checked_mul(scale).filter(|bytes| *bytes > 0);
        let text = format!("{count}{unit}");
        assert_eq!(parse_memory(&text).ok().map(|bytes| bytes as u64), expected);
        if let damaged = damage_text(random, &text)
            && let Ok(bytes) = parse_memory(&damaged)
        {
            assert!(
                damaged.chars().all(|c| "0123456789.+-numkKMGTPEei".contains(c)),
                "{damaged:?}"
            );
            assert_eq!(quantity::thousandths(&damaged), Some(bytes as i128 * 1000));
        }
        expected.is_some()
    });
}

#[test]
fn quantities_are_read_as_kubernetes_reads_them() {
    for (text, thousandths) in [
        ("1.5Gi", 1_610_612_736_000),
        ("0.1", 100),
        ("+.5k", 500_000),
        ("2.", 2000),
        ("1e3", 1_000_000),
        ("1E", 10_i128.pow(21)),
        ("1E-2", 10),
        ("1u", 1),
        ("-2m", -2),
    ] {
        assert_eq!(quantity::thousandths(text), Some(thousandths), "{text}");
    }
    for text in ["", "x", "Gi", ".", ".-5", "1.2.3", "1 Gi", "1K", "1e", "1e3k", "1e308", "NaN"] {
        assert_eq!(quantity::thousandths(text), None, "{text}");
    }
    assert!(parse_memory("64m").is_err() && parse_memory("-1Mi").is_err());
    let [one, other] = ["x", "y"].map(|text| IntOrString::String(text.into()));
    assert!(!quantity::equal(&one, &other));
}

#[test]
fn a_quantity_equals_its_other_spellings_and_not_its_neighbour() {
    let quantity = |text: String| IntOrString::String(text);
    cases(3000, |random| {
        let (count, (unit, scale)) = (number(random, 13), pick(random, &SIZE_UNITS));
        let (amount, spelt) = (count * scale, quantity(format!("{count}{unit}")));
        for other in [format!("{amount}"), format!("{amount}000m"), format!("{amount}0e-1")] {
            assert!(quantity::equal(&spelt, &quantity(other.clone())), "{spelt:?} {other}");
        }
        assert!(quantity::equal(&spelt, &IntOrString::Int(amount as i64)));
        assert!(!quantity::equal(&spelt, &IntOrString::Int(amount as i64 + 1)), "{spelt:?}");
    });
}

#[test]
fn damaged_quantities_compare_alike_in_both_directions() {
    cases(5000, |random| {
        let [one, other] = [(); 2].map(|()| {
            let sound = pick(random, &["1Gi", "1024Mi", "100m", "1e3", "1e308", "0.1"]);
            IntOrString::String(damage_text(random, sound))
        });
        let (forth, back) = (quantity::equal(&one, &other), quantity::equal(&other, &one));
        assert_eq!(forth, back, "{one:?} {other:?}");
    });
}
