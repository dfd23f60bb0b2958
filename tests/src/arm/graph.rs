//! Resource Graph, with a small part of its query language. What it cannot read, it refuses.

use std::time::Duration;

use jiff::Timestamp;
use rootstock_devcluster::simulator::Refusal;
use serde_json::{Map, Value, json};

use super::account::{Account, SUBSCRIPTION};
use super::call::{Call, Outcome, Reply, Request};

#[derive(Debug, PartialEq)]
enum Token {
    Word(String),
    Text(String),
}
use Token::{Text, Word};

impl Account {
    pub(super) fn query(&self, request: &Request, lag: Duration) -> Outcome {
        let query = request.body["query"].as_str().unwrap_or_default();
        let invalid = || Refusal::new(400, "BadRequest", format!("Query is invalid: {query}"));
        let options = &request.body["options"];
        if request.body["subscriptions"] != json!([SUBSCRIPTION]) {
            return Err(Refusal::new(403, "AccessDenied", "No such subscription."));
        }
        let rows = match request.call {
            Call::QueryHealth => run(query, "HealthResources", self.annotations()),
            _ => run(query, "Resources", self.indexed(lag)),
        };
        let rows = rows.ok_or_else(invalid)?;
        let number = page_number(request).ok_or_else(invalid)?;
        let size = self.settings.page_size.min(options["$top"].as_u64().unwrap_or(100) as usize);
        let skip = number.saturating_sub(1) * size;
        let page: Vec<&Value> = rows.iter().skip(skip).take(size).collect();
        let more = skip + page.len() < rows.len();
        let pageable = page.iter().all(|row| row.get("id").is_some());
        let mut body = json!({
            "totalRecords": rows.len(),
            "count": page.len(),
            "resultTruncated": (more && !pageable).to_string(),
            "data": page,
        });
        if more && pageable {
            body["$skipToken"] = json!((number + 1).to_string());
        }
        Ok(Reply::new(200, body))
    }

    fn annotations(&self) -> Vec<Value> {
        let rows = self.resources.values().filter_map(|vm| {
            Some(json!({
                "id": format!("{}/providers/Microsoft.ResourceHealth/resourceAnnotations/current", vm.id),
                "type": "microsoft.resourcehealth/resourceannotations",
                "resourceGroup": vm.group().to_lowercase(),
                "properties": {"annotationName": vm.health_annotation?, "targetResourceId": vm.id},
            }))
        });
        rows.collect()
    }

    /// The rows of `Resources`, newest first, which is no order that a caller may rely on.
    fn indexed(&self, lag: Duration) -> Vec<Value> {
        let horizon = Timestamp::now() - lag;
        let mut known: Vec<_> =
            self.resources.values().filter(|it| it.created <= horizon).collect();
        known.sort_by_key(|resource| std::cmp::Reverse(resource.created));
        let rows = known.into_iter().map(|resource| {
            let mut row = resource.show(false);
            row["type"] = json!(resource.kind.resource_type().to_lowercase());
            row["resourceGroup"] = json!(resource.group().to_lowercase());
            if let Some(power) = &resource.power {
                let view = json!({"powerState": {"code": format!("PowerState/{power}")}});
                row["properties"]["extended"] = json!({"instanceView": view});
            }
            row
        });
        rows.collect()
    }
}

/// A skip token is the number of the page that it leads to.
pub(super) fn page_number(request: &Request) -> Option<usize> {
    request.body["options"]["$skipToken"].as_str().unwrap_or("1").parse().ok()
}

fn run(query: &str, table: &str, mut rows: Vec<Value>) -> Option<Vec<Value>> {
    let tokens = tokenize(query)?;
    let mut stages = tokens.split(|token| *token == word("|"));
    (stages.next()? == [word(table)]).then_some(())?;
    for stage in stages {
        match stage {
            [Word(verb), condition @ ..] if verb == "where" => {
                let verdicts: Option<Vec<bool>> =
                    rows.iter().map(|row| holds(condition, row)).collect();
                let mut verdicts = verdicts?.into_iter();
                rows.retain(|_| verdicts.next() == Some(true));
            }
            [Word(verb), columns @ ..] if verb == "project" => {
                rows = rows.iter().map(|row| project(columns, row)).collect::<Option<_>>()?;
            }
            _ if stage == ["order", "by", "id", "asc"].map(word) => {
                rows.sort_by_key(|row| row["id"].to_string());
            }
            _ => return None,
        }
    }
    Some(rows)
}

fn holds(condition: &[Token], row: &Value) -> Option<bool> {
    let is_operator = |token: &Token| ["=~", "in~", "contains"].map(word).contains(token);
    let (left, right) = condition.split_at(condition.iter().position(is_operator)?);
    let value = evaluate(left, row)?.as_str()?.to_lowercase();
    let equals = |token: &Token| matches!(token, Text(text) if text.to_lowercase() == value);
    match right {
        [Word(operator), text @ Text(_)] if operator == "=~" => Some(equals(text)),
        [Word(operator), Text(text)] if operator == "contains" => {
            Some(value.contains(&text.to_lowercase()))
        }
        [Word(operator), list @ ..] if operator == "in~" => Some(list.iter().any(equals)),
        _ => None,
    }
}

fn project(columns: &[Token], row: &Value) -> Option<Value> {
    let cells = columns.split(|token| *token == word(",")).map(|column| match column {
        [Word(name)] => Some((name.clone(), evaluate(column, row)?)),
        [Word(name), Word(is), value @ ..] if is == "=" => {
            Some((name.clone(), evaluate(value, row)?))
        }
        _ => None,
    });
    cells.collect::<Option<Map<_, _>>>().map(Value::Object)
}

fn evaluate(expression: &[Token], row: &Value) -> Option<Value> {
    match expression {
        [Word(path)] => Some(path.split('.').fold(row, |value, key| &value[key]).clone()),
        [Word(function), _, argument, _] if function == "tostring" => {
            Some(match evaluate(std::slice::from_ref(argument), row)? {
                Value::Null => json!(""),
                Value::String(text) => json!(text),
                other => json!(other.to_string()),
            })
        }
        _ => None,
    }
}

fn tokenize(query: &str) -> Option<Vec<Token>> {
    let mut tokens = Vec::new();
    let mut letters = query.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '\'' => tokens.push(Text(read_text(&mut letters)?)),
            '|' | '(' | ')' | ',' => tokens.push(Word(letter.into())),
            _ if letter.is_whitespace() => {}
            _ => {
                let rest = std::iter::from_fn(|| {
                    letters.next_if(|it| !it.is_whitespace() && !"'|(),".contains(*it))
                });
                tokens.push(Word(std::iter::once(letter).chain(rest).collect()));
            }
        }
    }
    Some(tokens)
}

fn read_text(letters: &mut impl Iterator<Item = char>) -> Option<String> {
    let mut text = String::new();
    loop {
        text.push(match letters.next()? {
            '\'' => return Some(text),
            '\n' | '\r' => return None,
            '\\' => match letters.next()? {
                'n' => '\n',
                'r' => '\r',
                quoted @ ('\\' | '\'') => quoted,
                _ => return None,
            },
            plain => plain,
        });
    }
}

fn word(text: &str) -> Token {
    Word(text.into())
}
