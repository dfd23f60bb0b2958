//! Shows a driver's requests and replies. What the host adds to authenticate them never gets here.

use std::io::{self, Write};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use rootstock_lifecycle::driver::Class;
use rootstock_sandbox::{Tap, without_secrets};

const SHOWN_BYTES: usize = 4096;

pub fn shown(class: &Class) -> Tap {
    let secrets: Arc<[Vec<u8>]> = class.secret.values().map(|value| value.0.clone()).collect();
    Arc::new(move |request, next| {
        let secrets = secrets.clone();
        let show = move |head: String, body: &[u8]| {
            let text = hide(&format!("{head} {}", String::from_utf8_lossy(body)), &secrets);
            let _ = writeln!(io::stderr(), "{}", text.replace(char::is_control, " ").trim_end());
        };
        Box::pin(async move {
            show(format!("> {} {}", request.method(), request.uri()), request.body());
            let reply = next(request).await;
            match &reply {
                Ok(response) => show(format!("< {}", response.status()), response.body()),
                Err(why) => show(format!("< no reply: {why}"), &[]),
            }
            reply
        })
    })
}

/// A driver that signs for itself gets tokens that no Secret has, so fields also go by their names.
fn hide(text: &str, secrets: &[Vec<u8>]) -> String {
    static NAMED: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let name = r"[\w.-]*(?:token|secret|pass|assertion|signature|private_?key|user_?data|custom_?data)[\w.-]*";
        [
            format!(r#"("{name}"\s*:\s*")(?:[^"\\]|\\.)*"#),
            format!("(<{name}>)[^<]*"),
            format!(r"({name}=)[^&\s]*"),
        ]
        .map(|pattern| Regex::new(&format!("(?i){pattern}")).expect("a pattern"))
    });
    let text = NAMED.iter().fold(text.to_owned(), |text, field| {
        field.replace_all(&text, "${1}[redacted]").into_owned()
    });
    without_secrets(&text, &Vec::from_iter(secrets.iter().map(Vec::as_slice)), SHOWN_BYTES)
}

#[cfg(test)]
mod tests {
    #[test]
    fn secrets_are_hidden_by_value_and_by_their_fields_names() {
        let text = r#"a=1&UserData=dXNlcg&b=hush-hush {"access_token": "x\"y", "c": "d"} <SessionToken>z</SessionToken>"#;
        assert_eq!(
            super::hide(text, &["hush-hush".into()]),
            r#"a=1&UserData=[redacted]&b=[redacted] {"access_token": "[redacted]", "c": "d"} <SessionToken>[redacted]</SessionToken>"#
        );
    }
}
