//! What changes as a sale grows: memory, saving and loading, and the cost of a command.

use std::time::Instant;

use testkit::{Client, Server};

use crate::Size;
use crate::meter::{OK, PIPELINE, measure, median, named_buy, order_id, plain_server, unnamed_buy};

fn used_memory(client: &mut Client) -> f64 {
    client
        .info("memory", "used_memory")
        .parse()
        .expect("a size")
}

fn median_ms(size: &Size, mut work: impl FnMut()) -> f64 {
    median((0..size.rounds).map(|_| {
        let started = Instant::now();
        work();
        started.elapsed().as_secs_f64() * 1e3
    }))
}

pub fn memory(size: &Size) {
    let orders = size.of(1_000_000);
    println!("\n### Memory, saving and loading\n\n{orders} orders, events included.\n");
    println!(
        "| Orders | Bytes each | `SAVE`, ms | Load, ms | RDB bytes each |\n|---|--:|--:|--:|--:|"
    );
    let kinds = [
        ("unnamed", "NONE", unnamed_buy as fn(&str, usize) -> String),
        ("named, with a hold", "1h", named_buy),
    ];
    for (name, hold, buy) in kinds {
        let server = plain_server();
        let mut client = server.client();
        client.ok(&format!("SECKILL.STOCK.SET s {orders} HOLD {hold}"));
        let before = used_memory(&mut client);
        measure(&server, 0..orders, PIPELINE, OK, |n| buy("s", n));
        let bytes = (used_memory(&mut client) - before) / orders as f64;
        let save = median_ms(size, || drop(client.ok("SAVE")));
        let load = median_ms(size, || drop(client.ok("DEBUG RELOAD NOSAVE")));
        let file = server
            .dir()
            .join("dump.rdb")
            .metadata()
            .expect("the RDB file")
            .len() as f64;
        println!(
            "| {name} | {bytes:.1} | {save:.0} | {load:.0} | {:.1} |",
            file / orders as f64
        );
    }

    let server = plain_server();
    let (mut client, sales) = (server.client(), size.of(100_000));
    let before = used_memory(&mut client);
    measure(&server, 0..sales, PIPELINE, OK, |n| {
        format!("SECKILL.STOCK.SET sale:{n} 10")
    });
    println!(
        "\nA sale of ten units takes {:.0} bytes before its first order.",
        (used_memory(&mut client) - before) / sales as f64
    );
}

pub fn growth(size: &Size) {
    let (million, window) = (size.of(1_000_000), size.of(200_000));
    let rounds: Vec<_> = (0..size.rounds)
        .map(|_| {
            let server = Server::with(&[
                "appendonly no",
                "slowlog-log-slower-than 1000",
                "slowlog-max-len 1000000",
            ]);
            server
                .client()
                .ok(&format!("SECKILL.STOCK.SET s {}", 10 * million));
            let ends = [
                0,
                million - window,
                million,
                10 * million - window,
                10 * million,
            ];
            let buy = |ends: &[usize]| {
                measure(&server, ends[0]..ends[1], PIPELINE, OK, |n| {
                    unnamed_buy("s", n)
                })
                .cpu_ns()
            };
            let costs: Vec<_> = ends.windows(2).map(buy).collect();
            let slow = server.client().ok("SLOWLOG LEN").as_f64().expect("a count");
            [costs[1], costs[3], costs[3] / costs[1], slow]
        })
        .collect();
    let [small, large, ratio, slow] =
        [0, 1, 2, 3].map(|column| median(rounds.iter().map(|round| round[column])));
    println!("\n### Growing to {} buyers\n", 10 * million);
    println!(
        "A win costs {small:.0} ns at {million} buyers and {large:.0} ns at the end: {ratio:.2} times as much."
    );
    println!("Commands over 1 ms on the way: {slow:.0}.");
}

/// One user's orders and the items of a sale: few, then very many.
pub fn independence(size: &Size) {
    let shapes = [
        (size.of(1000), size.of(100)),
        (size.of(1_000_000), size.of(100_000)),
    ];
    let server = plain_server();
    for (key, (orders, items)) in shapes.into_iter().enumerate() {
        server
            .client()
            .ok(&format!("SECKILL.CREATE {key} LIMIT NONE HOLD 1h"));
        measure(&server, 0..items, PIPELINE, OK, |n| {
            format!("SECKILL.STOCK.SET {key} 9000000 ITEM i{n} LIMIT 9000000")
        });
        measure(&server, 0..orders, PIPELINE, OK, |n| {
            format!(
                "SECKILL.BUY {key} u ORDER {} ITEM i{} 1",
                order_id(n),
                n % items
            )
        });
    }
    // JSON makes each reply one line of text. `#` is a new order, `@` an item, `~` an old order's place.
    let json = "$";
    let commands = [
        ("BUY $ u ORDER new# ITEM i@ 1", OK),
        ("CHECK $ u ITEM i@ 1", OK),
        ("CONFIRM $ ORDER new#", OK),
        ("REFUND $ ORDER new#", OK),
        ("STOCK.ADD $ 1 ITEM i@", OK),
        ("ORDERS $ USER u OFFSET ~ COUNT 1 FORMAT JSON", json),
        ("ITEMS $ OFFSET @ COUNT 1 FORMAT JSON", json),
        ("INFO $ FORMAT JSON", json),
    ];
    let [(few_orders, few_items), (orders, items)] = shapes;
    println!(
        "\n### One user with many orders, in a sale with many items\n\nCPU in ns, for items and orders spread over all.\n"
    );
    println!(
        "| Command | {few_orders} orders, {few_items} items | {orders} orders, {items} items |\n|---|--:|--:|"
    );
    let count = size.of(5000);
    for (template, reply) in commands {
        let [few, many] = [0, 1].map(|key| {
            let (orders, items) = shapes[key];
            let command = |n: usize| {
                let values = [
                    ('$', key),
                    ('#', n),
                    ('@', n * 7919 % items),
                    ('~', n * 7919 % orders),
                ];
                values
                    .iter()
                    .fold(format!("SECKILL.{template}"), |line, (mark, value)| {
                        line.replace(*mark, &value.to_string())
                    })
            };
            median((0..size.rounds).map(|round| {
                measure(
                    &server,
                    round * count..(round + 1) * count,
                    PIPELINE,
                    reply,
                    command,
                )
                .cpu_ns()
            }))
        });
        println!(
            "| `{}` | {few:.0} | {many:.0} |",
            template.split(' ').next().unwrap_or_default()
        );
    }
}
