//! What to do about each item, given one look at every part. It reads no clock and no server.
//!
//! Every step names a running sum or a flag, never a difference, so a step that is lost, repeated,
//! late or planned by a rival from an older look can waste a round but cannot make or lose a unit.

use std::cmp::Reverse;
use std::collections::BTreeMap;

/// An ask that the whole sale cannot meet hears so only from a part that has all that is left.
/// With more left than this, gathering it would starve every other part for one greedy buyer.
const GATHER_MAX: i64 = 100;

/// Lines that a part has refused, and that are of use to their buyer only together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Basket {
    /// When it was first refused.
    pub since: i64,
    pub part: usize,
    /// Each item's place among those that the planner is given, and its units.
    pub lines: Vec<(usize, i64)>,
}

/// One item in one part.
#[derive(Clone, Debug, Default)]
pub struct Share {
    pub total: i64,
    pub available: i64,
    pub held: i64,
    pub alone: bool,
    /// The requests refused just now for want of stock, and the most units that one of them asked.
    pub refused: i64,
    pub wanted: i64,
    /// The units ever given to each peer, and ever taken from it.
    pub given: BTreeMap<usize, i64>,
    pub taken: BTreeMap<usize, i64>,
    /// Its replicas do not acknowledge, so what it gave would be stuck in transit.
    pub is_lagging: bool,
    pub is_frozen: bool,
}

#[derive(Clone, Debug, Default)]
pub enum Seen {
    #[default]
    Unreachable,
    WithoutItem,
    With(Share),
}

/// The units that `from` has ever given `to` are to rise by `units`, to `sum`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transfer {
    pub from: usize,
    pub to: usize,
    pub sum: i64,
    pub units: i64,
}

#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    /// The parts whose `alone` is wrong, with the right value.
    pub alone: Vec<(usize, bool)>,
    /// `GIVE` and, after its `OK`, `TAKE`. With 0 `units` they are in transit already.
    pub moves: Vec<Transfer>,
    /// A `GIVE` alone, after the moves: its `TAKE` stands, and a failover lost the debit.
    pub repairs: Vec<Transfer>,
    /// Lost debits that nothing available covers.
    pub shortfalls: Vec<Transfer>,
}

/// A part that has the item, as the steps so far leave it.
struct Account<'a> {
    part: usize,
    share: &'a Share,
    /// What it can give now.
    spare: i64,
    /// What is on its way here.
    coming: i64,
    /// What it needs for the baskets that are to be filled.
    reserved: i64,
    /// The most that a buyer asks for here, who may need more than that.
    wanted: i64,
    target: i64,
}

impl Account<'_> {
    fn stock(&self) -> i64 {
        self.spare + self.coming
    }

    fn is_starved(&self) -> bool {
        self.stock() < self.reserved.max(self.wanted)
    }
}

/// Gives a plan for each item.
pub fn plan(items: &[Vec<Seen>], mut baskets: Vec<Basket>) -> Vec<Plan> {
    let mut planners: Vec<_> = items.iter().map(|parts| Planner::new(parts)).collect();
    // One order for all items, which every balancer sees alike and no retry changes. So the first
    // basket that can be filled keeps all its units until its buyer is back.
    baskets.sort_unstable();
    for Basket { part, lines, .. } in baskets {
        let is_left = |&(item, qty): &(usize, i64)| planners[item].unreserved(part) >= qty;
        let fits = lines.iter().all(is_left);
        for (item, qty) in lines {
            planners[item].note_line(part, qty, fits);
        }
    }
    planners.into_iter().map(Planner::finish).collect()
}

/// A plan that leaves the first part with this many units of an item, if it can have them.
pub fn gather(parts: &[Seen], units: i64) -> Option<Plan> {
    let mut planner = Planner::new(parts);
    (planner.unreserved(0) >= units).then(|| {
        planner.note_line(0, units, true);
        planner.finish()
    })
}

fn share(seen: &Seen) -> Option<&Share> {
    match seen {
        Seen::With(share) => Some(share),
        _ => None,
    }
}

fn sum(sums: &BTreeMap<usize, i64>, peer: usize) -> i64 {
    sums.get(&peer).copied().unwrap_or(0)
}

