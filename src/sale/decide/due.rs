//! When time alone brings a sale work.

use crate::sale::state::Sale;
use crate::sale::terms::UnixMs;

/// When `SWEEP` next has work of each kind. A time may have passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Due {
    pub expiry: Option<UnixMs>,
    /// Or a freeze to log.
    pub queue: Option<UnixMs>,
}

impl Sale {
    #[inline]
    pub fn due(&self, now: UnixMs) -> Due {
        let has_list = self.waiting_count() > 0 || self.rules().draw_at.is_some();
        Due {
            expiry: self.next_deadline(),
            queue: match self.owes_freeze() {
                true => Some(now),
                false if has_list && !self.is_damaged() => self.list_is_due(now),
                false => None,
            },
        }
    }

    /// Whether an order waits that could be served or must be cancelled, or is still to be ranked.
    #[inline]
    pub(super) fn list_has_work(&self, now: UnixMs) -> bool {
        self.waiting_count() > 0 && self.list_is_due(now) == Some(now)
    }

    fn list_is_due(&self, now: UnixMs) -> Option<UnixMs> {
        if let Some((from, until)) = self.lull.get()
            && from <= now
            && until.is_none_or(|until| now < until)
        {
            debug_assert_eq!(until, self.next_list_work(now));
            return until;
        }
        let due = self.next_list_work(now);
        self.lull.set((due != Some(now)).then_some((now, due)));
        due
    }

    fn next_list_work(&self, now: UnixMs) -> Option<UnixMs> {
        let (outlook, items) = (self.outlook(now), || self.lists().items());
        if self.lists().draw().is_some() && self.awaits_draw()
            || self.ended_list(now).is_some()
            || items().any(|item| outlook.first_to_serve(item).is_some())
        {
            return Some(now);
        }
        items().next()?;
        let gates = items()
            .map(|item| self.items().get(item).gate)
            .chain([self.rules().gate]);
        let shared = self.quotas().iter().filter(|quota| !quota.per_user);
        let renewals = shared.map(|quota| quota.every.map(|every| every.renewal(now)));
        (gates
            .flat_map(|gate| [gate.start, gate.end])
            .chain(renewals))
        .flatten()
        .filter(|&time| time > now)
        .min()
    }

    /// The oldest item that has ended while orders still wait for it.
    pub(super) fn ended_list(&self, now: UnixMs) -> Option<u32> {
        let all_have = self.rules().gate.has_ended(now);
        self.lists()
            .items()
            .find(|&item| all_have || self.items().get(item).gate.has_ended(now))
    }
}
