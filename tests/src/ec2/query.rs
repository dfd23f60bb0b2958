//! A request's parameters, and how one is refused.

use std::collections::BTreeMap;

use rootstock_devcluster::simulator::Refusal;

/// The caller's mistake.
pub fn bad_request(code: &str, message: impl Into<String>) -> Refusal {
    Refusal::new(400, code, message)
}

/// Dotted names, such as `Filter.1.Value.2`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query(pub BTreeMap<String, String>);

impl Query {
    pub fn parse(form: &[u8]) -> Self {
        Self(form_urlencoded::parse(form).into_owned().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn required(&self, name: &str) -> Result<&str, Refusal> {
        self.get(name).ok_or_else(|| bad_request("MissingParameter", name))
    }

    pub fn number(&self, name: &str) -> Result<Option<u32>, Refusal> {
        let number = self.get(name).map(str::parse).transpose();
        number.map_err(|_| bad_request("InvalidParameterValue", name))
    }

    /// `NAME.1`, `NAME.2` and so on.
    pub fn values(&self, name: &str) -> Vec<&str> {
        (1..).map_while(|number| self.get(&format!("{name}.{number}"))).collect()
    }

    /// What lies below `NAME.1.`, `NAME.2.` and so on.
    pub fn members(&self, name: &str) -> Vec<Self> {
        let member = |number| {
            let prefix = format!("{name}.{number}.");
            let below = self.0.range(prefix.clone()..).map_while(|(name, value)| {
                Some((name.strip_prefix(&prefix)?.to_owned(), value.clone()))
            });
            Some(Self(below.collect())).filter(|member| !member.is_empty())
        };
        (1..).map_while(member).collect()
    }
}
