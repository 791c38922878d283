//! `CONFIRM`, `CANCEL` and `REFUND`.

use super::apply::Id;
use super::judge::{Case, Strictness};
use super::record::Record;
use super::{Answer, Change, Fault, Name, Number, Order, Outcome, Sale, State, UnixMs};

/// The order with this id, or else this user's newest unnamed one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target<'a> {
    pub id: Option<Name<'a>>,
    pub user: Option<Name<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settlement {
    Confirm { late: bool },
    Cancel,
    Refund,
}

pub(super) enum Addressed {
    Order(Number),
    Voided,
    Nothing,
}

impl Settlement {
    fn goal(self) -> State {
        match self {
            Self::Confirm { .. } => State::Confirmed,
            Self::Cancel => State::Cancelled,
            Self::Refund => State::Refunded,
        }
    }
}

impl Sale {
    pub(super) fn address(&self, target: Target) -> Addressed {
        match (
            target.id.map(|id| self.look_up_id(id.hashed())),
            target.user,
        ) {
            (Some(Id::Order(number)), _) => Addressed::Order(number),
            (Some(Id::Voided), _) => Addressed::Voided,
            (Some(Id::Free), _) | (None, None) => Addressed::Nothing,
            (None, Some(user)) => {
                let buyer = self.buyer(user);
                buyer
                    .newest_unnamed()
                    .map_or(Addressed::Nothing, Addressed::Order)
            }
        }
    }

    pub(super) fn outcome_for(&self, number: Number, answer: Answer) -> Outcome {
        let available = self.items.available_for(self.order(number).placed.lines);
        Outcome {
            available: Some(available),
            order: Some(number),
            ..answer.into()
        }
    }

    /// Why an expired order cannot have its stock back, if it cannot.
    fn refusal_of_late(&self, order: &Order, now: UnixMs) -> Option<Answer> {
        let user = order.placed.user;
        let verdict = self.judge(&Case {
            user,
            buyer: self.buyer(user),
            is_named: order.placed.id.is_some(),
            lines: order.placed.lines,
            strictness: Strictness::LatePayment,
            lapsed: &[],
            now,
        });
        Some(verdict.answer).filter(|&answer| answer != Answer::Ok)
    }
}

impl Change<'_> {
    /// `is_out_of_memory` is asked only before an id is voided: the one case that adds something.
    pub fn settle(
        &mut self,
        target: Target,
        settlement: Settlement,
        is_out_of_memory: impl FnOnce() -> bool,
    ) -> Result<Outcome, Fault> {
        self.catch_up(target);
        let cancels = settlement == Settlement::Cancel;
        let outcome = match (self.sale.address(target), target.id) {
            (Addressed::Order(number), _) => {
                if target
                    .user
                    .is_some_and(|user| user != self.sale.order(number).placed.user)
                {
                    return Ok(Answer::Conflict.into());
                }
                self.settle_order(number, settlement)
            }
            (Addressed::Voided, _) if cancels => Outcome {
                replayed: true,
                ..Answer::Ok.into()
            },
            (Addressed::Voided, _) => Answer::OrderCancelled.into(),
            (Addressed::Nothing, Some(id)) if cancels => {
                if is_out_of_memory() {
                    return Err(Fault::OutOfMemory);
                }
                self.void(id)?
            }
            (Addressed::Nothing, _) => return Ok(Answer::NoOrder.into()),
        };
        // The caller moves money on any of these answers.
        self.vouch();
        Ok(outcome)
    }

    fn void(&mut self, id: Name) -> Result<Outcome, Fault> {
        if !self.sale.book.log.has_room() {
            return Err(Fault::Full);
        }
        self.commit(Record::Voided { at: self.now, id });
        Ok(Answer::Ok.into())
    }

    fn settle_order(&mut self, number: Number, settlement: Settlement) -> Outcome {
        let (order, goal) = (self.sale.order(number), settlement.goal());
        let state = order.state;
        let mut reason = None;
        let next = match (state, settlement) {
            (State::Expired, Settlement::Confirm { late: false }) => state,
            (State::Expired, Settlement::Confirm { late: true }) => {
                reason = self.sale.refusal_of_late(&order, self.now);
                if reason.is_some() {
                    State::Cancelled
                } else {
                    goal
                }
            }
            _ if state.leads_to(goal) => goal,
            _ => state,
        };
        if next != state {
            self.commit_move(number, next);
        }
        let answer = if next == goal {
            Answer::Ok
        } else {
            next.refusal()
        };
        Outcome {
            replayed: state == goal,
            reason,
            ..self.sale.outcome_for(number, answer)
        }
    }
}
