//! Watches and disturbs what passes between a client and its server.

use std::io::{self, BufRead, BufReader, Lines, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use testkit::{PATIENCE, Port, Server};

pub struct Monitor(Lines<BufReader<TcpStream>>);

impl Monitor {
    pub fn attach(server: &Server) -> Self {
        let mut stream = TcpStream::connect(("127.0.0.1", server.port())).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(b"MONITOR\r\n").unwrap();
        let mut lines = BufReader::new(stream).lines();
        assert_eq!(lines.next().unwrap().unwrap(), "+OK");
        Self(lines)
    }

    /// Whether the next `WAIT` comes on the connection of the `CONFIRM` before it.
    pub fn wait_follows_confirm(&mut self) -> bool {
        let mut confirmer = None;
        loop {
            // +time [db address] "COMMAND" ...
            let line = self.0.next().unwrap().expect("WAIT reaches this server");
            let words: Vec<_> = line.split(' ').collect();
            match words[3].trim_matches('"').to_uppercase().as_str() {
                "SECKILL.CONFIRM" => confirmer = Some(words[2].to_owned()),
                "WAIT" => return confirmer.as_deref() == Some(words[2]),
                _ => {}
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cut {
    /// The server runs `BUY` or `MBUY`, and its reply is lost.
    AfterBuy,
    /// The command before `WAIT` is answered, and `WAIT` is lost.
    BeforeWait,
}

/// Passes everything on, but closes one connection at the worst moment.
pub struct LossyProxy {
    plan: Arc<Mutex<Option<Cut>>>,
}

impl LossyProxy {
    pub fn start(port: &Port, server: &Server) -> Self {
        let listener = TcpListener::bind(("127.0.0.1", port.number())).unwrap();
        let plan = Arc::default();
        let (shared, upstream) = (Arc::clone(&plan), server.port());
        thread::spawn(move || {
            for client in listener.incoming() {
                let server = TcpStream::connect(("127.0.0.1", upstream)).unwrap();
                let (client, plan) = (client.unwrap(), Arc::clone(&shared));
                thread::spawn(move || relay(&client, &server, &plan));
            }
        });
        Self { plan }
    }

    pub fn plan(&self, cut: Cut) {
        *self.plan.lock().unwrap() = Some(cut);
    }

    pub fn has_cut(&self) -> bool {
        self.plan.lock().unwrap().is_none()
    }
}

fn relay(mut client: &TcpStream, mut server: &TcpStream, plan: &Mutex<Option<Cut>>) {
    let is_due = |cut| plan.lock().unwrap().take_if(|plan| *plan == cut).is_some();
    let (mut replies, mut to_client) = (server, client);
    thread::scope(|scope| {
        scope.spawn(move || {
            // Either fails only when the client has closed first.
            let _ = io::copy(&mut replies, &mut to_client);
            let _ = to_client.shutdown(Shutdown::Both);
        });
        let mut buffer = [0; 16_384];
        while let Ok(length @ 1..) = client.read(&mut buffer) {
            let request = &buffer[..length];
            let text = String::from_utf8_lossy(request).to_uppercase();
            let buys = text.contains("SECKILL.BUY") || text.contains("SECKILL.MBUY");
            if buys && is_due(Cut::AfterBuy) {
                let silent = [b"CLIENT REPLY OFF\r\n", request].concat();
                server.write_all(&silent).unwrap();
                break;
            }
            let wait = text.find("*3\r\n$4\r\nWAIT");
            let cut = wait.filter(|_| is_due(Cut::BeforeWait));
            server.write_all(&request[..cut.unwrap_or(length)]).unwrap();
            if cut.is_some() {
                break;
            }
        }
        // Only half, so that the server still answers what it was sent. Fails if it closed first.
        let _ = server.shutdown(Shutdown::Write);
    });
}
