//! The bytes of everything that leaves memory. Reading checks the shape only: whether the values
//! make sense is for the state to say.

mod body;
mod cursor;
mod event;
mod fields;
mod frame;
mod record;
mod snapshot;

pub use body::{names_in, read_body, write_body};
pub use cursor::{Cursor, Tip};
pub use event::{Logged, OrderEvent};
pub use frame::{Chunk, Chunker, Condition, Effect, FORMAT_VERSION, read_header, unseal};
pub use record::{read_record, write_record};
pub use snapshot::{Draw, Entry, Head, QuotaOrigin};
