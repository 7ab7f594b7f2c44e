//! A chat endpoint on loopback that plays scripted responses and records what it is asked.

// Each test binary that includes this file uses a different part of it.
#![allow(dead_code, clippy::unwrap_used)]

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::{Value, json};

/// A request as the server received it.
#[derive(Clone, Debug)]
pub struct Request {
    /// The path and the query.
    pub target: String,
    /// The names are in lower case.
    pub headers: Vec<(String, String)>,
    /// Null if it was not JSON.
    pub body: Value,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

/// What the server does with one request.
#[derive(Clone, Debug)]
pub struct Response {
    /// `None` sends nothing at all.
    status: Option<u16>,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    chunk_bytes: usize,
    ending: Ending,
}

#[derive(Clone, Copy, Debug)]
enum Ending {
    Whole,
    Cut,
    Stall,
}

impl Response {
    pub fn raw(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status: Some(status),
            headers: vec![("Content-Type".into(), content_type.into())],
            body: body.into(),
            chunk_bytes: usize::MAX,
            ending: Ending::Whole,
        }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::raw(status, "application/json", body.to_string())
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, &json!({"error": {"message": message}}))
    }

    /// A completion with this assistant message, which reports 10 tokens in and 5 out.
    pub fn message(message: Value) -> Self {
        let choice = json!({"message": message, "finish_reason": "stop"});
        let usage = json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15});
        Self::json(200, &json!({"choices": [choice], "usage": usage}))
    }

    pub fn text(text: &str) -> Self {
        Self::message(json!({"role": "assistant", "content": text}))
    }

    pub fn tool_call(id: &str, name: &str, arguments: &Value) -> Self {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let call = json!({"id": id, "type": "function", "function": function});
        Self::message(json!({"role": "assistant", "content": null, "tool_calls": [call]}))
    }

    /// A stream of these deltas, then a finish reason, the usage of [`Self::message`] and `[DONE]`.
    pub fn deltas(deltas: &[Value]) -> Self {
        let mut events: Vec<_> =
            deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]})).collect();
        events.push(json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}));
        events.push(json!({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}));
        let body: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
        Self::raw(200, "text/event-stream", body + "data: [DONE]\n\n")
    }

    /// Closes the connection with no answer.
    pub fn hang_up() -> Self {
        Self { status: None, ..Self::text("").cut() }
    }

    /// Gives no answer, and waits for the client to leave.
    pub fn stall() -> Self {
        Self::hang_up().then_stall()
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sends the body in HTTP chunks of this size.
    pub fn in_chunks_of(self, chunk_bytes: usize) -> Self {
        Self { chunk_bytes, ..self }
    }

    /// Closes the connection after the body, without the chunk that ends it.
    pub fn cut(self) -> Self {
        Self { ending: Ending::Cut, ..self }
    }

    /// Sends the body but never ends it.
    pub fn then_stall(self) -> Self {
        Self { ending: Ending::Stall, ..self }
    }

    fn play(&self, mut stream: &TcpStream) -> io::Result<()> {
        if let Some(status) = self.status {
            let mut head = format!("HTTP/1.1 {status} Scripted\r\n");
            for (name, value) in &self.headers {
                head += &format!("{name}: {value}\r\n");
            }
            head += "Connection: close\r\nTransfer-Encoding: chunked\r\n\r\n";
            stream.write_all(head.as_bytes())?;
            for chunk in self.body.chunks(self.chunk_bytes) {
                let size = format!("{:x}\r\n", chunk.len());
                stream.write_all(&[size.as_bytes(), chunk, b"\r\n"].concat())?;
            }
        }
        match self.ending {
            Ending::Whole => stream.write_all(b"0\r\n\r\n"),
            Ending::Cut => Ok(()),
            Ending::Stall => io::copy(&mut stream, &mut io::sink()).map(drop),
        }
    }
}

#[derive(Default)]
struct Shared {
    requests: Mutex<Vec<Request>>,
    arrived: Condvar,
    stopping: AtomicBool,
}

/// The server. Dropping it closes its port and its connections.
pub struct ChatServer {
    address: SocketAddr,
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
}

impl ChatServer {
    /// Plays `script` in order. Past its end the answer is a 410, which no client retries.
    pub fn start(script: impl IntoIterator<Item = Response>) -> Self {
        let script = Mutex::new(Vec::from_iter(script).into_iter());
        Self::answering(move |_| {
            let next = script.lock().unwrap().next();
            next.unwrap_or_else(|| Response::error(410, "the script has ended"))
        })
    }

    /// Asks `answer` for each response. It runs on the connection's own thread, so it may block.
    pub fn answering(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared::default());
        let (state, answer) = (shared.clone(), Arc::new(answer));
        let acceptor = thread::spawn(move || {
            let mut connections = Vec::new();
            for stream in listener.incoming().flatten().map(Arc::new) {
                if state.stopping.load(Ordering::SeqCst) {
                    break;
                }
                connections.push(Arc::downgrade(&stream));
                let (state, answer) = (state.clone(), answer.clone());
                thread::spawn(move || {
                    let request = read_request(&stream)?;
                    state.requests.lock().unwrap().push(request.clone());
                    state.arrived.notify_all();
                    answer(&request).play(&stream)
                });
            }
            for stream in connections.iter().filter_map(|stream| stream.upgrade()) {
                let _ = stream.shutdown(Shutdown::Both);
            }
        });
        Self { address, shared, acceptor: Some(acceptor) }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn base_url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// Each request is recorded before it is answered.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// Blocks the thread until `count` requests have come. The limit only ends a test that hangs.
    pub fn wait_for_requests(&self, count: usize) {
        let Shared { requests, arrived, .. } = &*self.shared;
        let limit = Duration::from_secs(60);
        let waited =
            arrived.wait_timeout_while(requests.lock().unwrap(), limit, |r| r.len() < count);
        let seen = waited.unwrap().0.len();
        assert!(seen >= count, "{seen} of {count} requests came");
    }
}

impl Drop for ChatServer {
    fn drop(&mut self) {
        self.shared.stopping.store(true, Ordering::SeqCst);
        // Only a connection wakes a thread that is blocked in `accept`.
        if let (Ok(_), Some(acceptor)) = (TcpStream::connect(self.address), self.acceptor.take()) {
            let _ = acceptor.join();
        }
    }
}

fn read_request(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines();
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
    let target = first.split(' ').nth(1).unwrap_or_default().to_owned();
    let mut request = Request { target, headers: Vec::new(), body: Value::Null };
    for line in lines {
        let line = line?;
        let Some((name, value)) = line.split_once(':') else { break };
        request.headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
    }
    let length = request.header("content-length").and_then(|text| text.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    request.body = serde_json::from_slice(&body).unwrap_or_default();
    Ok(request)
}
