//! The lines of an order: `QTY n`, or `ITEM item n` once or more.

use arrayvec::ArrayVec;

use crate::commands::args::Options;
use crate::commands::error::{Error, Quoted};
use crate::commands::syntax::{Arg, Kind, option, positional};
use crate::commands::values;
use crate::sale::limits::{LINES_MAX, QUANTITY_MAX};
use crate::sale::{Name, Want};

const QTY: Arg = option("QTY", "quantity", Kind::Integer).required();
const LINE_PARTS: Kind = Kind::Block(&[
    positional("item", Kind::Text),
    positional("quantity", Kind::Integer),
]);
const LINE: Arg = option("ITEM", "line", LINE_PARTS).required();

pub const BASKET: Arg = positional("basket", Kind::OneOf(&[QTY, LINE.repeated()])).optional();
pub const ONE_LINE: Arg = positional("basket", Kind::OneOf(&[QTY, LINE])).optional();

pub const PER_LINE: &str = "O(N) where N is the number of items in the order";

/// It is large, so it is filled where it stands.
#[derive(Default)]
pub struct Basket<'a>(ArrayVec<Want<'a>, LINES_MAX>);

impl<'a> Basket<'a> {
    /// The lines that are given, if any are.
    #[inline(always)]
    pub fn read(&mut self, options: &Options<'a>) -> Result<Option<&[Want<'a>]>, Error> {
        if let Some(qty) = options.get(&QTY, values::quantity)? {
            self.add(None, qty)?;
        } else if options.has(&LINE) {
            self.read_lines(options)?;
        } else {
            return Ok(None);
        }
        Ok(Some(&self.0))
    }

    /// The lines that are given, or one unit of the unnamed item.
    #[inline(always)]
    pub fn read_or_one(&mut self, options: &Options<'a>) -> Result<&[Want<'a>], Error> {
        Ok(self
            .read(options)?
            .unwrap_or(&[Want { item: None, qty: 1 }]))
    }

    fn read_lines(&mut self, options: &Options<'a>) -> Result<(), Error> {
        for line in options.each(&LINE) {
            self.add(
                Some(values::name("ITEM", line[0])?),
                values::quantity("ITEM quantity", line[1])?,
            )?;
        }
        self.merge().map(drop)
    }

    pub fn add(&mut self, item: Option<Name<'a>>, qty: u32) -> Result<(), Error> {
        let too_many = |_| {
            Error::new(format_args!(
                "an order takes {LINES_MAX} ITEM lines at most, got more"
            ))
        };
        self.0.try_push(Want { item, qty }).map_err(too_many)
    }

    /// Adds up the lines that name one item.
    pub fn merge(&mut self) -> Result<&[Want<'a>], Error> {
        self.0.sort_unstable_by_key(|want| want.item);
        let mut at = 0;
        while let Some(&Want { item, .. }) = self.0.get(at) {
            let same = self.0[at..].iter().take_while(|want| want.item == item);
            let (count, qty) = (
                same.clone().count(),
                same.map(|want| u64::from(want.qty)).sum::<u64>(),
            );
            if qty > QUANTITY_MAX {
                return Err(Error::new(format_args!(
                    "ITEM quantity takes {QUANTITY_MAX} at most, got lines for {} that add up to {qty}",
                    Quoted(item.map_or(&[], Name::bytes))
                )));
            }
            self.0[at].qty = qty as u32;
            self.0.drain(at + 1..at + count);
            at += 1;
        }
        Ok(&self.0)
    }
}
