//! One blocking exchange over `wasi:http`.

use wasip2::{
    http::{
        outgoing_handler,
        types::{self, ErrorCode, Fields, IncomingResponse, OutgoingBody, OutgoingRequest, Scheme},
    },
    io::streams::StreamError,
};

use crate::{Code, Error, Method, Request, Response, Result, http::Target};

/// The most that WASI lets one blocking write carry.
const WRITE_CHUNK: usize = 4096;
const READ_CHUNK: u64 = 64 * 1024;

pub fn send(request: &Request) -> Result<Response> {
    let target = request.target()?;
    let fail = |code| failure(target.authority, code);
    let outgoing = head(request, &target).map_err(|part| {
        let message = format!("a request to {} has an invalid {part}", target.authority);
        Error::new(Code::InvalidArgument, message).nothing_done()
    })?;
    let body = outgoing.body().expect("the body is taken once");
    let pending = outgoing_handler::handle(outgoing, None).map_err(fail)?;
    write(body, &request.body);
    pending.subscribe().block();
    let incoming = pending.get().and_then(Result::ok).expect("a ready reply is taken once");
    read(&incoming.map_err(fail)?).map_err(|why| {
        Error::unavailable(format!("the reply of {} broke off: {why}", target.authority))
    })
}

/// The error names the part that WASI refused.
fn head(request: &Request, target: &Target) -> Result<OutgoingRequest, String> {
    let headers = Fields::new();
    let sends_body = !request.body.is_empty()
        || matches!(request.method, Method::Post | Method::Put | Method::Patch);
    let length = sends_body.then(|| ("content-length".into(), request.body.len().to_string()));
    for (name, value) in request.headers.iter().chain(&length) {
        headers.set(name, &[value.clone().into_bytes()]).map_err(|_| format!("header {name}"))?;
    }
    let method = match request.method {
        Method::Get => types::Method::Get,
        Method::Head => types::Method::Head,
        Method::Post => types::Method::Post,
        Method::Put => types::Method::Put,
        Method::Patch => types::Method::Patch,
        Method::Delete => types::Method::Delete,
    };
    let scheme = if target.secure { Scheme::Https } else { Scheme::Http };
    let path =
        format!("/{}", target.path_and_query.strip_prefix('/').unwrap_or(target.path_and_query));
    let outgoing = OutgoingRequest::new(headers);
    outgoing.set_method(&method).map_err(|()| "method")?;
    outgoing.set_scheme(Some(&scheme)).map_err(|()| "scheme")?;
    outgoing.set_authority(Some(target.authority)).map_err(|()| "host")?;
    outgoing.set_path_with_query(Some(&path)).map_err(|()| "path")?;
    Ok(outgoing)
}

/// A failed write is not reported: the reply, or the reason for its absence, says more.
fn write(body: OutgoingBody, bytes: &[u8]) {
    let stream = body.write().expect("the stream is taken once");
    let written =
        bytes.chunks(WRITE_CHUNK).all(|chunk| stream.blocking_write_and_flush(chunk).is_ok());
    drop(stream);
    if written {
        let _ = OutgoingBody::finish(body, None);
    }
}

fn read(incoming: &IncomingResponse) -> Result<Response, String> {
    let mut response = Response::new(incoming.status(), "");
    for (name, value) in incoming.headers().entries() {
        response = response.with_header(&name, String::from_utf8_lossy(&value));
    }
    let body = incoming.consume().expect("the body is taken once");
    let stream = body.stream().expect("the stream is taken once");
    loop {
        match stream.blocking_read(READ_CHUNK) {
            Ok(chunk) => response.body.extend(chunk),
            Err(StreamError::Closed) => return Ok(response),
            Err(StreamError::LastOperationFailed(error)) => return Err(error.to_debug_string()),
        }
    }
}

fn failure(host: &str, code: ErrorCode) -> Error {
    let unsent =
        |why: &str| Error::unavailable(format!("cannot reach {host}: {why}")).nothing_done();
    let unanswered = |why: &str| Error::unavailable(format!("no reply from {host}: {why}"));
    match code {
        ErrorCode::HttpRequestDenied | ErrorCode::DestinationIpProhibited => {
            unsent("the driver is not allowed to").with_code(Code::PermissionDenied)
        }
        ErrorCode::DnsTimeout | ErrorCode::DnsError(_) | ErrorCode::DestinationNotFound => {
            unsent("its name does not resolve")
        }
        ErrorCode::ConnectionRefused => unsent("the connection was refused"),
        ErrorCode::TlsCertificateError => unsent("its certificate is not trusted"),
        ErrorCode::ConnectionTimeout
        | ErrorCode::ConnectionReadTimeout
        | ErrorCode::ConnectionWriteTimeout
        | ErrorCode::HttpResponseTimeout => unanswered("timed out"),
        ErrorCode::ConnectionTerminated | ErrorCode::HttpResponseIncomplete => {
            unanswered("the connection was closed")
        }
        ErrorCode::InternalError(Some(why)) => unanswered(&why),
        other => unanswered(&other.to_string()),
    }
}
