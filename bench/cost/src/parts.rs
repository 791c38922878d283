//! A sale in parts on a real cluster, with `seckill balance` running.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use figures::{block, grouped, hardware, rounded, row, server_version, table};
use testkit::{Client, Cluster, Server, wait_until};

use crate::meter::{OK, PIPELINE, Size, measure, median, order_id, percentile, user};

const PARTS_EACH: usize = 2;
const REQUESTS_A_SECOND: usize = 20_000;

pub fn report(binary: &Path, size: &Size) {
    let sizes: &[usize] = if size.divisor == 1 {
        &[1, 2, 4, 8]
    } else {
        &[2]
    };
    block("parts-cpu", || {
        table(
            0,
            &[
                "Primaries",
                "CPU for a win, ns: mean of the nodes",
                "The slowest node",
                "Balancer's commands a second for each part: idle",
                "While selling",
            ],
        );
        let mut version = String::new();
        for &primaries in sizes {
            let cluster = Cluster::start(primaries, 0, &["appendonly no"]);
            version = server_version(&cluster.nodes[0]);
            node_cost(
                &Split::open(binary, &cluster, primaries, "s", 1 << 30),
                size,
            );
        }
        println!("\nMeasured with {version} on {}.", hardware());
    });
    block("parts-demand", || {
        let primaries = sizes[sizes.len() / 2];
        let cluster = Cluster::start(primaries, 1, &["appendonly no"]);
        table(
            1,
            &[
                "Buyers",
                "`PART_EMPTY` before the last 1% of the stock, % of requests",
                "Moves",
            ],
        );
        let stock = size.of(200_000);
        let open = |name, stock| Split::open(binary, &cluster, primaries, name, stock);
        sell_out("Spread evenly", &open("even", stock), stock, None);
        sell_out("All of one part", &open("hot", stock), stock, Some(0));
        starve(&open("starved", 1 << 29), size.of(40).max(2));
    });
}

/// Its parts lie evenly on the primaries.
struct Split<'a> {
    name: &'a str,
    primaries: &'a [Server],
    parts: usize,
    balancer: Child,
}

impl<'a> Split<'a> {
    fn open(
        binary: &Path,
        cluster: &'a Cluster,
        primaries: usize,
        name: &'a str,
        stock: usize,
    ) -> Self {
        let (parts, primaries) = (primaries * PARTS_EACH, &cluster.nodes[..primaries]);
        for part in 0..parts {
            let (key, home) = (format!("{name}:{part}"), &primaries[part % primaries.len()]);
            move_empty_slot(&key, home, primaries);
            let mut client = home.client();
            client.ok(&format!(
                "SECKILL.CREATE {key} PART {part} PARTS {parts} HOLD 1d LIMIT NONE"
            ));
            let share = (stock + part) / parts;
            client.ok(&format!("SECKILL.STOCK.SET {key} {share}"));
        }
        let balancer = Command::new(binary)
            .args(["balance", name, "--url", &primaries[0].url()])
            .stdout(Stdio::null())
            .spawn();
        let split = Self {
            name,
            primaries,
            parts,
            balancer: balancer.expect("the tool runs"),
        };
        let looks = || split.calls(|command| command == "seckill.flows");
        let before = looks();
        wait_until("the balancer looks", || looks() > before + 2 * parts);
        split
    }

    fn home(&self, part: usize) -> &Server {
        &self.primaries[part % self.primaries.len()]
    }

    fn part_of(&self, user: &str) -> usize {
        crc32fast::hash(user.as_bytes()) as usize % self.parts
    }

    fn users_of(&self, part: usize) -> impl Iterator<Item = usize> {
        (0..).filter(move |&n| self.part_of(&user(n)) == part)
    }

    fn buy(&self, part: usize, n: usize) -> String {
        format!(
            "SECKILL.BUY {}:{part} {} ORDER {}",
            self.name,
            user(n),
            order_id(n)
        )
    }

    /// How often the primaries have run these commands.
    fn calls(&self, counts: impl Fn(&str) -> bool) -> usize {
        let calls = |line: &str| {
            let (command, rest) = line.strip_prefix("cmdstat_")?.split_once(":calls=")?;
            let calls: usize = rest.split(',').next()?.parse().ok()?;
            counts(command).then_some(calls)
        };
        let stats = self
            .primaries
            .iter()
            .map(|node| node.client().text("INFO commandstats"));
        stats
            .map(|stats| stats.lines().filter_map(calls).sum::<usize>())
            .sum()
    }

    /// The balancer's commands a second for each part, while `work` runs.
    fn balancing(&self, work: impl FnOnce()) -> f64 {
        let is_own = |command: &str| {
            ["seckill.buy", "info", "hello"].contains(&command) || command.contains('|')
        };
        let (before, started) = (self.calls(|it| !is_own(it)), Instant::now());
        work();
        let calls = self.calls(|it| !is_own(it)) - before;
        calls as f64 / started.elapsed().as_secs_f64() / self.parts as f64
    }
}

impl Drop for Split<'_> {
    fn drop(&mut self) {
        // Either fails only when the process has ended already.
        let _ = self.balancer.kill();
        let _ = self.balancer.wait();
    }
}

