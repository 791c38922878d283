//! `seckill balance`: moves units between the parts of a sale.
//!
//! Each round looks at every part, plans, and acts. All that it needs to go on is in the parts.

mod calls;
mod look;
pub mod plan;
#[cfg(test)]
mod plan_tests;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Error, Result, ensure};

use crate::redis::link::Link;
use crate::redis::model::item_label;
use crate::redis::parts;
use crate::redis::workers::PartWorkers;
use crate::retry::{OUTAGE_MAX, Unsure, expect_endless, is_stopping, until_signalled};
use crate::terminal::{Verdict, count, say, tell};
use calls::Call;
use plan::{Plan, Seen, Transfer};

const ROUND_PAUSE: Duration = Duration::from_millis(20);
/// How long a part that failed a step is left out as a donor.
const DONOR_PAUSE: Duration = Duration::from_secs(2);
/// How long a round waits for a part, before it goes on with the others.
const PATIENCE: Duration = Duration::from_secs(2);
const REMINDER: Duration = Duration::from_secs(60);
/// A sale that is selling may never be at rest.
const ROUNDS_ONCE_MAX: usize = 20;

#[derive(clap::Args)]
#[command(after_help = "Example:
  seckill balance tv --timeout 5

A part on a hung node stays out of reach for --timeout, so set that near the cluster's node timeout.")]
pub struct Options {
    /// The sale, without a part's number
    pub name: String,
    /// Stop when there is nothing left to do
    ///
    /// It waits up to 30 seconds for a missing replica, and exits with 1 if it has passed a part
    /// over or listed a shortfall.
    #[arg(long)]
    once: bool,
}

pub fn run(link: Link, options: &Options) -> Result<Verdict> {
    until_signalled(|| balance(link, options))
}

fn balance(mut link: Link, options: &Options) -> Result<Verdict> {
    let mut balancer = Balancer::of(&link, &options.name, (!options.once).then_some(PATIENCE))?;
    let keys = &balancer.workers.keys;
    if let Some(warning) = look::unevenness(&mut link, keys) {
        tell(&format!("seckill: warning: {warning}"));
    }
    say!("Balancing the {} parts of {:?}.", keys.len(), options.name)?;
    drop(link);
    let (mut moved, mut rounds) = (0, 0);
    loop {
        if is_stopping() {
            expect_endless(options.once)?;
            break;
        }
        let looking = balancer.run_round()?;
        let round = std::mem::take(&mut balancer.round);
        moved += round.moved;
        let awaits_replicas = !balancer.lagging.is_empty()
            && (balancer.unsure_since).is_some_and(|since| since.elapsed() < OUTAGE_MAX);
        rounds += usize::from(!awaits_replicas);
        if options.once && !awaits_replicas && (!round.is_busy || rounds == ROUNDS_ONCE_MAX) {
            say!("Moved {}.", count(moved, "unit"))?;
            if round.has_trouble || !balancer.lagging.is_empty() {
                return Ok(Verdict::NeedsAttention);
            }
            break;
        }
        // A sale of very many items must not keep its servers busy with being looked at.
        std::thread::sleep(ROUND_PAUSE.max(looking));
    }
    Ok(Verdict::Good)
}

/// Moves units to the first part, so that it has this many. False if the parts have fewer.
pub fn gather(link: &Link, name: &str, item: Option<&str>, units: i64) -> Result<bool> {
    let mut balancer = Balancer::of(link, name, None)?;
    let parts = balancer.look();
    let seen = look::by_item(&parts, |_| false).remove(&item);
    let Some(plan) = plan::gather(&seen.unwrap_or_default(), units) else {
        return Ok(false);
    };
    balancer.carry(plan.moves.into_iter().map(|step| (item, step)).collect());
    Ok(true)
}

struct Balancer {
    workers: PartWorkers,
    /// Since when each of these parts has been left out as a donor.
    lagging: HashMap<usize, Instant>,
    /// When a part first lacked its replicas.
    unsure_since: Option<Instant>,
    /// The lost debits that the last look showed: item, donor, recipient and the sum taken.
    suspected: HashSet<(Option<String>, usize, usize, i64)>,
    told: HashMap<String, Instant>,
    round: Round,
}

#[derive(Default)]
struct Round {
    moved: i64,
    is_busy: bool,
    has_trouble: bool,
}

/// A transfer of this item.
type Move<'a> = (Option<&'a str>, Transfer);

impl Balancer {
    fn of(link: &Link, name: &str, patience: Option<Duration>) -> Result<Self> {
        Ok(Self {
            workers: PartWorkers::of(link, name, patience)?,
            lagging: HashMap::new(),
            unsure_since: None,
            suspected: HashSet::new(),
            told: HashMap::new(),
            round: Round::default(),
        })
    }

    fn look(&mut self) -> Vec<Result<look::Part>> {
        let count = self.workers.keys.len();
        let parts = self.workers.all(move |sale| {
            let (info, flows) = parts::flows(sale, count)?;
            ensure!(info.damaged == 0, "it is damaged");
            Ok((info, flows))
        });
        for (index, part) in parts.iter().enumerate() {
            if let Err(error) = part {
                self.warn(index, "cannot be read", error);
            }
        }
        parts
    }

