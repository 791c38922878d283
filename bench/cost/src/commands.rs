//! One purchase beside the built-in commands and the Lua scripts that it replaces.

use testkit::Server;

use crate::Size;
use crate::meter::{
    Cost, OK, PIPELINE, measure, median, named_buy, order_id, plain_server, unnamed_buy, user,
};

const BUYERS_WHEN_SOLD_OUT: usize = 10_000;
/// The contenders take turns this often in a round, so a slow spell of the machine hits them alike.
const TURNS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Setup {
    Plain,
    Aof,
    Replica,
    Unpipelined,
}

#[derive(Clone, Copy)]
enum Work {
    Decr,
    Sadd,
    Win,
    NamedWin,
    SoldOut,
    LuaWin,
    FullLuaWin,
    LuaSoldOut,
}

const WORKS: [(Work, &str); 8] = [
    (Work::Decr, "`DECR`"),
    (Work::Sadd, "`SADD`"),
    (Work::Win, "`BUY` wins, unnamed"),
    (Work::NamedWin, "`BUY` wins, named, with a hold"),
    (Work::SoldOut, "`BUY` is sold out"),
    (Work::LuaWin, "shortest Lua wins"),
    (Work::FullLuaWin, "Lua wins, with id, deadline and event"),
    (Work::LuaSoldOut, "shortest Lua is sold out"),
];

const RATIOS: [(&str, Work, Work); 6] = [
    ("unnamed win / `SADD`", Work::Win, Work::Sadd),
    ("shortest Lua / unnamed win", Work::LuaWin, Work::Win),
    ("named win / `SADD`", Work::NamedWin, Work::Sadd),
    ("full Lua / named win", Work::FullLuaWin, Work::NamedWin),
    ("sold out / `DECR`", Work::SoldOut, Work::Decr),
    ("sold out / Lua's sold out", Work::SoldOut, Work::LuaSoldOut),
];

pub fn report(setup: Setup, size: &Size) {
    let (title, commands, pipeline) = match setup {
        Setup::Plain => ("No AOF, no replica", size.of(400_000), PIPELINE),
        Setup::Aof => ("With the AOF (`everysec`)", size.of(400_000), PIPELINE),
        Setup::Replica => ("With a replica", size.of(400_000), PIPELINE),
        Setup::Unpipelined => ("Without pipelining", size.of(16_000), 1),
    };
    let rounds: Vec<_> = (0..size.rounds)
        .map(|_| round(setup, commands, pipeline))
        .collect();
    let over_rounds =
        |value: &dyn Fn(&[Cost]) -> f64| median(rounds.iter().map(|round| value(round)));

    println!("\n### {title}\n\n{commands} commands each, {pipeline} at a time.\n");
    println!("| Work | CPU, ns | A second | Round trip p50, µs | p99, µs |\n|---|--:|--:|--:|--:|");
    for (work, name) in WORKS {
        let of = |value: fn(&Cost) -> f64| over_rounds(&|round| value(&round[work as usize]));
        let (p50, p99) = (
            of(|cost| cost.round_trip_us(0.5)),
            of(|cost| cost.round_trip_us(0.99)),
        );
        println!(
            "| {name} | {:.0} | {:.0} | {p50:.0} | {p99:.0} |",
            of(Cost::cpu_ns),
            of(Cost::per_second)
        );
    }
    println!("\n| CPU ratio | Median |\n|---|--:|");
    for (name, a, b) in RATIOS {
        println!(
            "| {name} | {:.2} |",
            over_rounds(&|round| round[a as usize].cpu_ns() / round[b as usize].cpu_ns())
        );
    }
}

fn round(setup: Setup, commands: usize, pipeline: usize) -> [Cost; WORKS.len()] {
    let server = if setup == Setup::Aof {
        Server::with(&["auto-aof-rewrite-percentage 0"])
    } else {
        plain_server()
    };
    let replica = (setup == Setup::Replica).then(|| server.replica(&["appendonly no"]));
    let mut client = server.client();
    let [shortest, full] = [include_str!("shortest.lua"), include_str!("full.lua")].map(|script| {
        client
            .call_args(&["SCRIPT", "LOAD", script])
            .expect("the script loads")
            .as_str()
            .expect("a hash")
            .to_owned()
    });
    client.ok(&format!(
        "MSET counter {commands} stock {commands} stock2 {commands} stock0 0"
    ));
    client.ok(&format!("SECKILL.STOCK.SET plain {commands}"));
    client.ok(&format!("SECKILL.STOCK.SET held {commands} HOLD 15m"));
    client.ok(&format!("SECKILL.STOCK.SET gone {BUYERS_WHEN_SOLD_OUT}"));
    measure(
        &server,
        commands..commands + BUYERS_WHEN_SOLD_OUT,
        PIPELINE,
        OK,
        |n| unnamed_buy("gone", n),
    );

    let command = |work, n| match work {
        Work::Decr => "DECR counter".into(),
        Work::Sadd => format!("SADD users {}", user(n)),
        Work::Win => unnamed_buy("plain", n),
        Work::NamedWin => named_buy("held", n),
        Work::SoldOut => unnamed_buy("gone", n),
        Work::LuaWin => format!("EVALSHA {shortest} 2 stock buyers {}", user(n)),
        Work::FullLuaWin => format!(
            "EVALSHA {full} 5 stock2 buyers2 orders due events {} {}",
            user(n),
            order_id(n)
        ),
        Work::LuaSoldOut => format!("EVALSHA {shortest} 2 stock0 buyers {}", user(n)),
    };
    let mut costs = WORKS.map(|_| Cost::default());
    for turn in 0..TURNS {
        for (work, _) in WORKS {
            let reply = match work {
                Work::Decr => ":",
                Work::Sadd | Work::LuaWin | Work::FullLuaWin => ":1\r",
                Work::LuaSoldOut => ":0\r",
                Work::Win | Work::NamedWin => OK,
                Work::SoldOut => "$8\r\nSOLD_OUT",
            };
            let range = commands * turn / TURNS..commands * (turn + 1) / TURNS;
            costs[work as usize].add(measure(&server, range, pipeline, reply, |n| {
                command(work, n)
            }));
            replica
                .iter()
                .for_each(|replica| replica.catch_up_with(&server));
        }
    }
    costs
}
