//! Each command's declaration, its own arguments and its call into the sale.

pub mod adopt;
mod basket;
pub mod batch;
pub mod buy;
pub mod fair;
pub mod internal;
pub mod journal;
mod paging;
pub mod parts;
pub mod read;
mod rules;
pub mod settle;
pub mod stock;
