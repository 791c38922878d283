//! Whether a user may have some lines now: the refusals from `DUPLICATE` on.
//!
//! The sale and each item give their own first refusal. [`Answer`] sorts by precedence, so the least
//! of those is the order's.

use arrayvec::ArrayVec;

use super::book::Hold;
use super::buyers::{Buyer, Units};
use super::limits::LINES_MAX;
use super::{Answer, Gate, Line, Lines, Name, Outcome, Sale, UnixMs};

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

/// Units of one item in the lapsed holds: everyone's, and the user's own.
#[derive(Clone, Copy, Default)]
struct Lapsed {
    all: u64,
    theirs: u64,
}

impl Sale {
    /// `OK` or the first refusal, with `available` as it stands before anything is taken.
    #[inline]
    pub(super) fn judge(&self, case: &Case) -> Outcome {
        let mut whole = case.buyer.units(None);
        let mut lapsed_by_line = ArrayVec::new();
        if !case.lapsed.is_empty() {
            whole.live -= self.count_lapsed(case, &mut lapsed_by_line);
        }

        let (mut answer, mut asked, mut available) = (Answer::Ok, 0, 0);
        let mut latest_start = self.rules.gate.start;
        for (index, line) in case.lines.iter().enumerate() {
            let (item, qty) = (self.items.get(line.item), u64::from(line.qty));
            let lapsed = lapsed_by_line.get(index).copied().unwrap_or_default();
            let mut units = Units::default();
            if item.gate.limit.is_some() {
                units = case.buyer.units(Some(line.item));
                units.live -= lapsed.theirs;
            }
            let (free, held) = (
                item.stock.available() + lapsed.all,
                item.stock.held - lapsed.all,
            );
            answer = answer
                .min(self.pass(&item.gate, qty, units, case))
                .min(supply(qty, free, held));
            latest_start = latest_start.max(item.gate.start);
            asked += qty;
            available += free;
        }
        answer = answer.min(self.pass(&self.rules.gate, asked, whole, case));
        if whole.live > 0 && self.repeats_unnamed(case) {
            answer = Answer::Duplicate;
        }

        let mut outcome = Outcome {
            available: Some(available),
            ..answer.into()
        };
        match answer {
            Answer::Duplicate => outcome.order = case.buyer.newest_live(case.lapsed),
            Answer::NotStarted => outcome.retry_at = latest_start,
            Answer::AllHeld => outcome.retry_at = self.book.next_deadline(),
            _ => {}
        }
        outcome
    }

    /// What one gate says to a user who has `units` under it and asks for more.
    #[inline]
    fn pass(&self, gate: &Gate, asked: u64, units: Units, case: &Case) -> Answer {
        let (closed, usage) = match case.strictness {
            Strictness::Import => return Answer::Ok,
            Strictness::Purchase => (gate.closed(case.now), units.ever),
            Strictness::LatePayment => (
                gate.paused.then_some(Answer::Paused),
                units.ever.saturating_sub(asked),
            ),
        };
        let usage = if self.rules.rebuy { units.live } else { usage };
        match (gate.limit.map(|limit| limit.saturating_sub(usage)), closed) {
            (Some(0), _) if units.live > 0 => Answer::Duplicate,
            (_, Some(closed)) => closed,
            (Some(allowance), _) if asked > allowance => Answer::OverLimit,
            _ => Answer::Ok,
        }
    }

    fn repeats_unnamed(&self, case: &Case) -> bool {
        let is_live = |number| {
            self.book.state(number).is_live() && case.lapsed.iter().all(|hold| hold.1 != number)
        };
        !case.is_named && case.buyer.newest_unnamed().is_some_and(is_live)
    }

    /// Fills in each line's lapsed units, and gives all of the user's own.
    #[cold]
    fn count_lapsed(&self, case: &Case, by_line: &mut ArrayVec<Lapsed, LINES_MAX>) -> u64 {
        let asked: ArrayVec<Line, LINES_MAX> = case.lines.iter().collect();
        by_line.extend(asked.iter().map(|_| Lapsed::default()));
        let mut all_theirs = 0;
        for &(_, number) in case.lapsed {
            let placed = self.order(number).placed;
            for line in placed.lines.iter() {
                let theirs = if placed.user == case.user {
                    u64::from(line.qty)
                } else {
                    0
                };
                all_theirs += theirs;
                if let Ok(at) = asked.binary_search_by_key(&line.item, |asked| asked.item) {
                    by_line[at].all += u64::from(line.qty);
                    by_line[at].theirs += theirs;
                }
            }
        }
        all_theirs
    }
}

fn supply(asked: u64, available: u64, held: u64) -> Answer {
    match available + held {
        _ if asked <= available => Answer::Ok,
        0 => Answer::SoldOut,
        unsold if asked > unsold => Answer::NotEnough,
        _ => Answer::AllHeld,
    }
}
