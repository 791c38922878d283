//! `CONFIRM`, `CANCEL`, `REFUND` and `AMEND`, row by row.

use serde_json::json;

use super::judge::Claim;
use super::order::State::*;
use super::order::{Order, Repayment, units_of};
use super::state::Sale;
use super::views::Outcome;
use super::{Error, Moment};
use crate::request::{Address, Amendment, Line, Refund, Verb};

const REFUNDS_MAX: usize = 100;

type Answer = Result<Outcome, Error>;

impl Sale {
    pub(super) fn settle(&mut self, verb: &Verb, address: &Address, at: Moment) -> Answer {
        if address.user.is_none() && self.rules.part.is_some() {
            return Err(Error::Misuse);
        }
        let Some(order) = self.addressed(address).cloned() else {
            return self.settle_unknown(verb, address, at);
        };
        if (address.user.as_ref()).is_some_and(|user| *user != order.user) {
            return Ok(Outcome::of("CONFLICT"));
        }
        match verb {
            Verb::Confirm { late, if_revision } => self.confirm(order, *late, *if_revision, at.now),
            Verb::Cancel => Ok(match order.state {
                Waiting | Placed | Expired => self.log_order(&order.in_state(Cancelled), at.now),
                Cancelled => Outcome::replay("OK", &order),
                Confirmed | Refunded => Outcome::by_state(&order),
            }),
            Verb::Refund(refund) => match &refund.part {
                None => Ok(self.refund(order, refund, at.now)),
                Some((id, lines)) => self.refund_part(order, id, lines, !refund.no_restock, at.now),
            },
            Verb::Amend(amendment) => self.amend(order, amendment, at),
        }
    }

    fn settle_unknown(&mut self, verb: &Verb, address: &Address, at: Moment) -> Answer {
        let Some(id) = &address.id else {
            return Ok(Outcome::of("NO_ORDER"));
        };
        Ok(match (self.voided.contains(id), verb) {
            (true, Verb::Cancel) => Outcome {
                replayed: true,
                ..Outcome::of("OK")
            },
            (true, _) => Outcome::of("ORDER_CANCELLED"),
            (false, Verb::Cancel) => {
                at.grow()?;
                self.record("voided", at.now, json!({"id": id}));
                Outcome::of("OK")
            }
            (false, _) => Outcome::of("NO_ORDER"),
        })
    }

    fn confirm(&mut self, order: Order, late: bool, if_revision: Option<u64>, now: u64) -> Answer {
        let paid_for = order.revision - order.returns().count() as u64;
        let differs = if_revision.is_some_and(|revision| revision != paid_for);
        Ok(match order.state {
            Placed | Expired | Confirmed if differs => Outcome::of("CONFLICT"),
            Placed => self.log_order(&order.in_state(Confirmed), now),
            Confirmed => Outcome::replay("OK", &order),
            Expired if late => self.confirm_late(order, now)?,
            _ => Outcome::by_state(&order),
        })
    }

    /// Nothing that the timer or a balancer is about to change may cancel a paid order.
    fn confirm_late(&mut self, order: Order, now: u64) -> Answer {
        if self.rules.frozen {
            return Err(Error::TryAgain);
        }
        let confirmed = order.in_state(Confirmed);
        let Some(refusal) = self.refusal(&confirmed, Claim::LatePayment, now) else {
            return Ok(self.log_order(&confirmed, now));
        };
        self.note_demand(&refusal, now);
        let may_pass = match refusal.status.as_str() {
            "DRAWING" | "PART_EMPTY" => true,
            "ALL_HELD" => {
                self.backlog(now) > 0
                    || self.servable(now).next().is_some()
                    || self.rules.part.is_some() && self.may_be_restocked(&refusal.item)
            }
            "DUPLICATE" | "OVER_LIMIT" => {
                self.orders_of(&order.user).any(|it| it.is_overdue(now))
                    || self.first_too_late(now).is_some()
            }
            _ => false,
        };
        if may_pass {
            return Err(Error::TryAgain);
        }
        Ok(Outcome {
            status: Cancelled.refusal(),
            reason: Some(refusal.status),
            ..self.log_order(&order.in_state(Cancelled), now)
        })
    }

