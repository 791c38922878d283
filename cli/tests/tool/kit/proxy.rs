//! Stands between the tool and a server of the test's own.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

#[derive(Default)]
struct Orders {
    is_silent: AtomicBool,
    is_closed: AtomicBool,
    forgery: Mutex<Option<(&'static str, &'static str)>>,
}

pub struct Proxy {
    pub port: u16,
    orders: Arc<Orders>,
}

impl Proxy {
    pub fn to(server_port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, orders) = (
            listener.local_addr().unwrap().port(),
            Arc::<Orders>::default(),
        );
        let proxy = Self {
            port,
            orders: orders.clone(),
        };
        std::thread::spawn(move || {
            for client in listener
                .incoming()
                .take_while(|_| !orders.is_closed.load(SeqCst))
            {
                let (client, server) = (
                    client.unwrap(),
                    TcpStream::connect(("127.0.0.1", server_port)).unwrap(),
                );
                let back = (server.try_clone().unwrap(), client.try_clone().unwrap());
                for (from, to) in [(client, server), back] {
                    let orders = orders.clone();
                    std::thread::spawn(move || pass_on(from, to, &orders));
                }
            }
        });
        proxy
    }

    /// While it is silent, connections are taken and kept, and nothing gets through.
    pub fn set_silent(&self, is_silent: bool) {
        self.orders.is_silent.store(is_silent, SeqCst);
    }

    /// Replaces one text by another of the same length.
    pub fn forge(&self, text: &'static str, forged: &'static str) {
        *self.orders.forgery.lock().unwrap() = Some((text, forged));
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, orders: &Orders) {
    let mut buffer = vec![0; 1 << 16];
    to.set_nodelay(true).unwrap();
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let bytes = &mut buffer[..length];
        if let Some((text, forged)) = *orders.forgery.lock().unwrap()
            && let Some(at) = bytes
                .windows(text.len())
                .position(|window| window == text.as_bytes())
        {
            bytes[at..][..text.len()].copy_from_slice(forged.as_bytes());
        }
        if !orders.is_silent.load(SeqCst) && to.write_all(bytes).is_err() {
            break;
        }
    }
    // It fails only if the other side has gone already.
    let _ = to.shutdown(Shutdown::Both);
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.orders.is_closed.store(true, SeqCst);
        // Wakes the listener, so that it sees that.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}
