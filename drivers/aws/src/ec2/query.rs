//! One request and its reply, to EC2 or STS.

use rootstock_guest_sdk::{Context, Request, Response, Result};

use super::{Element, Failure, Params, xml};

pub const STS_VERSION: &str = "2011-06-15";

pub fn form(url: String, action: &str, version: &str, params: Params) -> Request {
    let head = [("Action".into(), action.into()), ("Version".into(), version.into())];
    Request::post(url).with_form(head.into_iter().chain(params.into_pairs()))
}

pub fn exchange(context: &Context, action: &str, request: &Request) -> Result<Element, Failure> {
    let response: Response = context.send(request).map_err(|error| error.context(action))?;
    let document = str::from_utf8(&response.body).ok().and_then(xml::parse);
    match document {
        Some(root)
            if response.is_success() && root.name.strip_suffix("Response") == Some(action) =>
        {
            Ok(root)
        }
        document => Err(Failure::of(action, &response, document.as_ref())),
    }
}