fn move_empty_slot(key: &str, home: &Server, primaries: &[Server]) {
    let mut target = home.client();
    if target.call(&format!("EXISTS {key}")).is_ok() {
        return;
    }
    let (slot, id) = (
        target.ok(&format!("CLUSTER KEYSLOT {key}")),
        target.text("CLUSTER MYID"),
    );
    let others = || primaries.iter().filter(|node| node.port() != home.port());
    let source = others().find(|node| node.client().call(&format!("EXISTS {key}")).is_ok());
    let source = source
        .expect("a node owns the slot")
        .client()
        .text("CLUSTER MYID");
    target.ok(&format!("CLUSTER SETSLOT {slot} IMPORTING {source}"));
    target.ok(&format!("CLUSTER SETSLOT {slot} NODE {id}"));
    let moved = format!("MOVED {slot} 127.0.0.1:{}", home.port());
    for mut other in others().map(Server::client) {
        wait_until("the slot has moved", || {
            other.call(&format!("EXISTS {key}")) == Err(moved.clone())
        });
    }
}

/// Gives the nanoseconds of a win, pipelined and not.
fn node_cost(split: &Split, size: &Size) {
    let (turns, each) = (10, size.of(10_000));
    let mut users = vec![Vec::new(); split.parts];
    for n in 0.. {
        users[split.part_of(&user(n))].push(n);
        if users.iter().all(|users| users.len() >= turns * each) {
            break;
        }
    }
    let sell = |part: usize, range| {
        let buy = |n: usize| split.buy(part, users[part][n]);
        measure(split.home(part), range, PIPELINE, OK, buy)
            .cpu
            .as_nanos() as f64
    };
    let idle = split.balancing(|| sleep(Duration::from_millis(size.of(2000) as u64)));
    let mut nodes = vec![0.0; split.primaries.len()];
    let selling = split.balancing(|| {
        for (turn, part) in
            (0..turns).flat_map(|turn| (0..split.parts).map(move |part| (turn, part)))
        {
            let ns = sell(part, turn * each..(turn + 1) * each);
            nodes[part % split.primaries.len()] += ns / (turns * each * PARTS_EACH) as f64;
        }
    });
    let mean = nodes.iter().sum::<f64>() / nodes.len() as f64;
    let cells = [mean, percentile(nodes, 1.0), idle, selling];
    row(&split.primaries.len().to_string(), cells.map(rounded));
}

/// Buyers come at a steady rate and ask once, until all is sold.
fn sell_out(name: &str, split: &Split, stock: usize, only_part: Option<usize>) {
    let mut clients: Vec<Client> = (0..split.parts)
        .map(|part| split.home(part).client())
        .collect();
    let buyers = (0..).map(|n| (split.part_of(&user(n)), n));
    let mut buyers = buyers.filter(|(part, _)| only_part.is_none_or(|only| only == *part));
    let takes = || split.calls(|command| command == "seckill.take");
    let (takes_before, started) = (takes(), Instant::now());
    let (mut sent, mut sold, mut early, mut empty) = (0, 0, 0, 0);
    while sold < stock {
        assert!(
            sent < stock + 30 * REQUESTS_A_SECOND,
            "{sold} of {stock} units sell"
        );
        let flight: Vec<_> = buyers.by_ref().take(100).collect();
        for (part, client) in clients.iter_mut().enumerate() {
            let own = flight.iter().filter(|(of, _)| *of == part);
            for answer in client.pipeline(own.map(|&(_, n)| split.buy(part, n))) {
                let answer = answer.expect("a purchase is answered");
                let is_early = usize::from(sold * 100 < stock * 99);
                sold += usize::from(answer == "OK");
                (early, empty) = (
                    early + is_early,
                    empty + is_early * usize::from(answer == "PART_EMPTY"),
                );
            }
        }
        sent += flight.len();
        let due = Duration::from_secs_f64(sent as f64 / REQUESTS_A_SECOND as f64);
        sleep(due.saturating_sub(started.elapsed()));
    }
    assert_eq!(sold, stock);
    let moves = grouped((takes() - takes_before) as u64);
    row(name, [rounded(empty as f64 * 100.0 / early as f64), moves]);
}

/// One buyer takes all that a part has, and the next asks until there is more.
fn starve(split: &Split, trials: usize) {
    let trial = |trial: usize| {
        // At all points of the balancer's round.
        sleep(Duration::from_millis(50 + trial as u64 * 7 % 23));
        let part = trial % split.parts;
        let mut client = split.home(part).client();
        let mut users = split.users_of(part).skip(2 * trial);
        let [first, next] = [(); 2].map(|()| split.buy(part, users.next().expect("no end")));
        wait_until("the part is emptied", || {
            let all = client.text(&format!("SECKILL.STOCK.GET {}:{part}", split.name));
            client.call(&format!("{first} QTY {all}")) == Ok("OK".into())
        });
        let emptied = Instant::now();
        while client.call(&next) != Ok("OK".into()) {
            assert!(
                emptied.elapsed() < testkit::PATIENCE,
                "part {part} stays empty"
            );
            sleep(Duration::from_millis(1));
        }
        emptied.elapsed().as_secs_f64() * 1e3
    };
    let waits: Vec<_> = (0..trials).map(trial).collect();
    println!(
        "\nA part that one order had emptied had units again after {} ms, the median of {trials} \
         trials. The longest wait was {} ms.",
        rounded(median(waits.clone())),
        rounded(percentile(waits, 1.0)),
    );
}
