use std::time::{Duration, Instant};

use clap::Parser;
use fastrand::Rng;
use seckill_chaos::{Ack, Fault, Layout, Report, Transfer, Trial, migrations};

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
    /// Go on past that until this many kills of a primary, in trials where no loss is allowed
    #[arg(long, default_value_t = 0)]
    kills: u64,
    /// The same for failovers
    #[arg(long, default_value_t = 0)]
    failovers: u64,
}

struct Plan {
    layout: Layout,
    ack: Ack,
    strikes: usize,
    faults: Vec<Fault>,
}

impl Plan {
    fn may_lose(&self) -> bool {
        let may_lose = |fault: &Fault| fault.may_lose(self.layout, self.ack);
        self.faults.iter().any(may_lose)
    }
}

fn plans() -> Vec<Plan> {
    use Fault::*;
    use Layout::*;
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
    let links = [PartialSync, KillReplica];
    let pressure = [PauseWrites, PauseAll, OutOfMemory, TooFewReplicas];
    let moves = migrations(&testkit::Server::start());
    vec![
        plan(Single, Ack::Reply, 40, &[&kills.repeat(4), &files]),
        plan(Single, Ack::Reply, 3, &[&[PowerCut]]),
        plan(
            Pair,
            Ack::Reply,
            6,
            &[&[Switchover; 3], &[Restart], &pressure],
        ),
        plan(Chain, Ack::Reply, 8, &[&syncs, &links, &files, &pressure]),
        plan(Sentinel, Ack::Wait, 8, &[&failovers]),
        plan(Sentinel, Ack::Reply, 2, &[&failovers]),
        plan(
            Cluster,
            Ack::Wait,
            10,
            &[&failovers, &failovers, &moves, &[KillBalancers]],
        ),
        plan(Cluster, Ack::Reply, 2, &[&failovers, &moves]),
    ]
}

fn run(plan: &Plan, rng: &mut Rng, goes_on: impl Fn() -> bool) -> (Report, bool) {
    let waits = if plan.ack == Ack::Wait {
        "with"
    } else {
        "without"
    };
    println!("{:?}, {waits} WAIT", plan.layout);
    let mut trial = Trial::begin(plan.layout, plan.ack, rng.u64(..));
    if plan.faults.contains(&Fault::KillBalancers) {
        trial.split();
    }
    // Where orders are lost, `audit` would rightly ask for `restore`.
    if plan.layout == Layout::Pair {
        trial.keep_books();
    }
    for _ in (0..plan.strikes).take_while(|_| goes_on()) {
        let fault = plan.faults[rng.usize(..plan.faults.len())];
        println!("  {fault:?}");
        trial.strike(fault);
    }
    let may_lose = trial.may_lose();
    (trial.finish().0, may_lose)
}

fn main() {
    let options = Options::parse();
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("Seed {seed}, on {}", testkit::server_binary().display());
    let mut rng = Rng::with_seed(seed);
    let mut plans = plans();
    rng.shuffle(&mut plans);

    let started = Instant::now();
    let has_time = || started.elapsed() < Duration::from_secs(options.seconds);
    let (mut promised, mut unpromised) = (Report::default(), Report::default());
    for plan in plans.iter().cycle() {
        let lacks_kills = promised.kills < options.kills;
        let lacks_failovers = promised.failovers < options.failovers;
        if !(has_time() || lacks_kills || lacks_failovers) {
            break;
        }
        let is_needed = !plan.may_lose()
            && (lacks_kills && plan.faults.contains(&Fault::Kill)
                || lacks_failovers && plan.faults.contains(&Fault::Switchover));
        if is_needed || has_time() {
            let (report, may_lose) = run(plan, &mut rng, || is_needed || has_time());
            println!("  = {report}");
            *(if may_lose {
                &mut unpromised
            } else {
                &mut promised
            }) += report;
        }
    }
    println!("Where no loss is allowed: {promised}");
    println!("Where Redis may lose writes: {unpromised}");
    println!("Every promise held.");
}
