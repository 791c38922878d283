use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::channel;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use crate::Port;

/// A loopback link to a server, which can be slow or cut. As on a real network, a cut closes nothing:
/// what was sent waits, and arrives if the link heals in time.
pub struct Proxy {
    port: Port,
    link: Arc<Link>,
}

#[derive(Clone, Copy)]
pub enum Direction {
    ToServer,
    FromServer,
}

#[derive(Default)]
struct Link {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    is_cut: [bool; 2],
    is_closed: bool,
    round_trip: Duration,
    sockets: Vec<TcpStream>,
}

impl Link {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no thread of the proxy panics")
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.changed.notify_all();
    }

    fn await_way(&self, direction: Direction) {
        let is_cut = |state: &mut State| state.is_cut[direction as usize] && !state.is_closed;
        drop(self.changed.wait_while(self.state(), is_cut));
    }

    fn connect(self: &Arc<Self>, near: TcpStream, server: u16) -> std::io::Result<()> {
        let far = TcpStream::connect(("127.0.0.1", server))?;
        let ways = [
            (&near, &far, Direction::ToServer),
            (&far, &near, Direction::FromServer),
        ];
        for (from, to, direction) in ways {
            to.set_nodelay(true)?;
            self.state().sockets.push(to.try_clone()?);
            self.carry(from.try_clone()?, to.try_clone()?, direction);
        }
        Ok(())
    }

    fn carry(self: &Arc<Self>, mut from: TcpStream, mut to: TcpStream, direction: Direction) {
        let (reading, writing, (sender, receiver)) = (self.clone(), self.clone(), channel());
        spawn(move || {
            let mut buffer = vec![0; 64 * 1024];
            while let Ok(len @ 1..) = from.read(&mut buffer) {
                // The whole delay lies on one way, since each sleep overshoots.
                let delay = match direction {
                    Direction::ToServer => reading.state().round_trip,
                    Direction::FromServer => Duration::ZERO,
                };
                if sender
                    .send((Instant::now() + delay, buffer[..len].to_vec()))
                    .is_err()
                {
                    break;
                }
            }
        });
        spawn(move || {
            for (due, bytes) in receiver {
                sleep(due.saturating_duration_since(Instant::now()));
                writing.await_way(direction);
                if to.write_all(&bytes).is_err() {
                    break;
                }
            }
            writing.await_way(direction);
            let _ = to.shutdown(Shutdown::Both);
        });
    }
}

impl Proxy {
    pub fn to(server: u16) -> Self {
        let (port, link) = (Port::reserve(), Arc::new(Link::default()));
        let listener = TcpListener::bind(("127.0.0.1", port.number())).expect("the port is free");
        let shared = link.clone();
        spawn(move || {
            let open = listener
                .incoming()
                .take_while(|_| !shared.state().is_closed);
            // A server that is down shows as a connection that closes.
            open.flatten()
                .for_each(|near| drop(shared.connect(near, server)));
        });
        Self { port, link }
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    pub fn delay(&self, round_trip: Duration) {
        self.link.change(|state| state.round_trip = round_trip);
    }

    pub fn cut(&self) {
        self.link.change(|state| state.is_cut = [true; 2]);
    }

    pub fn cut_one_way(&self, direction: Direction) {
        self.link
            .change(|state| state.is_cut[direction as usize] = true);
    }

    pub fn heal(&self) {
        self.link.change(|state| state.is_cut = [false; 2]);
    }

    /// Closes the present connections, and loses what they still had to deliver.
    pub fn disconnect(&self) {
        for socket in self.link.state().sockets.drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.disconnect();
        self.link.change(|state| state.is_closed = true);
        // This wakes the listener.
        let _ = TcpStream::connect(("127.0.0.1", self.port()));
    }
}
