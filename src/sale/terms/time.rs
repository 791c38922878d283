use crate::sale::limits::{TIME_MS_MAX, TIME_MS_MIN};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnixMs(pub u64);

impl UnixMs {
    /// Whether a caller could have given this time.
    pub fn is_plausible(self) -> bool {
        (TIME_MS_MIN..=TIME_MS_MAX).contains(&self.0)
    }

    pub fn after(self, duration_ms: u64) -> Self {
        Self(self.0 + duration_ms)
    }
}
