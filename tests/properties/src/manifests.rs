//! The files that `rootstock validate` reads.

#[path = "../../../host/cli/src/validate/documents.rs"]
mod documents;

use serde_json::{Value, json};

use crate::dice::*;

fn read(bytes: &[u8]) -> anyhow::Result<Vec<Value>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    documents::read(file.path())
}

fn saved(random: &mut Rng, text: &str) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    match random.u8(..4) {
        0 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        1 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        2 => marked.into(),
        _ => text.into(),
    }
}

#[test]
fn documents_read_the_same_as_json_and_yaml_in_every_encoding() {
    cases(500, |random| {
        let bodies: Vec<_> = (0..random.usize(1..4)).map(|_| value(random, 3)).collect();
        let expected: Vec<_> = bodies.iter().map(|body| json!({"body": body})).collect();
        let text: String = match random.bool() {
            true => expected.iter().map(|document| format!("{document:#}\n")).collect(),
            false => bodies.iter().map(|body| format!("---\nbody: {body}\n")).collect(),
        };
        // YAML has no raw byte-order mark within a document.
        let text = text.replace('\u{feff}', "\\uFEFF").replace('\n', pick(random, &["\n", "\r\n"]));
        assert_eq!(read(&saved(random, &text)).expect(&text), expected, "{text}");
    });
}

#[test]
fn a_damaged_file_is_read_or_refused_without_quoting_a_secret() {
    const SOUND: &str = "kind: Secret\nmetadata: &m {name: s}\nstringData:\n  key: hush-hush-hush\n\
        ---\nkind: List\nitems:\n- metadata: &n {name: c}\n  a: |\n    text\n- metadata: {<<: *n}\n";
    cases_accepting(1500, |random| {
        let bytes = saved(random, SOUND);
        let Err(error) = read(&damage_bytes(random, &bytes)) else { return true };
        assert!(!format!("{error:#}").contains("hush-hush-hush"), "{error:#}");
        false
    });
}