    fn refund(&mut self, order: Order, refund: &Refund, now: u64) -> Outcome {
        match order.state {
            Confirmed => {}
            Placed | Expired if refund.early => {}
            Refunded if !order.refunds.iter().any(|refund| refund.last) => {
                return Outcome::replay("OK", &order);
            }
            _ => return Outcome::by_state(&order),
        }
        let outcome = self.log_order(&order.in_state(Refunded), now);
        if refund.no_restock && order.owns_stock() {
            self.write_off(&order.lines, now);
        }
        outcome
    }

    fn refund_part(
        &mut self,
        order: Order,
        id: &str,
        lines: &[Line],
        restocked: bool,
        now: u64,
    ) -> Answer {
        let lines = self.added_up(lines);
        if let Some(known) = order.refunds.iter().find(|refund| refund.id == id) {
            let is_same = lines.as_ref() == Some(&known.lines) && restocked == known.restocked;
            return Ok(match is_same {
                true => Outcome::replay("OK", &order),
                false => Outcome::of("CONFLICT"),
            });
        }
        if order.state != Confirmed {
            return Ok(Outcome::by_state(&order));
        }
        let is_owned = |(name, qty): &Line| *qty <= units_of(&order.lines, name);
        let Some(lines) = lines.filter(|lines| lines.iter().all(is_owned)) else {
            return Ok(Outcome::of("NOT_ENOUGH").about(&order));
        };
        if order.refunds.len() == REFUNDS_MAX {
            return Err(Error::Misuse);
        }
        let less = |(name, qty): &Line| (name.clone(), qty - units_of(&lines, name));
        let left: Vec<_> = order.lines.iter().map(less).filter(|it| it.1 > 0).collect();
        let mut after = order.clone();
        after.refunds.push(Repayment {
            id: id.into(),
            lines: lines.clone(),
            restocked,
            last: left.is_empty(),
        });
        if left.is_empty() {
            after.state = Refunded;
        } else {
            (after.lines, after.revision) = (left, order.revision + 1);
        }
        self.log_order(&after, now);
        if !restocked {
            self.write_off(&lines, now);
        }
        Ok(Outcome::of("OK").about(&after))
    }

    fn amend(&mut self, order: Order, amendment: &Amendment, at: Moment) -> Answer {
        if order.state != Placed {
            return Ok(Outcome::by_state(&order));
        }
        let lines = self.added_up(amendment.lines.as_ref().unwrap_or(&order.lines));
        let deadline = amendment.until.unwrap_or(order.deadline);
        let data = amendment.data.clone().or(order.data.clone());
        let keeps_terms = deadline == order.deadline && data == order.data;
        if keeps_terms && lines.as_ref() == Some(&order.lines) {
            return Ok(Outcome::replay("OK", &order));
        }
        if (amendment.if_revision).is_some_and(|revision| revision != order.revision) {
            return Ok(Outcome::of("CONFLICT"));
        }
        if deadline.is_some_and(|time| time <= at.now) {
            return Err(Error::Misuse);
        }
        let exceeds = |(name, qty): &Line| *qty > units_of(&order.lines, name);
        let grows = lines.as_ref().is_none_or(|lines| lines.iter().any(exceeds));
        if grows || !keeps_terms {
            at.grow()?;
        }
        let Some(lines) = lines else {
            return Ok(Outcome {
                order: Some(order.number),
                ..Outcome::of("NO_ITEM")
            });
        };
        let after = Order {
            revision: order.revision + u64::from(lines != order.lines),
            lines,
            deadline,
            data,
            ..order.clone()
        };

        if grows && let Some(mut refusal) = self.refusal(&after, Claim::Purchase, at.now) {
            self.note_demand(&refusal, at.now);
            refusal.status = refusal.status.replace("DUPLICATE", "OVER_LIMIT");
            return Ok(refusal.about(&order));
        }
        Ok(self.log_order(&after, at.now))
    }
}
