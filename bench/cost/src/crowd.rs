//! Many connections on one thread, each of which buys again as soon as it has an answer.

use std::io::{ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};
use testkit::{PATIENCE, Server};

use crate::meter::encode;

/// One way of buying.
pub struct Purchase<'a> {
    /// The commands of the `n`th purchase, which are sent together.
    pub commands: Box<dyn Fn(usize) -> Vec<String> + 'a>,
    /// All their replies.
    pub reply: &'static str,
}

pub struct Crowd {
    poll: Poll,
    /// Each with the bytes of replies that it has read.
    connections: Vec<(TcpStream, usize)>,
    /// Purchases that each connection has under way.
    depth: usize,
    made: usize,
}

impl Crowd {
    pub fn new(server: &Server, size: usize, depth: usize) -> Self {
        let poll = Poll::new().expect("epoll");
        let connect = |index| {
            let stream = std::net::TcpStream::connect(("127.0.0.1", server.port()))?;
            stream.set_nodelay(true).and(stream.set_nonblocking(true))?;
            let mut stream = TcpStream::from_std(stream);
            poll.registry()
                .register(&mut stream, Token(index), Interest::READABLE)?;
            Ok((stream, 0))
        };
        let connections: std::io::Result<_> = (0..size).map(connect).collect();
        Self {
            connections: connections.expect("the server takes the crowd"),
            poll,
            depth,
            made: 0,
        }
    }

    /// Buys for about this long. Gives how many purchases that made, and in what time.
    pub fn run(&mut self, purchase: &Purchase, length: Duration) -> (usize, Duration) {
        let (started, before, reply) = (Instant::now(), self.made, purchase.reply.as_bytes());
        for index in 0..self.connections.len() {
            self.connections[index].1 = 0;
            self.send(index, self.depth, purchase);
        }
        let (mut events, mut buffer, mut done) = (Events::with_capacity(1024), [0; 4096], before);
        while done < self.made {
            self.poll.poll(&mut events, Some(PATIENCE)).expect("epoll");
            assert!(!events.is_empty(), "the server answers");
            let goes_on = started.elapsed() < length;
            for index in events.iter().map(|event| event.token().0) {
                let (stream, read) = &mut self.connections[index];
                let got = match stream.read(&mut buffer) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
                    count => &buffer[..count.expect("the connection stays")],
                };
                let expected = reply.iter().cycle().skip(*read % reply.len());
                assert!(
                    got.iter().eq(expected.take(got.len())),
                    "{}",
                    String::from_utf8_lossy(got)
                );
                let answered = (*read + got.len()) / reply.len() - *read / reply.len();
                (*read, done) = (*read + got.len(), done + answered);
                if goes_on && answered > 0 {
                    self.send(index, answered, purchase);
                }
            }
        }
        (done - before, started.elapsed())
    }

    fn send(&mut self, index: usize, count: usize, purchase: &Purchase) {
        let request = encode((self.made..self.made + count).flat_map(&purchase.commands));
        self.made += count;
        self.connections[index]
            .0
            .write_all(&request)
            .expect("the socket has room");
    }
}
