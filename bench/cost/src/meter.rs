//! Sending a load down one connection, and reading what it cost the server's main thread.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::time::{Duration, Instant};

pub use figures::main_thread_cpu;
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

/// How much of the full load to send.
pub struct Size {
    pub divisor: usize,
}

impl Size {
    pub fn of(&self, full: usize) -> usize {
        full.div_ceil(self.divisor)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub cpu: Duration,
    pub wall: Duration,
}

pub fn percentile(values: impl IntoIterator<Item = f64>, fraction: f64) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * fraction).round() as usize]
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    percentile(values, 0.5)
}

/// Sends `command(n)` for each `n`, `pipeline` at a time. Every reply must start with `reply`, and
/// end in the line in which that ends; [`JSON`] stands for any bulk string of one line.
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
    let lines_each = 1 + reply.matches('\n').count() + usize::from(reply == JSON);
    let mut cost = Cost::default();

    // Encoded ahead, so that the server never waits for this process; in parts, to bound memory.
    let mut flights = range.clone().step_by(pipeline).peekable();
    while flights.peek().is_some() {
        let (mut part, mut bytes) = (Vec::new(), 0);
        while let Some(first) = flights.next_if(|_| bytes < 32 << 20) {
            let flight = first..range.end.min(first + pipeline);
            let request = encode(flight.clone().map(&command));
            bytes += request.len();
            part.push((flight, request));
        }
        let mut replies = Vec::new();
        let (cpu_before, started) = (main_thread_cpu(server), Instant::now());
        for (flight, request) in &part {
            stream.write_all(request).expect("the server reads");
            read_lines(&mut stream, flight.len() * lines_each, &mut replies);
        }
        cost.wall += started.elapsed();
        cost.cpu += main_thread_cpu(server) - cpu_before;

        let mut rest = str::from_utf8(&replies).expect("replies are text");
        for n in part.into_iter().flat_map(|(flight, _)| flight) {
            assert!(
                rest.starts_with(reply),
                "{:.100}: expected {reply:?}, got {:?}",
                command(n),
                rest.lines().take(lines_each).collect::<Vec<_>>()
            );
            rest = rest.splitn(lines_each + 1, '\n').last().unwrap_or_default();
        }
    }
    cost
}

/// Runs one command that must answer as [`measure`] expects.
pub fn send(server: &Server, reply: &str, command: &str) -> Cost {
    measure(server, 0..1, 1, reply, |_| command.into())
}

pub fn encode(commands: impl Iterator<Item = String>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for command in commands {
        write!(bytes, "*{}\r\n", command.split(' ').count()).expect("memory");
        for arg in command.split(' ') {
            write!(bytes, "${}\r\n{arg}\r\n", arg.len()).expect("memory");
        }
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
        let start = into.len();
        into.extend(&buffer[..count]);
        // An error has fewer lines than were expected, so do not wait for the others.
        let is_error = buffer[0] == b'-' && (start == 0 || into[start - 1] == b'\n');
        assert!(
            !is_error,
            "{:.200}",
            String::from_utf8_lossy(&into[start..])
        );
        lines -= into[start..].iter().filter(|&&byte| byte == b'\n').count();
    }
}

pub const OK: &str = "$2\r\nOK";
pub const SOLD_OUT: &str = "$8\r\nSOLD_OUT";
pub const WAITING: &str = "$7\r\nWAITING";
pub const JSON: &str = "$";

pub fn array_of(count: usize, reply: &str) -> String {
    format!("*{count}\r\n{}", vec![reply; count].join("\r\n"))
}

/// The arguments of the `n`th command that takes `batch` of them.
pub fn batch_of(batch: usize, n: usize, each: impl Fn(usize) -> String) -> String {
    let all: Vec<_> = (n * batch..(n + 1) * batch).map(each).collect();
    all.join(" ")
}

pub fn user_and_id(n: usize) -> String {
    format!("{} {}", user(n), order_id(n))
}

/// Places these named orders in the quickest way.
pub fn fill(server: &Server, key: &str, orders: Range<usize>) {
    const BATCH: usize = 1000;
    assert!(orders.start.is_multiple_of(BATCH) && orders.end.is_multiple_of(BATCH));
    let batches = orders.start / BATCH..orders.end / BATCH;
    measure(server, batches, 8, &array_of(BATCH, OK), |n| {
        format!(
            "SECKILL.MBUY {key} ORDERS {}",
            batch_of(BATCH, n, user_and_id)
        )
    });
}

pub fn unnamed_buy(key: &str, n: usize) -> String {
    format!("SECKILL.BUY {key} {}", user(n))
}

pub fn named_buy(key: &str, n: usize) -> String {
    format!("SECKILL.BUY {key} {} ORDER {}", user(n), order_id(n))
}

pub fn join(key: &str, n: usize, units: usize) -> String {
    format!(
        "SECKILL.JOIN {key} {} ORDER {} QTY {units}",
        user(n),
        order_id(n)
    )
}

/// A server that neither writes an AOF nor has a replica.
pub fn plain_server() -> Server {
    Server::with(&["appendonly no"])
}

pub fn used_memory(server: &Server) -> f64 {
    let bytes = server.client().info("memory", "used_memory");
    bytes.parse().expect("a size")
}

/// A number that `SECKILL.INFO` gives.
pub fn counter(server: &Server, key: &str, field: &str) -> usize {
    let info = server.client().ok(&format!("SECKILL.INFO {key}"));
    info[field].as_u64().expect(field) as usize
}

/// The median, the 99th percentile and the longest of a command's times, by the server's own
/// account since [`forget_times`], in milliseconds.
pub fn times_ms(server: &Server, command: &str) -> [f64; 3] {
    let mut client = server.client();
    let percentiles = [
        "CONFIG",
        "SET",
        "latency-tracking-info-percentiles",
        "50 99 100",
    ];
    client.call_args(&percentiles).expect("a setting");
    let field = format!("latency_percentiles_usec_{}", command.to_lowercase());
    let line = client.info("latencystats", &field);
    let mut times = line
        .split([',', '='])
        .filter_map(|word| word.parse::<f64>().ok());
    [(); 3].map(|()| times.next().expect(command) / 1e3)
}

/// The longest that any of the module's commands has taken since [`forget_times`].
pub fn longest_ms(server: &Server) -> f64 {
    let stats = server.client().text("INFO commandstats");
    let names = stats
        .lines()
        .filter_map(|line| line.strip_prefix("cmdstat_")?.split(':').next());
    let own = names.filter(|name| name.starts_with("seckill."));
    own.map(|name| times_ms(server, name)[2])
        .fold(0.0, f64::max)
}

pub fn forget_times(server: &Server) {
    server.client().ok("CONFIG RESETSTAT");
}
