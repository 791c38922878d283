//! Sending a load down one connection, and reading what it cost the server's main thread.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::time::{Duration, Instant};

use testkit::{PATIENCE, Server};

pub const PIPELINE: usize = 128;

/// 12 bytes.
pub fn user(n: usize) -> String {
    format!("u{:011}", n.wrapping_mul(7919) % 100_000_000_000)
}

/// 19 digits.
pub fn order_id(n: usize) -> String {
    (1_800_000_000_000_000_000 + n * 4_194_301).to_string()
}

#[derive(Default)]
pub struct Cost {
    commands: usize,
    cpu: Duration,
    /// Of each pipeline.
    round_trips: Vec<Duration>,
}

impl Cost {
    pub fn cpu_ns(&self) -> f64 {
        self.cpu.as_nanos() as f64 / self.commands as f64
    }

    pub fn per_second(&self) -> f64 {
        self.commands as f64 / self.round_trips.iter().sum::<Duration>().as_secs_f64()
    }

    pub fn round_trip_us(&self, fraction: f64) -> f64 {
        percentile(
            self.round_trips.iter().map(|time| time.as_secs_f64() * 1e6),
            fraction,
        )
    }

    pub fn add(&mut self, other: Self) {
        self.commands += other.commands;
        self.cpu += other.cpu;
        self.round_trips.extend(other.round_trips);
    }
}

pub fn percentile(values: impl IntoIterator<Item = f64>, fraction: f64) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * fraction).round() as usize]
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    percentile(values, 0.5)
}

/// Time that the main thread has spent on a CPU, in the kernel too.
pub fn main_thread_cpu(server: &Server) -> Duration {
    let path = format!("/proc/{0}/task/{0}/schedstat", server.pid());
    let stats = std::fs::read_to_string(path).expect("the benchmark needs Linux's schedstat");
    Duration::from_nanos(
        stats
            .split(' ')
            .next()
            .and_then(|ns| ns.parse().ok())
            .expect("a time"),
    )
}

/// Sends `command(n)` for each `n`, `pipeline` at a time. Every reply must start with `reply`, and
/// be an integer or a bulk string of one line.
pub fn measure(
    server: &Server,
    range: Range<usize>,
    pipeline: usize,
    reply: &str,
    command: impl Fn(usize) -> String,
) -> Cost {
    let mut stream = TcpStream::connect(("127.0.0.1", server.port())).expect("the server listens");
    stream
        .set_nodelay(true)
        .and(stream.set_read_timeout(Some(PATIENCE)))
        .expect("socket options");
    let lines_each = if reply.starts_with('$') { 2 } else { 1 };
    let mut cost = Cost {
        commands: range.len(),
        ..Cost::default()
    };

    // Encoded ahead, so that the server never waits for this process; in parts, to bound memory.
    for part in range.clone().step_by(pipeline * 1024) {
        let end = range.end.min(part + pipeline * 1024);
        let batches = (part..end)
            .step_by(pipeline)
            .map(|first| first..end.min(first + pipeline));
        let batches: Vec<_> = batches
            .map(|batch| (batch.len(), encode(batch.map(&command))))
            .collect();
        let mut replies = Vec::new();
        let cpu_before = main_thread_cpu(server);
        for (count, request) in &batches {
            let sent = Instant::now();
            stream.write_all(request).expect("the server reads");
            read_lines(&mut stream, count * lines_each, &mut replies);
            cost.round_trips.push(sent.elapsed());
        }
        cost.cpu += main_thread_cpu(server) - cpu_before;

        let replies = String::from_utf8_lossy(&replies);
        let lines: Vec<_> = replies.split_inclusive('\n').collect();
        if let Some(wrong) = lines
            .chunks(lines_each)
            .find(|lines| !lines.concat().starts_with(reply))
        {
            panic!("{}: expected {reply:?}, got {wrong:?}", command(part));
        }
    }
    cost
}

fn encode(commands: impl Iterator<Item = String>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for command in commands {
        bytes.extend(format!("*{}\r\n", command.split(' ').count()).as_bytes());
        command
            .split(' ')
            .for_each(|arg| bytes.extend(format!("${}\r\n{arg}\r\n", arg.len()).as_bytes()));
    }
    bytes
}

fn read_lines(stream: &mut TcpStream, mut lines: usize, into: &mut Vec<u8>) {
    let mut buffer = [0; 16 * 1024];
    while lines > 0 {
        let count = stream
            .read(&mut buffer)
            .expect("the server answers as expected");
        assert!(count > 0, "the server closed the connection");
        lines -= buffer[..count]
            .iter()
            .filter(|&&byte| byte == b'\n')
            .count();
        into.extend(&buffer[..count]);
    }
}

pub const OK: &str = "$2\r\nOK";

pub fn unnamed_buy(key: &str, n: usize) -> String {
    format!("SECKILL.BUY {key} {}", user(n))
}

pub fn named_buy(key: &str, n: usize) -> String {
    format!("SECKILL.BUY {key} {} ORDER {}", user(n), order_id(n))
}

/// A server that neither writes an AOF nor has a replica.
pub fn plain_server() -> Server {
    Server::with(&["appendonly no"])
}
