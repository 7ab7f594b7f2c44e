//! Stands between a store and the test's database, to count round trips and to lose them.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use crate::support::Schema;

#[derive(Default)]
pub struct Relay {
    /// Requests that followed a reply.
    pub trips: AtomicUsize,
    pub is_down: AtomicBool,
    /// The next `commit` is carried out, and then its connection is cut.
    pub loses_a_commit: AtomicBool,
    /// Each connection that is open now is cut when it is next used.
    stale: Mutex<Vec<Arc<AtomicBool>>>,
}

impl Relay {
    /// With the URL of the store behind it.
    pub fn to(schema: &Schema) -> (Arc<Self>, String) {
        let (relay, listener) = (Arc::<Self>::default(), TcpListener::bind("127.0.0.1:0").unwrap());
        let server = schema.url.split(['@', '/']).nth(3).unwrap().to_owned();
        let url = schema.url.replace(&server, &listener.local_addr().unwrap().to_string());
        let its = relay.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten().filter(|_| !its.is_down.load(SeqCst)) {
                its.pass(client, TcpStream::connect(&server).unwrap());
            }
        });
        (relay, url + "&sslmode=disable")
    }

    pub fn forget_connections(&self) {
        self.stale.lock().unwrap().iter().for_each(|it| it.store(true, SeqCst));
    }

    fn pass(self: &Arc<Self>, client: TcpStream, server: TcpStream) {
        let [is_stale, is_doomed, has_replied] = [(); 3].map(|()| Arc::new(AtomicBool::new(false)));
        self.stale.lock().unwrap().push(is_stale.clone());
        let (relay, dooms, replied) = (self.clone(), is_doomed.clone(), has_replied.clone());
        let has = |bytes: &[u8], word: &[u8]| bytes.windows(word.len()).any(|it| it == word);
        pump(&client, &server, move |request| {
            relay.trips.fetch_add(replied.swap(false, SeqCst).into(), SeqCst);
            if has(request, b"commit\0") && relay.loses_a_commit.swap(false, SeqCst) {
                dooms.store(true, SeqCst);
            }
            !is_stale.load(SeqCst)
        });
        pump(&server, &client, move |reply| {
            has_replied.store(true, SeqCst);
            !(is_doomed.load(SeqCst) && has(reply, b"COMMIT\0"))
        });
    }
}

fn pump(from: &TcpStream, to: &TcpStream, passes: impl Fn(&[u8]) -> bool + Send + 'static) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = from.read(&mut buffer)
            && passes(&buffer[..count])
            && to.write_all(&buffer[..count]).is_ok()
        {}
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    });
}
