//! One HTTP request.

use wasip2::http::outgoing_handler::handle;
use wasip2::http::types::{Fields, Method, OutgoingBody, OutgoingRequest, Scheme};
use wasip2::io::streams::StreamError;

/// A GET, or a POST of JSON. Gives the status and the body.
pub fn send(url: &str, json: Option<&str>) -> Result<(u16, Vec<u8>), String> {
    let (scheme, rest) = url.split_once("://").ok_or("no URL")?;
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let headers = Fields::from_list(&[("content-type".into(), b"application/json".into())]);
    let request = OutgoingRequest::new(headers.unwrap());
    request.set_method(if json.is_some() { &Method::Post } else { &Method::Get }).unwrap();
    request
        .set_scheme(Some(if scheme == "http" { &Scheme::Http } else { &Scheme::Https }))
        .unwrap();
    request.set_authority(Some(authority)).map_err(|()| "bad authority")?;
    request.set_path_with_query(Some(if path.is_empty() { "/" } else { path })).unwrap();
    let body = request.body().unwrap();
    let pending = handle(request, None).map_err(|code| format!("{code:?}"))?;
    let stream = body.write().unwrap();
    // A refusal shows in the response.
    let mut chunks = json.unwrap_or_default().as_bytes().chunks(4096);
    let _ = chunks.try_for_each(|chunk| stream.blocking_write_and_flush(chunk));
    drop(stream);
    let _ = OutgoingBody::finish(body, None);
    pending.subscribe().block();
    let response = pending.get().unwrap().unwrap().map_err(|code| format!("{code:?}"))?;
    let body = response.consume().unwrap();
    let (stream, mut bytes) = (body.stream().unwrap(), Vec::new());
    loop {
        match stream.blocking_read(1 << 16) {
            // Keeps only the start, so that the host's limit is met before this memory's.
            Ok(chunk) if bytes.len() < 1 << 20 => bytes.extend(chunk),
            Ok(_) => {}
            Err(StreamError::Closed) => return Ok((response.status(), bytes)),
            Err(StreamError::LastOperationFailed(error)) => return Err(error.to_debug_string()),
        }
    }
}
