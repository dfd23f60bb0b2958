//! Patterns that match many VMs' names, and no other.

/// Compute Engine refuses a filter of over 4 KB.
const LONGEST_PATTERN: usize = 3500;

/// RE2 patterns that between them match `names`, each of which must have passed `is_name`. The
/// Machines of a set differ only in their last word, so what comes before is spelt once.
pub fn patterns(names: &[&str]) -> Vec<String> {
    let split = |name: &&str| {
        let (stem, word) = name.split_at(name.rfind('-').map_or(0, |at| at + 1));
        (stem.to_owned(), word.to_owned())
    };
    let mut patterns: Vec<String> = Vec::new();
    let mut last_stem = String::new();
    for (stem, word) in std::collections::BTreeSet::from_iter(names.iter().map(split)) {
        let has_room = |it: &&mut String| it.len() + stem.len() + word.len() + 3 <= LONGEST_PATTERN;
        match patterns.last_mut().filter(has_room) {
            Some(pattern) if stem == last_stem => {
                pattern.insert_str(pattern.len() - 1, &format!("|{word}"));
            }
            Some(pattern) => *pattern += &format!("|{stem}({word})"),
            None => patterns.push(format!("{stem}({word})")),
        }
        last_stem = stem;
    }
    patterns
}
