//! How an HTTP request or response is laid out in a [`Message`]. `js-api/src/http/wire.ts` mirrors it.
//!
//! `head` is a few fields with a line feed between them, followed by `\n<name in lower case>:<value>` for each header,
//! so that JavaScript can search or forward the headers without taking them apart.
//!
//! | Kind | Fields | `code` | `ports` |
//! |---|---|---|---|
//! | `Request` | method, URL, `cf`, framing | flags | reply, then the body's stream |
//! | `Response` | reason phrase, framing | status and flags | the body's stream, or a WebSocket |
//!
//! The framing is empty when the body is the message's own. Otherwise it is the stream's length in bytes, or `?`.
//! `cf` is empty, a JSON object, or `=` and the client's `Accept-Encoding` for the placeholder that `dev` gives.

use std::fmt::Write;

use crate::{Kind, Message, Payload, Port};

/// The reply goes to a socket, so a failure carries its stack as text in place of the thrown value.
const FROM_CLIENT: u32 = 1;
const SWITCHING_PROTOCOLS: u16 = 101;
const STATUS_MASK: u32 = 0xffff;
/// The body is plain, and whoever writes it to a socket has to apply its `Content-Encoding`.
const ENCODING_PENDING: u32 = 1 << 16;

#[derive(Debug)]
pub enum Body {
    /// [`Payload::None`] is no body at all, which differs from an empty one.
    Whole(Payload),
    /// Speaks `Data`, then `End` or `Throw`, against `Credit`.
    Stream { port: Port, length_bytes: Option<u64> },
}

impl Body {
    pub const NONE: Self = Self::Whole(Payload::None);

    fn take(message: &mut Message, framing: &str) -> Option<Self> {
        Some(match framing {
            "" => Self::Whole(std::mem::take(&mut message.body)),
            _ => Self::Stream { port: message.ports.pop()?, length_bytes: framing.parse().ok() },
        })
    }
}

/// Builds a request or a response. No part may contain a line feed.
pub struct Writer(Message);

impl Writer {
    /// A client's request. `url` and `cf` are given in pieces, to be joined.
    pub fn request(method: &str, url: &[&str], cf: &[&str], body: Body, reply: Port) -> Self {
        let mut message =
            Message { code: FROM_CLIENT, head: String::with_capacity(512), ..Message::new(Kind::Request) };
        message.head.extend([method, "\n"]);
        message.head.extend(url.iter().copied());
        message.head.push('\n');
        message.head.extend(cf.iter().copied());
        message.head.push('\n');
        message.ports.push(reply);
        Self::framed(message, body)
    }

    pub fn response(status: u16, reason: &str, body: Body) -> Self {
        Self::framed(Message { code: status.into(), head: format!("{reason}\n"), ..Message::new(Kind::Response) }, body)
    }

    /// A 101 response, with the caller's end of a WebSocket.
    pub fn upgrade(reason: &str, socket: Port) -> Self {
        let mut writer = Self::response(SWITCHING_PROTOCOLS, reason, Body::NONE);
        writer.0.ports.push(socket);
        writer
    }

    fn framed(mut message: Message, body: Body) -> Self {
        match body {
            Body::Whole(payload) => message.body = payload,
            Body::Stream { port, length_bytes } => {
                message.ports.push(port);
                match length_bytes {
                    Some(length) => write!(message.head, "{length}").expect("a string takes any text"),
                    None => message.head.push('?'),
                }
            }
        }
        Self(message)
    }

    pub fn header(&mut self, lower_case_name: &str, value: &str) {
        self.0.head.extend(["\n", lower_case_name, ":", value]);
    }

    /// For a response whose body is plain, and has yet to get its `Content-Encoding`.
    pub fn with_encoding_pending(mut self) -> Self {
        self.0.code |= ENCODING_PENDING;
        self
    }

    pub fn finish(self) -> Message {
        self.0
    }
}

/// Takes the WebSocket out of a 101 response.
pub fn take_socket(message: &mut Message) -> Option<Port> {
    let is_upgrade = message.kind == Kind::Response && message.code & STATUS_MASK == u32::from(SWITCHING_PROTOCOLS);
    if is_upgrade { message.ports.pop() } else { None }
}

/// The headers of a received message.
#[derive(Clone, Copy, Debug)]
pub struct Headers<'a>(&'a str);

impl<'a> Headers<'a> {
    pub fn iter(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.split('\n').filter_map(|line| line.split_once(':'))
    }
}

/// What can be read of a request while it stays whole.
pub struct RequestHead<'a> {
    pub method: &'a str,
    pub url: &'a str,
    pub headers: Headers<'a>,
    pub is_from_client: bool,
}

impl<'a> RequestHead<'a> {
    pub fn of(message: &'a Message) -> Option<Self> {
        Self::read(&message.head, message.code).filter(|_| message.kind == Kind::Request)
    }

