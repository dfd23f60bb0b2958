//! The guest SDK's URLs, forms, dates and `Retry-After`.

use std::time::{Duration, SystemTime};

use jiff::{Timestamp, tz::Offset};
use rootstock_guest_sdk::encoding::{escape, form, parse_timestamp};
use rootstock_guest_sdk::{Request, Response, testing::TestHost};

use crate::dice::*;

const YEAR_9000: i64 = 221_845_392_000;

#[test]
fn any_text_survives_a_form() {
    cases(2000, |random| {
        let pairs: Vec<_> = (0..random.usize(1..4)).map(|_| (text(random), text(random))).collect();
        let encoded = form(pairs.clone());
        assert_eq!(
            form_urlencoded::parse(encoded.as_bytes()).into_owned().collect::<Vec<_>>(),
            pairs
        );
    });
}

#[test]
fn escaped_text_stays_one_segment_and_raw_text_is_sent_only_if_it_is_plain() {
    let is_sent = |segment: &str| {
        let host = TestHost::new();
        host.serve(|_| Ok(Response::new(200, "")));
        host.context().send(&Request::get(format!("https://cloud.test/vms/{segment}"))).is_ok()
    };
    cases_accepting(3000, |random| {
        let name = text(random);
        assert!(!escape(&name).contains(['/', '?', '#', '\\', '&', '=', '+']));
        assert_eq!(is_sent(&escape(&name)), name != "." && name != "..", "{name:?}");
        let is_plain = name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#');
        assert!(is_plain || !is_sent(&name), "{name:?}");
        is_plain
    });
}

#[test]
fn a_timestamp_reads_as_another_library_wrote_it() {
    cases_accepting(3000, |random| {
        let time = Timestamp::new(random.i64(0..YEAR_9000), random.i32(0..1_000_000_000)).unwrap();
        let offset = Offset::from_seconds(900 * random.i32(-48..56)).unwrap();
        let text = time.display_with_offset(offset).to_string();
        let expected = SystemTime::UNIX_EPOCH + Duration::from_secs(time.as_second() as u64);
        assert_eq!(parse_timestamp(&text), Some(expected), "{text}");
        parse_timestamp(&damage_text(random, &text)).is_some()
    });
}

#[test]
fn retry_after_reads_seconds_and_dates_and_survives_damage() {
    // A scripted response counts as received in 1970.
    let wait =
        |value: &str| Response::new(429, "").with_header("Retry-After", value).error().retry_after;
    cases_accepting(3000, |random| {
        let seconds = random.i64(0..YEAR_9000);
        let date = Timestamp::from_second(seconds).unwrap().strftime("%a, %d %b %Y %T GMT");
        let text = pick(random, &[format!(" {seconds} "), date.to_string()]);
        assert_eq!(wait(&text), Some(Duration::from_secs(seconds as u64)), "{text}");
        wait(&damage_text(random, &text)).is_some()
    });
}
