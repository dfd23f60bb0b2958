//! Durations as Go reads and prints them: `90s`, `1h30m`, `20m0s`.

use std::time::Duration;

const SECOND: u128 = 1_000_000_000;
const UNITS: [(&str, u128); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3600 * SECOND),
];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    #[error("{0:?} is not a duration such as 90s or 1h30m")]
    Malformed(String),
    #[error("{0:?} is negative")]
    Negative(String),
    #[error("{0:?} is longer than 292 years")]
    TooLong(String),
}

/// Negative durations are refused, as no setting has a use for one.
pub fn parse(text: &str) -> Result<Duration, ParseError> {
    let malformed = || ParseError::Malformed(text.to_owned());
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Ok(Duration::ZERO);
    }
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut nanos: u128 = 0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !numeric(c)).ok_or_else(malformed)?);
        let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
        let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit).ok_or_else(malformed)?;
        nanos = nanos.saturating_add(scaled(number, *scale).ok_or_else(malformed)?);
        rest = tail;
        if rest.is_empty() {
            break;
        }
    }
    match i64::try_from(nanos) {
        Err(_) => Err(ParseError::TooLong(text.to_owned())),
        Ok(1..) if text.starts_with('-') => Err(ParseError::Negative(text.to_owned())),
        Ok(nanos) => Ok(Duration::from_nanos(nanos.unsigned_abs())),
    }
}

fn scaled(number: &str, scale: u128) -> Option<u128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || whole.len() + fraction.len() == 0 {
        return None;
    }
    let value = |digits: &str| {
        digits.bytes().fold(0_u128, |sum, digit| {
            sum.saturating_mul(10).saturating_add(u128::from(digit - b'0'))
        })
    };
    let fraction = &fraction[..fraction.len().min(18)];
    let part = value(fraction) * scale / 10_u128.pow(fraction.len() as u32);
    Some(value(whole).saturating_mul(scale).saturating_add(part))
}

pub fn format(duration: Duration) -> String {
    let nanos = duration.as_nanos();
    let (minutes, rest) = (nanos / (60 * SECOND), nanos % (60 * SECOND));
    match (nanos, minutes) {
        (0, _) => "0s".to_owned(),
        (..1_000, _) => format!("{nanos}ns"),
        (..1_000_000, _) => format!("{}µs", decimal(nanos, 3)),
        (..SECOND, _) => format!("{}ms", decimal(nanos, 6)),
        (_, 0) => format!("{}s", decimal(rest, 9)),
        (_, ..60) => format!("{minutes}m{}s", decimal(rest, 9)),
        _ => format!("{}h{}m{}s", minutes / 60, minutes % 60, decimal(rest, 9)),
    }
}

fn decimal(value: u128, places: usize) -> String {
    let scale = 10_u128.pow(places as u32);
    let text = format!("{}.{:0places$}", value / scale, value % scale);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_prints_as_go_does() {
        let cases = [
            ("0", "0s"),
            ("-0s", "0s"),
            ("20m", "20m0s"),
            ("+90s", "1m30s"),
            ("1.5h", "1h30m0s"),
            ("96h", "96h0m0s"),
            (".5s", "500ms"),
            ("1m0.25s", "1m0.25s"),
            ("1500us", "1.5ms"),
            ("10s", "10s"),
        ];
        for (text, printed) in cases {
            assert_eq!(format(parse(text).unwrap()), printed, "{text}");
        }
    }

    #[test]
    fn names_what_is_wrong() {
        for text in ["", "1", "s", "1d", "1 s", "1..2s", ".s", "1s2", "--1s", "é"] {
            assert_eq!(parse(text), Err(ParseError::Malformed(text.into())));
        }
        assert!(matches!(parse("-1s"), Err(ParseError::Negative(_))));
        assert!(matches!(parse(&format!("{}h", "9".repeat(60))), Err(ParseError::TooLong(_))));
    }

    #[test]
    fn whatever_is_printed_reads_back() {
        let mut nanos: u64 = 1;
        while let Some(next) = nanos.checked_mul(3).filter(|next| i64::try_from(*next).is_ok()) {
            let duration = Duration::from_nanos(nanos);
            assert_eq!(parse(&format(duration)), Ok(duration));
            nanos = next + 1;
        }
    }
}
