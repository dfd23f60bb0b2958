//! Which requests get the credential, and which are closed because they could mint another.

use percent_encoding::percent_decode_str;
use url::Url;

const CALLER_IDENTITY: &[u8] = b"Action=GetCallerIdentity&Version=2011-06-15";
/// What makes credentials, where one endpoint stands for all of AWS.
const MINTING: [&str; 4] = ["assume", "getsessiontoken", "getfederationtoken", "createaccesskey"];

#[derive(Debug, PartialEq)]
pub(crate) enum Passage<'a> {
    /// Another host that the operator has granted.
    Plain,
    /// With the service's name, for SigV4.
    Api(&'a str),
    Closed,
}

/// Each URL stands for all below it.
#[derive(Clone, Default)]
pub(super) struct Places {
    pub apis: Vec<(Url, String)>,
    pub token_services: Vec<Url>,
    /// It may be asked whose the credentials are, and nothing else.
    pub sts: Option<Url>,
}

impl Places {
    /// Where an API and a token service share an origin, the longer path decides.
    pub fn passage(&self, url: &Url, body: &[u8]) -> Passage<'_> {
        let path = segments(url);
        let depth = |place: &Url| {
            let base = (place.origin() == url.origin()).then(|| segments(place))?;
            path.starts_with(&base).then_some(base.len())
        };
        let apis =
            self.apis.iter().rev().filter_map(|(place, service)| Some((depth(place)?, service)));
        let api = apis.max_by_key(|(depth, _)| *depth);
        let closed = self.token_services.iter().filter_map(depth).max();
        let is_sts = self.sts.as_ref().and_then(depth).is_some();
        match api {
            _ if is_sts && body == CALLER_IDENTITY && url.query().is_none() => Passage::Api("sts"),
            Some((depth, _)) if closed >= Some(depth) => Passage::Closed,
            // A server may resolve what the URL's parser has left encoded.
            Some(_)
                if path.iter().any(|it| it.starts_with("..")) || (is_sts && mints(url, body)) =>
            {
                Passage::Closed
            }
            Some((_, service)) => Passage::Api(service),
            None if is_sts || closed.is_some() => Passage::Closed,
            None => Passage::Plain,
        }
    }
}

fn segments(url: &Url) -> Vec<String> {
    let path = percent_decode_str(url.path()).decode_utf8_lossy().to_lowercase();
    path.split(['/', '\\']).filter(|it| !matches!(*it, "" | ".")).map(str::to_owned).collect()
}

fn mints(url: &Url, body: &[u8]) -> bool {
    let pairs = url.query_pairs().chain(form_urlencoded::parse(body));
    let mut actions = pairs.filter(|(name, _)| name == "Action").map(|(_, it)| it.to_lowercase());
    actions.any(|action| MINTING.iter().any(|start| action.starts_with(start)))
}

#[cfg(test)]
mod tests {
    use super::Passage::*;
    use super::*;

    #[test]
    fn a_token_service_is_closed_however_its_path_is_spelt() {
        let url = |text: &str| Url::parse(text).unwrap();
        let places = Places {
            apis: vec![
                (url("https://a.test"), "root".into()),
                (url("https://b.test/nova/v2"), "nova".into()),
            ],
            token_services: vec![url("https://a.test/identity"), url("https://b.test")],
            sts: None,
        };
        for (asked, passage) in [
            ("https://a.test/servers", Api("root")),
            ("https://a.test/identity/v3/auth/tokens", Closed),
            ("https://a.test//IDENTITY%2Fv3", Closed),
            ("https://a.test/%69dentity", Closed),
            ("https://a.test/x%2f..%2fidentity", Closed),
            ("https://a.test/x/..;/identity", Closed),
            ("https://b.test/nova/v2/servers", Api("nova")),
            ("https://b.test/nova/v22", Closed),
            ("http://a.test/servers", Plain),
            ("https://a.test:8443/servers", Plain),
        ] {
            assert_eq!(places.passage(&url(asked), b""), passage, "{asked}");
        }
    }
}
