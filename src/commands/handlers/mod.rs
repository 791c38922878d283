//! Each command's declaration, its own arguments and its call into the sale.

pub mod adopt;
mod basket;
pub mod batch;
pub mod buy;
pub mod fair;
pub mod help;
pub mod internal;
pub mod journal;
mod order_json;
mod paging;
pub mod parts;
mod picks;
pub mod read;
mod rules;
pub mod settle;
pub mod stock;
pub mod units;
