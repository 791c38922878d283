//! The room that a sale takes, in memory and in a snapshot, and the time to save and load it.

use std::path::PathBuf;

use figures::{block, grouped, rounded, row, table};
use testkit::Server;

use crate::meter::{
    OK, PIPELINE, Size, WAITING, counter, fill, join, measure, median, named_buy, order_id,
    plain_server, send, unnamed_buy, used_memory, user,
};
use crate::race::Track;
use crate::reader::Reader;

fn snapshot_bytes(server: &Server) -> u64 {
    let file = server.dir().join("dump.rdb").metadata();
    file.expect("the RDB file").len()
}

/// `builds` are the module and any other build of it, each with what its rows' names end in.
pub fn report(size: &Size, builds: &[(PathBuf, &str)]) {
    let orders = size.of(1_000_000);
    let nine = |n| {
        format!(
            "SECKILL.BUY s {} ORDER {}",
            user(n % orders.div_ceil(9)),
            order_id(n)
        )
    };
    let (held, queue) = (format!("{orders} HOLD 1h"), format!("0 QUEUE {orders}"));
    let kind =
        |name: &str, builds: &[(PathBuf, &str)], stock: &str, reply, buy: &dyn Fn(_) -> _| {
            let sale = |(module, _): &(PathBuf, _)| {
                let track = Track::with(module, "appendonly no");
                track.prepare(&[&format!("SECKILL.STOCK.SET s {stock}")]);
                let before = used_memory(&track.server);
                measure(&track.server, 0..orders, PIPELINE, reply, buy);
                let bytes = used_memory(&track.server) - before;
                (track.server, bytes)
            };
            let sales: Vec<_> = builds.iter().map(sale).collect();
            // The builds take turns, and each keeps its median.
            let [saves, loads] = ["SAVE", "DEBUG RELOAD NOSAVE"].map(|command| {
                let mut times = vec![Vec::new(); sales.len()];
                for turn in 0..3 * sales.len() {
                    let place = turn % sales.len();
                    times[place]
                        .push(send(&sales[place].0, "+OK", command).cpu.as_secs_f64() * 1e3);
                }
                times
            });
            for (place, (server, bytes)) in sales.iter().enumerate() {
                let each =
                    [*bytes, snapshot_bytes(server) as f64].map(|all| rounded(all / orders as f64));
                let times =
                    [&saves, &loads].map(|times| rounded(median(times[place].iter().copied())));
                row(
                    &format!("{name}{}", builds[place].1),
                    each.into_iter().chain(times),
                );
            }
        };
    block("memory", || {
        let title = format!("{} orders, with their events", grouped(orders as u64));
        table(
            1,
            &[&title, "Bytes each", "In the RDB", "`SAVE`, ms", "Load, ms"],
        );
        kind("unnamed", builds, &orders.to_string(), OK, &|n| {
            unnamed_buy("s", n)
        });
        kind("named, with a hold", builds, &held, OK, &|n| {
            named_buy("s", n)
        });
        kind(
            "the same, nine for each user",
            builds,
            &format!("{held} LIMIT 9"),
            OK,
            &nine,
        );
        kind("waiting", &builds[..1], &queue, WAITING, &|n| {
            join("s", n, 1)
        });
        println!(
            "\nA sale of ten units takes {} bytes before its first order.",
            small_sale(size)
        );
    });
}

fn small_sale(size: &Size) -> String {
    let (server, sales) = (plain_server(), size.of(100_000));
    let before = used_memory(&server);
    measure(&server, 0..sales, PIPELINE, OK, |n| {
        format!("SECKILL.STOCK.SET sale:{n} 10")
    });
    rounded((used_memory(&server) - before) / sales as f64)
}

/// Orders are bought, paid and trimmed as they go, but for the first of each step, which stays held.
pub fn lasting(size: &Size) {
    let (steps, step) = (size.of(100).max(2), size.of(100_000).next_multiple_of(1000));
    let track = Track::plain();
    let (server, orders) = (&track.server, steps * step);
    track.prepare(&[&format!("SECKILL.STOCK.SET s {orders} HOLD 1d LIMIT NONE")]);
    let reader = Reader::of(server, "s");
    for start in (0..orders).step_by(step) {
        fill(server, "s", start..start + step);
        measure(server, start + 1..start + step, 1000, OK, |n| {
            format!("SECKILL.CONFIRM s ORDER {}", order_id(n))
        });
        reader.trim_all();
    }
    assert_eq!(counter(server, "s", "held"), steps);
    track.prepare(&["SAVE"]);
    let bytes = server
        .client()
        .ok("MEMORY USAGE s")
        .as_u64()
        .expect("a size");
    block("lasting", || {
        println!(
            "\nUnder `LIMIT NONE`, {} named orders were bought, paid and trimmed, {} at a time, and one\n\
             in each lot stayed unpaid. That left a key of {} bytes and a snapshot of {}.",
            grouped(orders as u64),
            grouped(step as u64),
            grouped(bytes),
            grouped(snapshot_bytes(server))
        );
    });
}
