//! Containers that grow a bounded piece at a time, so that no command pays for the sale's size.

mod index;
mod log;
mod min_tree;
mod paged;

pub use index::{Hash, Index};
pub use log::{Address, Log, Position};
pub use min_tree::MinTree;
pub use paged::Paged;