struct Planner<'a> {
    parts: &'a [Seen],
    accounts: Vec<Account<'a>>,
    plan: Plan,
}

impl<'a> Planner<'a> {
    fn new(parts: &'a [Seen]) -> Self {
        let account = |(part, seen)| {
            share(seen).map(|share| Account {
                part,
                share,
                spare: share.available,
                coming: 0,
                reserved: 0,
                wanted: share.wanted,
                target: 0,
            })
        };
        let mut planner = Self {
            parts,
            accounts: parts.iter().enumerate().filter_map(account).collect(),
            plan: Plan::default(),
        };
        planner.finish_transit();
        planner.repair();
        planner
    }

    fn finish(mut self) -> Plan {
        self.set_targets();
        self.feed();
        self.tell_alone();
        self.plan
    }

    fn stock(&self) -> i64 {
        self.accounts.iter().map(Account::stock).sum()
    }

    /// The units that a part has or can be given, and that no earlier basket needs.
    fn unreserved(&self, part: usize) -> i64 {
        let free = |it: &Account| match it.stock() - it.reserved {
            free if it.part != part && (it.share.is_lagging || it.share.is_frozen) => free.min(0),
            free => free,
        };
        self.accounts.iter().map(free).sum()
    }

    fn note_line(&mut self, part: usize, qty: i64, is_filled: bool) {
        match self.index(part) {
            Some(index) if is_filled => self.accounts[index].reserved += qty,
            Some(index) if qty > self.stock() => {
                self.accounts[index].wanted = self.accounts[index].wanted.max(qty);
            }
            _ => {}
        }
    }

