//! `AMEND`, of a placed, a waiting or a confirmed order.

use super::change::Change;
use super::judge::{Asker, Case};
use super::left_out::LeftOut;
use super::unit_request::{UnitOptions, UnitRequest};
use crate::sale::terms::{
    Answer, Body, Data, Fault, Group, Lines, LinesBuffer, Order, Outcome, Places, State, Target,
    UnixMs, Want,
};

/// What is left out stays as it is.
#[derive(Clone, Copy, Debug)]
pub struct Amendment<'a> {
    pub if_revision: Option<u64>,
    pub wants: Option<&'a [Want<'a>]>,
    /// Only with `wants`.
    pub units: UnitOptions<'a>,
    pub until: Option<Option<UnixMs>>,
    pub data: Option<Data<'a>>,
    /// It is for a confirmed order.
    pub is_exchange: bool,
}

impl Change<'_> {
    pub fn amend(&mut self, target: Target, amendment: &Amendment) -> Result<Outcome, Fault> {
        let mut outcome = self.settle(target, Self::no_order, |change, number| {
            let mut buffer = Vec::new();
            let order = change.sale.copy_order(number, &mut buffer);
            match (order.state, amendment.is_exchange) {
                (State::Placed, false) | (State::Confirmed, true) => {}
                (State::Waiting, false) => amendment.check_for_waiting()?,
                (state, _) => return Ok(Answer::of(state).into()),
            }
            change.amend_order(&order, amendment)
        })?;
        // On `OK` a shop asks for the money.
        let state = outcome.order.map(|number| self.sale.order(number).state);
        outcome.answer = match (outcome.answer, state) {
            (Answer::Ok, Some(State::Waiting)) => Answer::Waiting,
            (Answer::Ok, Some(State::Cancelled)) => Answer::OrderCancelled,
            (answer, _) => answer,
        };
        Ok(outcome)
    }

    fn amend_order(&mut self, order: &Order, amendment: &Amendment) -> Result<Outcome, Fault> {
        let (before, mut buffer) = (&order.body, LinesBuffer::new());
        let lines = amendment.wants.map_or(Some(before.lines), |wants| {
            self.sale.resolve(wants, &mut buffer)
        });
        let request = self.request_for_amendment(order, lines, &amendment.units)?;
        let asking = LeftOut::asking(self.sale, order, self.now);
        let chosen = match &request {
            Some(request) if request.lacks_a_unit => Ok(Vec::new()),
            Some(request) => self
                .outlook()
                .without(&asking)
                .choose(request, before.places),
            None => Ok(before.places.0.to_vec()),
        };
        let lacks_a_unit = request.is_some_and(|request| request.lacks_a_unit);
        let places = chosen.as_deref().map(Places).unwrap_or_default();
        let takes_other_units =
            lacks_a_unit || chosen.is_err() || !places.beyond(before.places).is_empty();

        let (deadline, data) = (
            amendment.until.unwrap_or(before.deadline),
            amendment.data.or(before.data),
        );
        let keeps_its_goods = lines == Some(before.lines) && !takes_other_units;
        let keeps_the_rest = (deadline, data) == (before.deadline, before.data);
        if keeps_its_goods && keeps_the_rest {
            return Ok(Outcome::from(Answer::Ok).again());
        }
        let has_secrets = |group: Group<_>| self.sale.table(group.item).has_secrets;
        if order.state == State::Confirmed && before.places.groups().any(has_secrets) {
            return Err(Fault::SecretsAreExchanged);
        }
        if amendment
            .if_revision
            .is_some_and(|revision| revision != before.revision)
        {
            return Ok(Answer::Conflict.into());
        }
        if let Some(until) =
            deadline.filter(|&until| until <= self.now && order.state == State::Placed)
        {
            return Err(Fault::UntilHasPassed(until));
        }
        let asks_for_more = match order.state {
            State::Waiting => !keeps_its_goods,
            _ => takes_other_units || lines.is_none_or(|lines| lines.exceeds(before.lines)),
        };
        if asks_for_more || !keeps_the_rest {
            self.check_memory()?;
        }
        let Some(lines) = lines.filter(|_| !lacks_a_unit) else {
            return Ok(if lacks_a_unit {
                Answer::NoUnit
            } else {
                Answer::NoItem
            }
            .into());
        };

        let mut body = Body {
            deadline,
            data,
            ..*before
        };
        if !keeps_its_goods {
            (body.lines, body.places) = (lines, places);
            body.revision += 1;
            body.exchanges += u64::from(order.state == State::Confirmed);
        }
        if asks_for_more {
            let verdict = match (self.judge_amendment(order, lines, &asking), &chosen) {
                (verdict, Err(unmet)) if verdict.answer == Answer::Ok => unmet.instead_of(verdict),
                (verdict, _) => verdict,
            };
            if verdict.answer != Answer::Ok {
                return Ok(verdict);
            }
            body.rewon = self.win(self.now).filter(|_| order.state.owns_stock());
        }
        if order.state == State::Waiting
            && self.sale.awaits_draw()
            && Some(self.now) >= self.sale.rules().draw_at
        {
            return Ok(Answer::Drawing.into());
        }
        self.commit_order(Order { body, ..*order });
        Ok(Answer::Ok.into())
    }

    /// `None` if the order's places stay as they are.
    fn request_for_amendment(
        &self,
        order: &Order,
        lines: Option<Lines>,
        options: &UnitOptions,
    ) -> Result<Option<UnitRequest>, Fault> {
        let request = self.sale.unit_request(lines, options)?;
        Ok(match lines {
            _ if order.state == State::Waiting => None,
            _ if !options.is_empty() => request,
            Some(lines) if lines != order.body.lines => {
                Some(self.sale.request_as_before(lines, &order.body)?)
            }
            _ => None,
        })
    }

    /// As a purchase of these lines would be judged if the order were not there.
    fn judge_amendment(&mut self, order: &Order, lines: Lines, asking: &LeftOut) -> Outcome {
        let (user, waits) = (order.body.user.hashed(), order.state == State::Waiting);
        self.sale.sum_quotas_for(user);
        let verdict = self.outlook().without(asking).judge(&Case {
            asker: if waits { Asker::Joiner } else { Asker::Buyer },
            user,
            buyer: self.sale.buyer(self.sale.look_up_user(user)),
            is_named: true,
            lines,
        });
        if !waits {
            let mut buffer = LinesBuffer::new();
            let more = Lines::pack(lines.beyond(order.body.lines), &mut buffer);
            self.note_demand(&verdict, more);
        }
        let has_a_list = || {
            lines
                .iter()
                .all(|line| self.sale.lists().has_room_for(line.item))
        };
        match verdict.answer {
            Answer::Duplicate => Outcome {
                answer: Answer::OverLimit,
                ..verdict
            },
            answer if waits && (answer == Answer::Ok || answer.is_for_want_of_stock()) => {
                if has_a_list() {
                    Answer::Ok
                } else {
                    Answer::QueueFull
                }
                .into()
            }
            _ => verdict,
        }
    }
}

impl Amendment<'_> {
    fn check_for_waiting(&self) -> Result<(), Fault> {
        let has_lines = self.wants.is_some_and(|wants| wants.len() > 1);
        if has_lines || self.until.is_some() || !self.units.is_empty() {
            return Err(Fault::NotWhileWaiting);
        }
        Ok(())
    }
}