    /// From the fields of a message that is known to be a request.
    pub fn read(head: &'a str, code: u32) -> Option<Self> {
        let mut fields = head.splitn(5, '\n');
        let (method, url, headers) = (fields.next()?, fields.next()?, Headers(fields.nth(2).unwrap_or("")));
        Some(Self { method, url, headers, is_from_client: code & FROM_CLIENT != 0 })
    }
}

/// From a response's `code`.
pub fn status_of(code: u32) -> u16 {
    (code & STATUS_MASK) as u16
}

/// The status and headers of a response that stays whole.
pub fn peek_at_response(message: &Message) -> Option<(u16, Headers<'_>)> {
    let headers = Headers(message.head.splitn(3, '\n').nth(2).unwrap_or(""));
    (message.kind == Kind::Response).then_some((status_of(message.code), headers))
}

#[derive(Debug)]
pub struct Request<'a> {
    pub method: &'a str,
    pub url: &'a str,
    pub headers: Headers<'a>,
    pub body: Body,
    pub reply: Port,
}

impl<'a> Request<'a> {
    /// Reads a message whose `head` was taken out, for the result to borrow. `None` if it is not a request.
    pub fn read(head: &'a str, mut message: Message) -> Option<Self> {
        let mut fields = head.splitn(5, '\n');
        let (method, url, _cf, framing) = (fields.next()?, fields.next()?, fields.next()?, fields.next()?);
        let (headers, body) = (Headers(fields.next().unwrap_or("")), Body::take(&mut message, framing)?);
        let reply = message.ports.pop()?;
        (message.kind == Kind::Request).then_some(Self { method, url, headers, body, reply })
    }
}

#[derive(Debug)]
pub struct Response<'a> {
    pub status: u16,
    /// Empty for the status's usual one.
    pub reason: &'a str,
    pub headers: Headers<'a>,
    pub body: Body,
    /// The body is plain, whatever its `Content-Encoding` says.
    pub encoding_pending: bool,
}

impl<'a> Response<'a> {
    /// Reads a message whose `head` was taken out, for the result to borrow. `None` if it is not a response.
    pub fn read(head: &'a str, mut message: Message) -> Option<Self> {
        let mut fields = head.splitn(3, '\n');
        let (reason, framing) = (fields.next()?, fields.next()?);
        let (headers, body) = (Headers(fields.next().unwrap_or("")), Body::take(&mut message, framing)?);
        let (status, encoding_pending) = (status_of(message.code), message.code & ENCODING_PENDING != 0);
        (message.kind == Kind::Response).then_some(Self { status, reason, headers, body, encoding_pending })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A seeded source of text made of the characters that the layout gives a meaning to.
    struct Texts(u64);

    impl Texts {
        fn below(&mut self, bound: usize) -> usize {
            self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (self.0 >> 33) as usize % bound
        }

        fn next(&mut self) -> String {
            (0..self.below(5)).map(|_| [':', '?', '=', ' ', '7', 'é'][self.below(6)]).collect()
        }

        fn body(&mut self) -> Body {
            match self.below(4) {
                0 => Body::NONE,
                1 => Body::Whole(Payload::Text(self.next())),
                2 => Body::Stream { port: Port::pair().0, length_bytes: None },
                _ => Body::Stream { port: Port::pair().0, length_bytes: Some(self.below(3) as u64) },
            }
        }

        fn finish(&mut self, mut writer: Writer) -> (Vec<(String, String)>, String, Message) {
            let headers: Vec<_> = (0..self.below(4)).map(|i| (format!("x-{i}"), self.next())).collect();
            headers.iter().for_each(|(name, value)| writer.header(name, value));
            let mut message = writer.finish();
            (headers, std::mem::take(&mut message.head), message)
        }
    }

    fn owned(headers: Headers) -> Vec<(String, String)> {
        headers.iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    #[test]
    fn any_request_reads_back_as_written() {
        let mut texts = Texts(1);
        for _ in 0..500 {
            let (path, body, reply) = (texts.next(), texts.body(), Port::pair().0);
            let sent = format!("{body:?} {reply:?}");
            let writer = Writer::request("PUT", &["http://a/", &path], &["=", &texts.next()], body, reply);
            let (headers, head, message) = texts.finish(writer);
            let request = Request::read(&head, message).unwrap();
            assert_eq!((request.method, request.url), ("PUT", &*format!("http://a/{path}")));
            assert_eq!(owned(request.headers), headers);
            assert_eq!(format!("{:?} {:?}", request.body, request.reply), sent);
        }
    }

    #[test]
    fn any_response_reads_back_as_written() {
        let mut texts = Texts(2);
        for status in 100..600 {
            let (reason, body) = (texts.next(), texts.body());
            let sent = format!("{body:?}");
            let (headers, head, message) = texts.finish(Writer::response(status, &reason, body));
            let response = Response::read(&head, message).unwrap();
            assert_eq!((response.status, response.reason, response.encoding_pending), (status, &*reason, false));
            assert_eq!(owned(response.headers), headers);
            assert_eq!(format!("{:?}", response.body), sent);
        }
    }
}