    /// Gives the time that looking took.
    fn run_round(&mut self) -> Result<Duration> {
        self.lagging.retain(|_, at| at.elapsed() < DONOR_PAUSE);
        self.told.retain(|_, at| at.elapsed() < REMINDER);
        let started = Instant::now();
        let parts = self.look();
        let looking = started.elapsed();

        let (mut flags, mut moves, mut repairs) = (Vec::new(), Vec::new(), Vec::new());
        let suspected = std::mem::take(&mut self.suspected);
        let items = look::by_item(&parts, |part| self.lagging.contains_key(&part));
        let (names, seen): (Vec<_>, Vec<_>) = items.into_iter().unzip();
        let plans = plan::plan(&seen, look::baskets(&parts, &names));
        for ((item, seen), plan) in names.into_iter().zip(seen).zip(plans) {
            // The parts are read one after another, so a rival's move can look like a lost debit.
            // A real one is still there at the next look.
            let debts: Vec<_> = debts(item, &plan, &seen).collect();
            let is_sure = debts.iter().all(|debt| suspected.contains(debt));
            self.suspected.extend(debts);
            if !is_sure {
                self.round.is_busy = true;
                continue;
            }
            for (part, is_alone) in plan.alone {
                let version = parts[part].as_ref().map_or(0, |(info, _)| info.version);
                flags.push(Call::alone(item, part, is_alone.then_some(version)));
            }
            moves.extend(plan.moves.into_iter().map(|step| (item, step)));
            repairs.extend(plan.repairs.into_iter().map(|step| (item, step)));
            for shortfall in plan.shortfalls {
                self.list_shortfall((item, shortfall))?;
            }
        }

        self.send(flags);
        self.carry(moves);
        let gifts = repairs.iter().map(|(item, it)| Call::give(*item, it));
        for (&repair, is_done) in repairs.iter().zip(self.send(gifts)) {
            if is_done {
                say!("repaired: {}", self.lost_debit(repair))?;
            }
        }
        Ok(looking)
    }

    /// `FLOWS` may show a debit that the replicas lack. So units in transit are given again, and only
    /// the `OK` of that `GIVE`, which waits for the replicas, lets them be taken.
    fn carry(&mut self, moves: Vec<Move>) {
        let gifts = moves.iter().map(|(item, it)| Call::give(*item, it));
        let given = moves.iter().zip(self.send(gifts));
        let given: Vec<_> = given
            .filter_map(|(it, is_ok)| is_ok.then_some(it))
            .collect();
        let takings = given.iter().map(|(item, it)| Call::take(*item, it));
        for ((_, transfer), is_taken) in given.iter().zip(self.send(takings)) {
            self.round.moved += transfer.units * i64::from(is_taken);
        }
    }

    fn list_shortfall(&mut self, shortfall: Move) -> Result<()> {
        let line = format!(
            "SHORTFALL: {}, and has sold or holds them. Add stock, or end orders",
            self.lost_debit(shortfall)
        );
        if self.is_news(&line) {
            say!("{line}")?;
        }
        Ok(())
    }

    fn lost_debit(&self, (item, step): Move) -> String {
        format!(
            "{:?} forgot that it gave {} of {} to {:?}",
            self.workers.keys[step.from],
            count(step.units, "unit"),
            item_label(item),
            self.workers.keys[step.to],
        )
    }

    /// Whether each call was done.
    fn send(&mut self, calls: impl IntoIterator<Item = Call>) -> Vec<bool> {
        let mut shares = BTreeMap::<_, Vec<_>>::new();
        let mut places = Vec::new();
        for call in calls {
            let share = shares.entry(call.part).or_default();
            places.push((call.part, share.len()));
            share.push(call);
        }
        let jobs = shares
            .into_iter()
            .map(|(part, calls)| (part, move |sale: &mut _| calls::send(sale, &calls)));
        let answers = self.workers.each(jobs);
        for (&part, answer) in &answers {
            self.round.is_busy = true;
            if let Err(error) = answer {
                self.warn(part, "is passed over for now", error);
                self.lagging.insert(part, Instant::now());
                if error.is::<Unsure>() {
                    self.unsure_since.get_or_insert_with(Instant::now);
                }
            }
        }
        let is_done = |(part, at): (_, usize)| answers[&part].as_ref().is_ok_and(|done| done[at]);
        places.into_iter().map(is_done).collect()
    }

    fn warn(&mut self, part: usize, what: &str, error: &Error) {
        let key = &self.workers.keys[part];
        let line = format!("seckill: warning: {key:?} {what}: {error:#}");
        if self.is_news(&line) {
            tell(&line);
        }
    }

    fn is_news(&mut self, trouble: &str) -> bool {
        self.round.has_trouble = true;
        let is_news = !self.told.contains_key(trouble);
        self.told.entry(trouble.into()).or_insert_with(Instant::now);
        is_news
    }
}

fn debts(
    item: Option<&str>,
    plan: &Plan,
    seen: &[Seen],
) -> impl Iterator<Item = (Option<String>, usize, usize, i64)> {
    plan.repairs
        .iter()
        .chain(&plan.shortfalls)
        .map(move |debt| {
            let taken = match &seen[debt.to] {
                Seen::With(share) => share.taken.get(&debt.from).copied(),
                _ => None,
            };
            (item.map(Into::into), debt.from, debt.to, taken.unwrap_or(0))
        })
}
