//! Whether a user may have some lines now: the refusals from `DUPLICATE` on, in their order.

use arrayvec::ArrayVec;

use super::book::Hold;
use super::buyers::{Buyer, Units};
use super::items::Pile;
use super::limits::LINES_MAX;
use super::{Answer, Gate, Line, Lines, Name, Outcome, Sale, Stock, UnixMs};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strictness {
    Purchase,
    /// An expired order that asks for its stock back: no window, and it does not count twice.
    LatePayment,
    /// An order that was won elsewhere: no window, pause or limit.
    Import,
}

pub(super) struct Case<'a> {
    pub user: Name<'a>,
    pub buyer: Buyer<'a>,
    pub is_named: bool,
    pub lines: Lines<'a>,
    pub strictness: Strictness,
    /// Overdue holds to be taken as expired, for a read that may not record them.
    pub lapsed: &'a [Hold],
    pub now: UnixMs,
}

/// A request for units, held against the sale or against one item.
struct Claim<'a> {
    gate: &'a Gate,
    asked: u64,
    /// The user's units. Left at zero for an item that has no limit.
    units: Units,
}

struct ItemClaim<'a> {
    item: u32,
    stock: Stock,
    claim: Claim<'a>,
}

impl Sale {
    /// `OK` or the first refusal, with `available` as it stands before anything is taken.
    pub(super) fn judge(&self, case: &Case) -> Outcome {
        let mut whole = Claim {
            gate: &self.rules.gate,
            asked: 0,
            units: case.buyer.units(None),
        };
        let mut items = ArrayVec::<ItemClaim, LINES_MAX>::new();
        for Line { item, qty } in case.lines.iter() {
            let entry = self.items.get(item);
            let units = entry
                .gate
                .limit
                .map(|_| case.buyer.units(Some(item)))
                .unwrap_or_default();
            items.push(ItemClaim {
                item,
                stock: entry.stock,
                claim: Claim {
                    gate: &entry.gate,
                    asked: qty.into(),
                    units,
                },
            });
            whole.asked += u64::from(qty);
        }
        self.release_lapsed(case, &mut whole, &mut items);

        let claims = || std::iter::once(&whole).chain(items.iter().map(|item| &item.claim));
        let allowance = |claim: &Claim| self.allowance(claim, case.strictness);
        let is_used_up = |claim: &Claim| claim.units.live > 0 && allowance(claim) == 0;

        let mut outcome = Outcome::from(Answer::Ok);
        outcome.available = Some(items.iter().map(|item| item.stock.available()).sum());
        if whole.units.live > 0 && (self.repeats_unnamed(case) || claims().any(is_used_up)) {
            outcome.answer = Answer::Duplicate;
            outcome.order = case.buyer.newest_live(case.lapsed);
        } else if let Some(closed) = claims().filter_map(|claim| closed(claim.gate, case)).min() {
            outcome.answer = closed;
            if closed == Answer::NotStarted {
                outcome.retry_at = claims().filter_map(|claim| claim.gate.start).max();
            }
        } else if claims().any(|claim| claim.asked > allowance(claim)) {
            outcome.answer = Answer::OverLimit;
        } else if let Some(short) = items.iter().filter_map(shortage).min() {
            outcome.answer = short;
            if short == Answer::AllHeld {
                outcome.retry_at = self.book.next_deadline();
            }
        }
        outcome
    }

    fn release_lapsed(&self, case: &Case, whole: &mut Claim, items: &mut [ItemClaim]) {
        for &(_, number) in case.lapsed {
            let placed = self.order(number).placed;
            let is_theirs = placed.user == case.user;
            for line in placed.lines.iter() {
                let units = u64::from(line.qty);
                if is_theirs {
                    whole.units.live -= units;
                }
                if let Ok(at) = items.binary_search_by_key(&line.item, |item| item.item) {
                    items[at].stock.shift(units, Pile::Held, Pile::Available);
                    if is_theirs && items[at].claim.gate.limit.is_some() {
                        items[at].claim.units.live -= units;
                    }
                }
            }
        }
    }

    fn repeats_unnamed(&self, case: &Case) -> bool {
        let is_live = |number| {
            self.book.state(number).is_live() && case.lapsed.iter().all(|hold| hold.1 != number)
        };
        !case.is_named && case.buyer.newest_unnamed().is_some_and(is_live)
    }

    fn allowance(&self, claim: &Claim, strictness: Strictness) -> u64 {
        let Some(limit) = claim.gate.limit else {
            return u64::MAX;
        };
        limit.saturating_sub(match strictness {
            Strictness::Import => return u64::MAX,
            _ if self.rules.rebuy => claim.units.live,
            Strictness::Purchase => claim.units.ever,
            Strictness::LatePayment => claim.units.ever - claim.asked,
        })
    }
}

fn closed(gate: &Gate, case: &Case) -> Option<Answer> {
    match case.strictness {
        Strictness::Purchase => gate.closed(case.now),
        Strictness::LatePayment => gate.paused.then_some(Answer::Paused),
        Strictness::Import => None,
    }
}

fn shortage(item: &ItemClaim) -> Option<Answer> {
    let (asked, available) = (item.claim.asked, item.stock.available());
    match available + item.stock.held {
        _ if asked <= available => None,
        0 => Some(Answer::SoldOut),
        unsold if asked > unsold => Some(Answer::NotEnough),
        _ => Some(Answer::AllHeld),
    }
}
