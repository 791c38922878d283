//! Which answers wait for the replicas, and which commands are refused because theirs could be
//! taken back.

use super::host::Host;
use crate::sale::{Fault, RuleChanges, Rules};

/// Whether a command's answer waits for the replicas, if it vouches for anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Waits {
    /// As the sale's rule `DURABLE` says.
    #[default]
    ByRule,
    Always,
    /// Nothing may hold the command up: it is the timer's, or a way out of trouble.
    Never,
}

impl Waits {
    /// A command that sets `DURABLE` goes by its new value.
    pub fn under(changes: &RuleChanges) -> Self {
        match changes.durable {
            None => Self::ByRule,
            Some(true) => Self::Always,
            Some(false) => Self::Never,
        }
    }

    #[inline]
    pub fn holds_for(self, rules: &Rules) -> bool {
        self == Self::Always || self == Self::ByRule && rules.durable
    }
}

/// One write, before it has changed anything.
#[derive(Clone, Copy)]
pub struct Durability<'a> {
    host: &'a dyn Host,
    waits: Waits,
    pub is_held: bool,
}

impl<'a> Durability<'a> {
    /// Refuses a write that must not even begin.
    #[inline(always)]
    pub fn check(host: &'a dyn Host, waits: Waits, rules: &Rules) -> Result<Self, Fault> {
        let conditions = host.conditions();
        let is_held = conditions.awaits_replicas && waits.holds_for(rules);
        if is_held && conditions.lacks_replicas() {
            return Err(Fault::NoReplicas {
                in_step: conditions.replicas_in_step,
                needed: conditions.replicas_needed,
            });
        }
        if conditions.lacks_state_file && waits != Waits::Never {
            return Err(Fault::NoStateFile);
        }
        if conditions.drops_transactions && host.is_in_transaction() {
            return Err(Fault::DroppedOnReplay);
        }
        Ok(Self {
            host,
            waits,
            is_held,
        })
    }

    /// For a write that may change an order or a setting, or vouch for one.
    #[inline]
    pub fn check_vouching(self) -> Result<(), Fault> {
        if !self.host.may_write() {
            return Err(Fault::NoRightToWrite);
        }
        match self.waits {
            _ if !self.is_held || self.host.may_block() => Ok(()),
            Waits::ByRule => Err(Fault::CannotWait),
            Waits::Always | Waits::Never => Err(Fault::MustWait),
        }
    }
}

/// For a write that may make a sale or an order.
#[inline]
pub fn check_eviction(host: &dyn Host) -> Result<(), Fault> {
    if host.may_evict() {
        return Err(Fault::Evictable);
    }
    Ok(())
}
