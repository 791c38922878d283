//! `BUY`, `CHECK` and `IMPORT`.

use arrayvec::ArrayVec;

use super::apply::Id;
use super::book::Hold;
use super::buyers::Seat;
use super::judge::{Case, Strictness};
use super::limits::LINES_MAX;
use super::order::LinesBuffer;
use super::{
    Answer, Change, Data, Fault, Hashed, Line, Lines, Name, Number, Outcome, Placed, Sale, State,
    Target, UnixMs,
};

/// Units of an item that a caller asks for by name.
#[derive(Clone, Copy, Debug)]
pub struct Want<'a> {
    pub item: Option<Name<'a>>,
    pub qty: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Purchase<'a> {
    pub user: Hashed<'a>,
    pub id: Option<Hashed<'a>>,
    /// 1 to [`LINES_MAX`] of them, no two for one item.
    pub wants: &'a [Want<'a>],
    pub data: Option<Data<'a>>,
    pub terms: Terms,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Terms {
    /// The sale's own rules and hold.
    Sale,
    ImportedUntil(Option<UnixMs>),
    ImportedConfirmed,
}

enum Step<'a> {
    Nothing,
    Place { lines: Lines<'a>, seat: Seat },
    Confirm(Number),
}

impl Purchase<'_> {
    fn target(&self) -> Target<'_> {
        Target {
            id: self.id.map(|id| id.name),
            user: Some(self.user.name),
        }
    }
}

impl Sale {
    /// Starts fetching what a purchase will look up. In a large sale that is a wait for memory, which
    /// the caller can spend on reading the clock.
    #[inline]
    pub fn prefetch(&self, purchase: &Purchase) {
        self.buyers.prefetch(purchase.user);
        if let Some(id) = purchase.id {
            self.order_ids.prefetch(id.hash);
        }
    }

    /// What `BUY` would answer, with the holds that it would record first taken as expired.
    pub fn check(&self, purchase: &Purchase, now: UnixMs) -> Result<Outcome, Fault> {
        if self.is_damaged() {
            return Err(Fault::Damaged);
        }
        let mut buffer = LinesBuffer::new();
        if !self.has_overdue(now) {
            return Ok(self.decide(purchase, &[], now, &mut buffer).0);
        }
        Ok(self
            .decide(
                purchase,
                &self.overdue_for(purchase.target(), now),
                now,
                &mut buffer,
            )
            .0)
    }

    #[inline(always)]
    fn decide<'a>(
        &self,
        purchase: &Purchase,
        lapsed: &[Hold],
        now: UnixMs,
        buffer: &'a mut LinesBuffer,
    ) -> (Outcome, Step<'a>) {
        let lines = self.resolve(purchase.wants, buffer);
        let known = match purchase.id.map(|id| self.look_up_id(id)) {
            None | Some(Id::Free) => None,
            Some(Id::Order(number)) => Some(self.order(number).seen_at(now)),
            Some(Id::Voided) => return (Answer::OrderCancelled.into(), Step::Nothing),
        };
        if known.is_some_and(|order| {
            order.placed.user != purchase.user.name || Some(order.placed.lines) != lines
        }) {
            return (Answer::Conflict.into(), Step::Nothing);
        }
        let Some(lines) = lines else {
            return (Answer::NoItem.into(), Step::Nothing);
        };

        let seat = self.buyers.seat(&self.book, purchase.user);
        let verdict = self.judge(&Case {
            user: purchase.user.name,
            buyer: self.buyers.buyer(&self.book, seat),
            is_named: purchase.id.is_some(),
            lines,
            strictness: if purchase.terms == Terms::Sale && known.is_none() {
                Strictness::Purchase
            } else {
                Strictness::Import
            },
            lapsed,
            now,
        });
        let answer = |answer: Answer| Outcome {
            available: verdict.available,
            ..answer.into()
        };

        if let Some(order) = known {
            let (outcome, step) = match (order.state, purchase.terms) {
                (State::Placed, Terms::ImportedConfirmed) => {
                    (answer(Answer::Ok), Step::Confirm(order.number))
                }
                (State::Expired, Terms::ImportedConfirmed) if verdict.answer == Answer::Ok => {
                    (verdict, Step::Confirm(order.number))
                }
                (State::Expired, Terms::ImportedConfirmed) => (verdict, Step::Nothing),
                (state, _) if state.is_live() => (
                    Outcome {
                        replayed: true,
                        ..answer(Answer::Ok)
                    },
                    Step::Nothing,
                ),
                (state, _) => (answer(state.refusal()), Step::Nothing),
            };
            return (
                Outcome {
                    order: Some(order.number),
                    ..outcome
                },
                step,
            );
        }
        match (verdict.answer, purchase.terms) {
            (Answer::Duplicate, _) => (verdict, Step::Nothing),
            (_, Terms::ImportedUntil(Some(until))) if until <= now => {
                (answer(Answer::OrderExpired), Step::Nothing)
            }
            (Answer::Ok, _) => (verdict, Step::Place { lines, seat }),
            _ => (verdict, Step::Nothing),
        }
    }

    /// `None` if the sale lacks one of the items.
    #[inline]
    fn resolve<'a>(&self, wants: &[Want], buffer: &'a mut LinesBuffer) -> Option<Lines<'a>> {
        if let [Want { item: None, qty: 1 }] = wants {
            return self.items.find(None).map(|_| Lines::SINGLE);
        }
        let mut lines = ArrayVec::<Line, LINES_MAX>::new();
        for want in wants {
            lines.push(Line {
                item: self.items.find(want.item)?,
                qty: want.qty,
            });
        }
        lines.sort_unstable_by_key(|line| line.item);
        Some(Lines::pack(&lines, buffer))
    }
}

impl Change<'_> {
    pub fn buy(&mut self, purchase: &Purchase) -> Result<Outcome, Fault> {
        self.catch_up(purchase.target());
        let mut buffer = LinesBuffer::new();
        let (mut outcome, step) = self.sale.decide(purchase, &[], self.now, &mut buffer);
        match step {
            Step::Nothing if outcome.answer == Answer::Ok => self.vouch(),
            Step::Nothing => {}
            Step::Place { lines, seat } => {
                outcome.order = Some(self.place(purchase, lines, seat)?);
                outcome.available = outcome.available.map(|before| before - lines.units());
            }
            Step::Confirm(number) => {
                self.commit_move(number, State::Confirmed);
                outcome = self.sale.outcome_for(number, Answer::Ok);
            }
        }
        Ok(outcome)
    }

    fn place(&mut self, purchase: &Purchase, lines: Lines, seat: Seat) -> Result<Number, Fault> {
        if !self.sale.book.has_room() {
            return Err(Fault::Full);
        }
        let placed = Placed {
            at: self.now,
            deadline: match purchase.terms {
                Terms::Sale => self
                    .sale
                    .rules
                    .hold_ms
                    .map(|hold_ms| UnixMs(self.now.0 + hold_ms)),
                Terms::ImportedUntil(until) => until,
                Terms::ImportedConfirmed => None,
            },
            user: purchase.user.name,
            id: purchase.id.map(|id| id.name),
            lines,
            data: purchase.data,
            imported: purchase.terms != Terms::Sale,
        };
        let number = self.commit_order(&placed, seat, purchase.id.map(|id| id.hash));
        if purchase.terms == Terms::ImportedConfirmed {
            self.commit_move(number, State::Confirmed);
        }
        Ok(number)
    }
}
