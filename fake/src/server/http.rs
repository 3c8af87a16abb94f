//! As much HTTP/1.1 as a client of the fake needs.

use std::io::{self, BufRead, Read, Write};

use crate::wire::{Answer, End};

pub(super) struct Incoming {
    pub method: String,
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

pub(super) fn header<'a>(headers: &'a [(String, String)], name: &str) -> Option<&'a str> {
    headers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| &**value)
}

/// `None` if the client went away before the request's end. A chunked body reads as empty.
pub(super) fn read_request(reader: &mut impl BufRead) -> Option<Incoming> {
    let mut lines = reader.by_ref().lines();
    let request_line = lines.next()?.ok()?;
    let mut words = request_line.split(' ').map(str::to_owned);
    let (method, target) = (words.next()?, words.next()?);
    let mut headers = Vec::new();
    loop {
        let line = lines.next()?.ok()?;
        if line.is_empty() {
            break;
        }
        let (name, value) = line.split_once(':')?;
        headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
    }
    let length: u64 = header(&headers, "content-length").unwrap_or("0").parse().ok()?;
    let mut body = Vec::new();
    reader.take(length).read_to_end(&mut body).ok()?;
    (body.len() as u64 == length).then_some(Incoming { method, target, headers, body })
}

/// An answer that does not end in good order lacks its closing chunk.
pub(super) fn write_answer(mut writer: impl Write, answer: &Answer) -> io::Result<()> {
    let mut out = Vec::new();
    write!(out, "HTTP/1.1 {} Fake\r\ntransfer-encoding: chunked\r\n", answer.status)?;
    for (name, value) in &answer.headers {
        write!(out, "{name}: {value}\r\n")?;
    }
    out.extend(b"\r\n");
    if !answer.body.is_empty() {
        write!(out, "{:x}\r\n", answer.body.len())?;
        out.extend(&answer.body);
        out.extend(b"\r\n");
    }
    if answer.end == End::Orderly {
        out.extend(b"0\r\n\r\n");
    }
    writer.write_all(&out)
}