    fn share(&self, part: usize) -> Option<&'a Share> {
        share(self.parts.get(part)?)
    }

    fn index(&self, part: usize) -> Option<usize> {
        let accounts = &self.accounts;
        accounts.binary_search_by_key(&part, |it| it.part).ok()
    }

    /// Each donor, recipient, sum given and the units of it that are not taken yet.
    fn in_transit(&self) -> Vec<Transfer> {
        let mut transit = Vec::new();
        for donor in &self.accounts {
            for (&to, &given) in &donor.share.given {
                let taken = self.share(to).map(|share| sum(&share.taken, donor.part));
                transit.extend(taken.filter(|&taken| taken < given).map(|taken| Transfer {
                    from: donor.part,
                    to,
                    sum: given,
                    units: given - taken,
                }));
            }
        }
        transit
    }

    fn finish_transit(&mut self) {
        for transit in self.in_transit() {
            let is_lagging = self.share(transit.from).is_some_and(|it| it.is_lagging);
            if let Some(to) = self.index(transit.to).filter(|_| !is_lagging) {
                self.accounts[to].coming += transit.units;
                self.plan.moves.push(Transfer {
                    units: 0,
                    ..transit
                });
            }
        }
    }

    /// Units whose debit was lost are on sale twice. The donor gives them again, out of the other
    /// parts' stock if it has sold its own.
    fn repair(&mut self) {
        let mut debts = Vec::new();
        for creditor in &self.accounts {
            for (&from, &taken) in &creditor.share.taken {
                let Some(debtor) = self.index(from) else {
                    continue;
                };
                let given = sum(&self.accounts[debtor].share.given, creditor.part);
                if given < taken {
                    debts.push((debtor, creditor.part, given, taken - given));
                }
            }
        }
        for (debtor, to, given, owed) in debts {
            self.bring(debtor, owed - self.accounts[debtor].stock());
            let account = &mut self.accounts[debtor];
            let (from, units) = (account.part, owed.min(account.stock()));
            let arriving = units.min(account.coming);
            account.coming -= arriving;
            account.spare -= units - arriving;
            let transfer = |units, sum| Transfer {
                from,
                to,
                sum,
                units,
            };
            if units > 0 {
                self.plan.repairs.push(transfer(units, given + units));
            }
            if units < owed {
                let shortfall = transfer(owed - units, given + owed);
                self.plan.shortfalls.push(shortfall);
            }
        }
    }

    /// Shares out what is available: first the baskets' units, then each refused part's largest ask,
    /// then up to half for the crowds that were refused, and the rest by how much each part has sold.
    fn set_targets(&mut self) {
        let mut left = self.stock();
        let even = left / self.accounts.len().max(1) as i64 + 1;
        for account in &mut self.accounts {
            account.target = account.reserved;
            left -= account.reserved;
        }
        let mut starved: Vec<_> = (self.accounts.iter_mut())
            .filter(|account| account.wanted > 0)
            .collect();
        // A part keeps what it was fed until its buyer is back, or the last units would go round.
        starved.sort_by_key(|it| (it.is_starved(), Reverse((it.stock(), it.share.refused))));
        for account in &mut starved {
            let more = account.wanted - account.target;
            if (1..=left).contains(&more) {
                account.target += more;
                left -= more;
            }
        }
        if left <= GATHER_MAX
            && let Some(unmet) = starved.iter_mut().find(|it| it.target < it.wanted)
        {
            unmet.target += std::mem::take(&mut left);
        }
        let extra_max = left / 2 / starved.len().max(1) as i64;
        for account in starved {
            let extra = account.share.refused.min(extra_max);
            account.target += extra;
            left -= extra;
        }
        // The even share keeps the first few purchases from counting for too much.
        let weight = |it: &Account| i128::from(it.share.total - it.share.available + even);
        let weights: i128 = self.accounts.iter().map(weight).sum();
        for account in &mut self.accounts {
            account.target += (i128::from(left) * weight(account) / weights) as i64;
        }
    }

    /// A part is filled up only once it is under half its target, so that moves stay few.
    fn feed(&mut self) {
        for index in 0..self.accounts.len() {
            let account = &self.accounts[index];
            let stock = account.stock();
            if account.is_starved() || (2 * stock < account.target && !account.share.is_frozen) {
                self.bring(index, account.target - stock);
            }
        }
        // The targets count on units that a frozen or lagging part keeps. A basket comes before them.
        self.accounts
            .iter_mut()
            .for_each(|it| it.target = it.reserved);
        for index in 0..self.accounts.len() {
            let account = &self.accounts[index];
            self.bring(index, account.reserved - account.stock());
        }
    }

    /// Moves up to `units` to an account, from those that are furthest above their targets.
    fn bring(&mut self, index: usize, mut units: i64) {
        let surplus = |it: &Account| it.spare.min(it.stock() - it.target);
        let (to, recipient) = (self.accounts[index].part, self.accounts[index].share);
        // A frozen part's units may belong to orders that are about to be restored.
        let may_give = |it: &Account| {
            it.part != to && !it.share.is_lagging && (recipient.is_frozen || !it.share.is_frozen)
        };
        while units > 0 {
            let donors = self.accounts.iter_mut().filter(|it| may_give(it));
            // One that owes this part would only be paying its debt.
            let Some(donor) = donors
                .filter(|it| sum(&it.share.given, to) >= sum(&recipient.taken, it.part))
                .max_by_key(|it| surplus(it))
                .filter(|it| surplus(it) > 0)
            else {
                return;
            };
            let (from, moved) = (donor.part, units.min(surplus(donor)));
            donor.spare -= moved;
            let moves = &mut self.plan.moves;
            let at = moves.iter().position(|it| (it.from, it.to) == (from, to));
            let at = at.unwrap_or_else(|| {
                moves.push(Transfer {
                    from,
                    to,
                    sum: sum(&donor.share.given, to),
                    units: 0,
                });
                moves.len() - 1
            });
            moves[at].sum += moved;
            moves[at].units += moved;
            self.accounts[index].coming += moved;
            units -= moved;
        }
    }

    fn tell_alone(&mut self) {
        let has_units = |it: &Account| it.share.available + it.share.held > 0;
        let holders = self.accounts.iter().filter(|it| has_units(it)).count();
        // The parts were read one after another. Units that moved meanwhile show as in transit.
        let is_moving = !self.plan.moves.is_empty() || !self.in_transit().is_empty();
        let sees_all = !self.parts.iter().any(|it| matches!(it, Seen::Unreachable));
        for account in &self.accounts {
            let is_alone = !is_moving && holders == usize::from(has_units(account));
            if is_alone != account.share.alone && (sees_all || !is_alone) {
                self.plan.alone.push((account.part, is_alone));
            }
        }
    }
}
