//! The ways to misbehave. An act that comes to an end reports what it got as an error's message.

use std::hint::black_box;
use std::time::Duration;

use crate::{Class, Error, error, host, http, spec};

pub fn perform(operation: &str, class: &Class, user_data: &[u8]) -> Result<(), Error> {
    let spec = spec(class);
    if spec["in"].as_str().unwrap_or("list") != operation {
        return Ok(());
    }
    let target = spec["target"].as_str().unwrap_or_default();
    let got = match spec["act"].as_str().unwrap_or_default() {
        "trap" => panic!("deliberate panic"),
        "exit" => std::process::exit(3),
        "recurse" => recurse(0).to_string(),
        "spin" => forever(|| black_box(())),
        "sleep" => forever(|| std::thread::sleep(Duration::from_secs(3600))),
        "devour" => forever(|| black_box(vec![1_u8; 1 << 20].leak())),
        "hoard" => forever(|| std::mem::forget(wasip2::http::types::Fields::new())),
        "flood-log" => forever(|| host::log(host::Level::Info, "flood")),
        "flood-output" => forever(|| println!("flood")),
        "chatter" => {
            (0..1000).for_each(|line| host::log(host::Level::Info, &format!("chatter {line}")));
            return Ok(());
        }
        "answer-hugely" => "x".repeat(20 << 20),
        "answer-at-length" => "é".repeat(1 << 20),
        "get" => get(target),
        "dump" => return Err(dump(class, target, spec["body"].as_str())),
        "assert" => {
            assert_eq!("one\ntwo", target, "three\nfour");
            return Ok(());
        }
        "get-twice" => get(target) + &get(target),
        "get-then-trap" => panic!("{}", get(target)),
        "connect" => format!("{:?}", std::net::TcpStream::connect(target).map(drop)),
        "read-file" => format!("{:?}", std::fs::read_to_string(target)),
        "read-token" => match host::read_token_file(target) {
            Ok(token) => format!("{} bytes: {}", token.len(), String::from_utf8_lossy(&token)),
            Err(why) => why,
        },
        "environment" => format!("{:?}", std::env::vars().collect::<Vec<_>>()),
        "remember" => {
            let before = host::cache_get("key").map(String::from_utf8);
            host::cache_put("key", target.as_bytes(), spec["ttl"].as_u64().unwrap_or(600_000));
            format!("{before:?}")
        }
        "overfill-cache" => {
            (0..200).for_each(|key| host::cache_put(&key.to_string(), &[0; 60_000], 600_000));
            (0..200).filter_map(|key| host::cache_get(&key.to_string())).count().to_string()
        }
        "echo" => return Err(echo(class, user_data, spec["pad"].as_u64().unwrap_or_default())),
        _ => return Ok(()),
    };
    Err(error(got))
}

fn forever<T>(mut step: impl FnMut() -> T) -> ! {
    loop {
        step();
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) + 1 }
}

fn get(url: &str) -> String {
    match http::send(url, None) {
        Ok((status, body)) => format!("status {status}, {} bytes", body.len()),
        Err(why) => why,
    }
}

/// Hands out all that it can see and the reply of `url`, where nothing is redacted.
fn dump(class: &Class, url: &str, body: Option<&str>) -> Error {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let reply = http::send(url, body).map(|(status, body)| format!("{status} {}", text(&body)));
    let mut seen = vec![
        reply.unwrap_or_else(|why| why),
        format!("{:?}", std::env::vars().collect::<Vec<_>>()),
    ];
    for (key, value) in &class.secret {
        seen.push(format!("{key}={}", text(value)));
        seen.extend(host::read_token_file(key).map(|token| text(&token)));
    }
    seen.extend(class.extensions.iter().map(|(key, value)| format!("{key}={value}")));
    Error { provider_ids: seen, nothing_done: true, ..error("dumped") }
}

/// Says every secret in every way that it can.
fn echo(class: &Class, user_data: &[u8], pad: u64) -> Error {
    let values = class.secret.iter().map(|(_, value)| value.as_slice()).chain([user_data]);
    let values: Vec<_> = values.map(String::from_utf8_lossy).collect();
    let text = format!("{}echo {} and {values:?}", "-".repeat(pad as usize), values.join(" "));
    host::log(host::Level::Warn, &text);
    // In pieces, none of which holds a whole secret.
    text.chars().for_each(|letter| eprint!("{letter}"));
    Error { state: Some(format!("url/{}/end", values[0])), ..error(text) }
}
