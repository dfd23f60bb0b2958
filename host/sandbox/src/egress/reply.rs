//! A response on its way to the driver: bounded, and without the token that it may echo.

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{HeaderMap, Response};
use http_body::Frame;
use http_body_util::{BodyExt, BodyStream, LengthLimitError, Limited, StreamBody};
use memchr::memmem;
use tokio::sync::OwnedSemaphorePermit;
use wasmtime_wasi_http::{Error, WasiBody};

const MAX_RESPONSE_BYTES: usize = 32 << 20;

/// The slot is given back when the body has ended or is dropped.
pub(super) fn for_driver(
    response: reqwest::Response,
    secrets: Vec<String>,
    slot: OwnedSemaphorePermit,
) -> Response<WasiBody> {
    let (mut head, body) = Response::from(response).into_parts();
    let frames = Limited::new(body, MAX_RESPONSE_BYTES).map_err(|error| {
        match error.is::<LengthLimitError>() {
            true => Error::HttpResponseBodySize(Some(MAX_RESPONSE_BYTES as u64)),
            false => Error::HttpResponseIncomplete,
        }
    });
    let mut scrubber = Scrubber { secrets, held: Vec::new() };
    scrubber.clean_headers(&mut head.headers);
    let mut slot = Some(slot);
    let frames =
        BodyStream::new(frames).map(Some).chain(stream::iter([None])).flat_map(move |frame| {
            slot.take_if(|_| frame.is_none());
            stream::iter(match frame {
                Some(Ok(frame)) => scrubber.pass(Some(frame)).map(Ok).collect(),
                None => scrubber.pass(None).map(Ok).collect(),
                Some(Err(error)) => vec![Err(error)],
            })
        });
    Response::from_parts(head, StreamBody::new(frames).boxed_unsync())
}

/// Overwrites secrets in place, so that lengths stay true.
struct Scrubber {
    secrets: Vec<String>,
    /// The last bytes so far, which may be the start of a secret.
    held: Vec<u8>,
}

impl Scrubber {
    /// None is the end.
    fn pass(&mut self, frame: Option<Frame<Bytes>>) -> impl Iterator<Item = Frame<Bytes>> + use<> {
        let (data, trailers) = match frame.map(Frame::into_data) {
            Some(Ok(data)) => (self.clean_data(data), None),
            end => (
                std::mem::take(&mut self.held).into(),
                end.and_then(|it| it.err()?.into_trailers().ok()),
            ),
        };
        let trailers = trailers.map(|mut trailers| {
            self.clean_headers(&mut trailers);
            Frame::trailers(trailers)
        });
        (!data.is_empty()).then(|| Frame::data(data)).into_iter().chain(trailers)
    }

    fn clean_data(&mut self, data: Bytes) -> Bytes {
        let Some(longest) = self.secrets.iter().map(String::len).max() else { return data };
        let mut text = std::mem::take(&mut self.held);
        text.extend_from_slice(&data);
        for secret in &self.secrets {
            for start in Vec::from_iter(memmem::find_iter(&text, secret)) {
                text[start..][..secret.len()].fill(b'*');
            }
        }
        self.held = text.split_off(text.len().saturating_sub(longest - 1));
        text.into()
    }

    fn clean_headers(&self, headers: &mut HeaderMap) {
        for value in headers.values_mut() {
            if self.secrets.iter().any(|it| memmem::find(value.as_bytes(), it.as_bytes()).is_some())
            {
                *value = http::HeaderValue::from_static("[redacted]");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_found_wherever_the_chunks_end() {
        for size in 1..30 {
            let mut scrubber = Scrubber { secrets: vec!["secret".into()], held: Vec::new() };
            let chunks = b"secret, and a secretsecret sec".chunks(size);
            let frames = chunks.map(|it| Some(Frame::data(Bytes::from_static(it)))).chain([None]);
            let passed =
                frames.flat_map(|it| scrubber.pass(it)).flat_map(|it| it.into_data().unwrap());
            assert_eq!(Vec::from_iter(passed), b"******, and a ************ sec");
        }
    }
}
