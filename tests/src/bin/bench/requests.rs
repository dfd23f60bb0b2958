//! API requests, as the API server counts them.

use std::collections::BTreeMap;

use rootstock_tests::harness::{Api, Method, text};

/// Leases are counted apart by convention. The rest is asked for by the API server itself, or by
/// a kubelet, and the host's role allows none of it.
const UNCOUNTED: [&str; 11] = [
    "",
    "leases",
    "endpoints",
    "endpointslices",
    "ipaddresses",
    "limitranges",
    "namespaces",
    "resourcequotas",
    "selfsubjectreviews",
    "servicecidrs",
    "services",
];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Request {
    verb: String,
    /// Such as `machines` or `machines/status`.
    resource: String,
    code: String,
}

impl Request {
    pub fn new(verb: &str, resource: &str, subresource: &str, code: &str) -> Self {
        let resource = match subresource {
            "" => resource.to_owned(),
            _ => format!("{resource}/{subresource}"),
        };
        Self { verb: verb.into(), resource, code: code.into() }
    }

    fn is_read(&self) -> bool {
        matches!(self.verb.as_str(), "GET" | "LIST")
    }
}

#[derive(Clone, Default)]
pub struct Requests(BTreeMap<Request, u64>);

impl Requests {
    /// All that the API server has answered and that the host might have sent.
    pub async fn served(api: &Api) -> Self {
        let page = api.send(Method::GET, "/metrics", None).await.expect("the API server's metrics");
        let mut served = Self::default();
        for (request, count) in text(&page).lines().filter_map(sample) {
            served.add(request, count);
        }
        assert!(!served.0.is_empty(), "the API server has no apiserver_request_total");
        served
    }

    pub fn add(&mut self, request: Request, count: u64) {
        *self.0.entry(request).or_default() += count;
    }

    pub fn without(mut self, others: &Self) -> Self {
        self.0.retain(|request, count| {
            *count = count.saturating_sub(others.0.get(request).copied().unwrap_or(0));
            *count > 0
        });
        self
    }

    pub fn reads(&self) -> u64 {
        self.0.iter().filter(|(request, _)| request.is_read()).map(|(_, count)| count).sum()
    }

    pub fn writes(&self) -> u64 {
        self.0.values().sum::<u64>() - self.reads()
    }

    /// By names like `PATCH machines/status 409`.
    pub fn named(&self) -> BTreeMap<String, u64> {
        let name = |it: &Request| format!("{} {} {}", it.verb, it.resource, it.code);
        self.0.iter().map(|(request, count)| (name(request), *count)).collect()
    }
}

fn sample(line: &str) -> Option<(Request, u64)> {
    let (labels, count) = line.strip_prefix("apiserver_request_total{")?.split_once("\"} ")?;
    let labels: BTreeMap<_, _> =
        labels.split("\",").filter_map(|it| it.split_once("=\"")).collect();
    let [verb, resource, subresource, code] =
        ["verb", "resource", "subresource", "code"].map(|name| labels[name]);
    // A watch is counted only when it ends, and most are the API server's own.
    let is_counted =
        verb != "WATCH" && !UNCOUNTED.contains(&resource) && (verb, resource) != ("POST", "nodes");
    let count = count.parse::<f64>().expect("a number") as u64;
    is_counted.then(|| (Request::new(verb, resource, subresource, code), count))
}
