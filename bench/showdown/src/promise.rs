//! What a contender claims to get right.

/// A run fails when a contender breaks its promise. Other faults are only counted.
#[derive(Clone, Copy, PartialEq)]
pub enum Promise {
    Nothing,
    /// It never oversells.
    Stock,
    /// Nobody wins twice.
    Repeats,
    Both,
}

impl Promise {
    pub fn guards_stock(self) -> bool {
        matches!(self, Self::Stock | Self::Both)
    }

    pub fn checks_repeats(self) -> bool {
        matches!(self, Self::Repeats | Self::Both)
    }
}
