//! A bare HTTP client, which can leave a request unfinished or a response unread.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use serde_json::Value;

pub type Headers<'a> = &'a [(&'a str, &'a str)];

pub const JSON: (&str, &str) = ("Content-Type", "application/json");

/// One request on a connection of its own.
pub struct Call(BufReader<TcpStream>);

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl Response {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub fn assert_refused(&self, status: u16, code: &str, cause: &str) {
        let error = &self.json()["error"];
        assert_eq!((self.status, error["code"].as_str()), (status, Some(code)), "{self:?}");
        assert!(error["message"].as_str().unwrap().contains(cause), "{self:?}");
    }
}

impl Call {
    /// Sends the head. `line` is the method and the path.
    pub fn start(address: SocketAddr, line: &str, headers: Headers) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        // Only so that a fault fails the test rather than hangs it.
        stream.set_read_timeout(Some(Duration::from_secs(120)))?;
        let mut head = format!("{line} HTTP/1.1\r\n");
        if !headers.iter().any(|(name, _)| *name == "Host") {
            head += &format!("Host: {address}\r\n");
        }
        head.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        let mut call = Self(BufReader::new(stream));
        call.send(head + "\r\n").map(|()| call)
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.0.get_mut().write_all(bytes.as_ref())
    }

    pub fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        if line.ends_with('\n') { Ok(line) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    /// Reads the head of a response.
    pub fn head(&mut self) -> io::Result<Response> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head += &self.line()?.to_lowercase();
        }
        Ok(Response { status: head[9..12].parse().unwrap(), head, body: String::new() })
    }

    /// Reads a whole response; of a stream, only the head.
    pub fn response(&mut self) -> io::Result<Response> {
        let response = self.head()?;
        let length = response.head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        self.0.read_exact(&mut body)?;
        Ok(Response { body: String::from_utf8(body).unwrap(), ..response })
    }

    /// The id and data of a stream's next event, or `None` at its proper end.
    pub fn event(&mut self) -> Option<(u64, Value)> {
        let mut id = None;
        loop {
            // Chunks hold whole events, so their framing is on lines of its own.
            let line = self.line().unwrap();
            match line.trim_end().split_once(": ") {
                Some(("id", text)) => id = text.parse().ok(),
                Some(("data", text)) => {
                    assert_eq!(self.line().unwrap(), "\n");
                    return Some((id.expect(text), serde_json::from_str(text).unwrap()));
                }
                None if line == "0\r\n" => return None,
                _ => {}
            }
        }
    }
}

pub fn post(address: SocketAddr, headers: Headers, body: &str) -> io::Result<Response> {
    let length = body.len().to_string();
    let headers = [headers, &[("Content-Length", &length)]].concat();
    let mut call = Call::start(address, "POST /v1/requests", &headers)?;
    call.send(body)?;
    call.response()
}
