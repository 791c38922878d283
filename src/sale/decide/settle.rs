//! `CONFIRM` and `CANCEL`.

use std::ops::ControlFlow;

use super::change::Change;
use super::judge::{Asker, Case};
use crate::sale::state::Id;
use crate::sale::terms::{
    Answer, Blame, Body, Fault, Number, Order, Outcome, Record, State, Target,
};

#[derive(Clone, Copy, Debug, Default)]
pub struct Confirmation {
    pub is_late: bool,
    pub if_revision: Option<u64>,
}

impl Change<'_> {
    pub fn confirm(
        &mut self,
        target: Target,
        confirmation: Confirmation,
    ) -> Result<Outcome, Fault> {
        self.settle(target, Self::no_order, |change, number| {
            let Order { state, body, .. } = change.sale.order(number);
            // Once an order is paid, only refunds raise its revision.
            let paid_for = body
                .revision
                .saturating_sub(body.refunds.partial().count() as u64);
            let is_other = confirmation
                .if_revision
                .is_some_and(|revision| revision != paid_for);
            Ok(match state {
                State::Placed | State::Expired | State::Confirmed if is_other => {
                    Answer::Conflict.into()
                }
                State::Confirmed => Outcome::from(Answer::Ok).again(),
                State::Expired if confirmation.is_late => change.confirm_late(number)?,
                State::Placed => {
                    change.commit_payment(number);
                    Answer::Ok.into()
                }
                state => Answer::of(state).into(),
            })
        })
    }

    pub fn cancel(&mut self, target: Target) -> Result<Outcome, Fault> {
        let void = |change: &mut Self, known| match (known, target.id) {
            (Id::Voided, _) => Ok(Outcome::from(Answer::Ok).again()),
            (_, None) => Ok(Answer::NoOrder.into()),
            (_, Some(id)) => {
                change.check_memory()?;
                change.check_room(0)?;
                change.commit(&Record::Voided { at: change.now, id });
                Ok(Answer::Ok.into())
            }
        };
        self.settle(target, void, |change, number| {
            Ok(match change.sale.order(number).state {
                State::Cancelled => Outcome::from(Answer::Ok).again(),
                state if state.leads_to(State::Cancelled) => {
                    change.commit_move(number, state, State::Cancelled);
                    Answer::Ok.into()
                }
                state => Answer::of(state).into(),
            })
        })
    }

    /// Confirms a placed order, or an expired one, which thereby wins again.
    pub(super) fn commit_payment(&mut self, number: Number) {
        match (self.sale.order(number).state, self.win(self.now)) {
            (State::Expired, rewon @ Some(_)) => {
                let mut buffer = Vec::new();
                let body = Body {
                    rewon,
                    ..self.sale.copy_order(number, &mut buffer).body
                };
                self.commit_order(Order {
                    number,
                    state: State::Confirmed,
                    body,
                });
            }
            (state, _) => self.commit_move(number, state, State::Confirmed),
        }
    }

    /// Decides an expired order's fate once.
    fn confirm_late(&mut self, number: Number) -> Result<Outcome, Fault> {
        if self.sale.rules().frozen {
            return Err(Fault::Frozen);
        }
        let mut buffer = Vec::new();
        let order = self.sale.copy_order(number, &mut buffer);
        let user = order.body.user.hashed();
        let case = Case {
            asker: Asker::LatePayer,
            user,
            buyer: self.sale.buyer(self.sale.look_up_user(user)),
            is_named: order.body.id.is_some(),
            lines: order.body.lines,
        };
        let verdict = self.outlook().without(&order).judge(&case);
        let may_pass = self.may_pass(&verdict, &case);
        self.note_demand(&verdict, order.body.lines);
        if verdict.answer == Answer::Ok {
            self.commit_payment(number);
            return Ok(Answer::Ok.into());
        }
        if may_pass {
            return Err(Fault::Unsettled);
        }
        self.commit_move(number, State::Expired, State::Cancelled);
        Ok(Outcome {
            reason: Some(verdict.answer),
            ..Answer::OrderCancelled.into()
        })
    }

    /// Whether a refusal may come only from work that is still to be done. Nothing that cannot be
    /// undone may rest on one.
    fn may_pass(&self, refusal: &Outcome, case: &Case) -> bool {
        let (sale, outlook) = (&*self.sale, self.outlook());
        match refusal.answer {
            Answer::Drawing | Answer::PartEmpty => true,
            Answer::AllHeld => {
                sale.has_overdue(self.now)
                    || sale
                        .lists()
                        .items()
                        .any(|item| outlook.first_to_serve(item).is_some())
                    || matches!(refusal.blame, Blame::Item(item) if sale.may_get_more(item))
            }
            Answer::Duplicate | Answer::OverLimit => {
                let mut has_overdue = false;
                case.buyer.visit_overdue(self.now, |_| {
                    has_overdue = true;
                    ControlFlow::Break(())
                });
                has_overdue || sale.ended_list(self.now).is_some()
            }
            _ => false,
        }
    }
}
