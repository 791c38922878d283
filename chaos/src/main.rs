use std::time::{Duration, Instant};

use clap::Parser;
use fastrand::Rng;
use seckill_chaos::{Ack, Fault, Layout, Report, Transfer, Trial, has_atomic_migration};

/// Strikes private servers on loopback with random faults, and fails on the first broken promise.
///
/// SECKILL_SERVER picks the server binary.
#[derive(Parser)]
struct Options {
    /// Picks the layouts, the faults and the buyers' choices; timing still varies [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// Start no fault after this long
    #[arg(long, default_value_t = 60)]
    seconds: u64,
}

struct Plan {
    layout: Layout,
    ack: Ack,
    strikes: usize,
    faults: Vec<Fault>,
}

fn plans() -> Vec<Plan> {
    use Fault::*;
    let plan = |layout, ack, strikes, faults: &[&[Fault]]| Plan {
        layout,
        ack,
        strikes,
        faults: faults.concat(),
    };
    let files = [
        Rewrite { preamble: true },
        Rewrite { preamble: false },
        Snapshot,
    ];
    let kills = [Kill, KillInRewrite, TornWrite];
    let failovers = [KillPrimary, KillIsolatedPrimary, Switchover];
    let syncs = [Transfer::Disk, Transfer::Diskless, Transfer::Swapdb].map(FullSync);
    let pressure = [PauseWrites, PauseAll, OutOfMemory, TooFewReplicas];
    let mut migrations = vec![ClassicMigration];
    if has_atomic_migration(&testkit::Server::start()) {
        migrations.extend([AtomicMigration, StalledAtomicMigration]);
    }
    vec![
        plan(
            Layout::Single,
            Ack::Reply,
            30,
            &[&kills, &kills, &kills, &kills, &files],
        ),
        plan(Layout::Single, Ack::Reply, 3, &[&[PowerCut]]),
        plan(
            Layout::Pair,
            Ack::Reply,
            4,
            &[&[Switchover, Switchover], &pressure],
        ),
        plan(
            Layout::Chain,
            Ack::Reply,
            8,
            &[&syncs, &[PartialSync, KillReplica], &files, &pressure],
        ),
        plan(Layout::Sentinel, Ack::Wait, 4, &[&failovers]),
        plan(Layout::Sentinel, Ack::Reply, 2, &[&failovers]),
        plan(Layout::Cluster, Ack::Wait, 6, &[&failovers, &migrations]),
        plan(Layout::Cluster, Ack::Reply, 2, &[&failovers, &migrations]),
    ]
}

fn main() {
    let options = Options::parse();
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!(
        "Seed {seed}, {} seconds, on {}",
        options.seconds,
        testkit::server_binary().display()
    );
    let mut rng = Rng::with_seed(seed);
    let mut plans = plans();
    rng.shuffle(&mut plans);

    let started = Instant::now();
    let has_time = || started.elapsed() < Duration::from_secs(options.seconds);
    let (mut promised, mut unpromised) = (Report::default(), Report::default());
    for Plan {
        layout,
        ack,
        strikes,
        faults,
    } in plans.iter().cycle().take_while(|_| has_time())
    {
        println!(
            "{layout:?}, {}",
            if *ack == Ack::Wait {
                "with WAIT"
            } else {
                "without WAIT"
            }
        );
        let mut trial = Trial::begin(*layout, *ack, rng.u64(..));
        for _ in (0..*strikes).take_while(|_| has_time()) {
            let fault = faults[rng.usize(..faults.len())];
            println!("  {fault:?}");
            trial.strike(fault);
        }
        let total = if trial.may_lose() {
            &mut unpromised
        } else {
            &mut promised
        };
        let report = trial.finish();
        println!("  = {report}");
        *total += report;
    }
    println!("Where no loss is allowed: {promised}");
    println!("Where Redis may lose writes: {unpromised}");
    println!("Every promise held.");
}
