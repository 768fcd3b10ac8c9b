//! Writes the answer to a request. A file of any size takes no more memory than a stream's window.

use std::io;
use std::ops::Range;

use solid_protocol::http::{Body, Writer};
use solid_protocol::{Failure, Kind, Message, Payload, Port, StreamSender};

use crate::files::{Asset, CHUNK_BYTES};
use crate::request::Request;
use crate::rules::{HeaderList, HeaderRules};
use crate::{content_type, range};

const REVALIDATE: &str = "public, max-age=0, must-revalidate";

pub fn without_body(status: u16, headers: &HeaderList) -> Message {
    with_headers(Writer::response(status, "", Body::NONE), headers).finish()
}

fn with_headers(mut writer: Writer, headers: &HeaderList) -> Writer {
    headers.iter().for_each(|(name, value)| writer.header(name, value));
    writer
}

pub fn with_file(request: &Request, path: &str, status: u16, asset: Asset, rules: &HeaderRules) -> io::Result<Message> {
    let (etag, range) = (format!("\"{:032x}\"", asset.hash()?), request.header("range"));
    let mut headers = HeaderList::with_capacity(8);
    headers.extend([("etag", etag.as_str().into()), ("cf-cache-status", "HIT".into())]);
    headers.extend(content_type::of(path).map(|content_type| ("content-type", content_type.into())));
    if range.is_none() && request.header("authorization").is_none() {
        headers.push(("cache-control", REVALIDATE.into()));
    }
    rules.apply(request, &mut headers);
    if request.header("if-none-match").is_some_and(|held| held.strip_prefix("W/").unwrap_or(held) == etag) {
        return Ok(without_body(304, &headers));
    }

    let length_bytes = asset.length_bytes;
    let has_coding = headers.iter().any(|(name, _)| *name == "content-encoding");
    // A file that is named as compressed must not be compressed again.
    let needs_encoding = has_coding && !path.ends_with(".gz") && !path.ends_with(".br");
    if request.head.method == "HEAD" {
        if request.head.is_from_client && !has_coding {
            headers.push(("content-length", length_bytes.to_string().into()));
        }
        return Ok(without_body(status, &headers));
    }

    // Workers code expects whole files, and some of it cuts ranges from them itself.
    let takes_part = request.head.is_from_client && status == 200 && !has_coding;
    let range = range.filter(|_| takes_part && request.header("if-range").is_none_or(|held| held == etag));
    let (status, part) = match range.and_then(|range| range::parse(range, length_bytes)) {
        None => (status, 0..length_bytes),
        Some(part) if part.is_empty() => {
            headers.push(("content-range", format!("bytes */{length_bytes}").into()));
            return Ok(without_body(416, &headers));
        }
        Some(part) => {
            let content_range = format!("bytes {}-{}/{length_bytes}", part.start, part.end - 1);
            headers.extend([("content-range", content_range.into()), ("accept-ranges", "bytes".into())]);
            (206, part)
        }
    };
    let writer = with_headers(Writer::response(status, "", body(asset, part)?), &headers);
    Ok(if needs_encoding { writer.with_encoding_pending() } else { writer }.finish())
}

fn body(asset: Asset, part: Range<u64>) -> io::Result<Body> {
    let length_bytes = part.end - part.start;
    if length_bytes <= CHUNK_BYTES {
        return Ok(Body::Whole(Payload::Bytes(asset.read(part)?.into())));
    }
    let (near, far) = Port::pair();
    tokio::task::spawn_local(stream(asset, part, StreamSender::new(near)));
    Ok(Body::Stream { port: far, length_bytes: Some(length_bytes) })
}

async fn stream(asset: Asset, part: Range<u64>, mut sender: StreamSender) {
    for chunk in Asset::chunks(part) {
        if !sender.wait_for_credit().await {
            return;
        }
        match asset.read(chunk) {
            Ok(bytes) => sender.send(bytes.into()),
            Err(cause) => return sender.finish(Failure::error(format_args!("Cannot read a static asset: {cause}"))),
        }
    }
    sender.finish(Message::new(Kind::End));
}
