//! Freezing the sales of a server that may have lost orders: at its start, or when it is promoted.

mod guard;
mod state;
#[cfg(test)]
mod tests;

pub use guard::{
    finish_start, note_caught_up, note_counted, note_format, note_loading, note_role, note_sale,
    on_cron, on_shutdown, read_state, save, warning,
};
