//! Work that falls due with no client around: expiring holds, logging a freeze, and ranking,
//! serving and ending waiting lists.

mod alarm;
mod hints;
mod search;
mod timer;

pub use timer::{
    agendas_due, check_alarm, locate, lose_track, search_everywhere, start, swap_databases, track,
};
