//! Handlers that only read. They judge deadlines by this server's clock and record nothing.

use super::options::{Format, Options, positional};
use super::{Args, Call, Error, Output, Sink, views};
use crate::sale::limits::{PAGE_BYTES_MAX, PAGE_COUNT_DEFAULT};
use crate::sale::{Cursor, Lost, Sale, Target};

pub fn stock(call: &mut Call, args: Args) -> Result<(), Error> {
    let options = Options::parse(call.command, args)?;
    let stock = call
        .key
        .open()?
        .map(|sale| sale.items())
        .and_then(|items| match options.item {
            None => Some(items.sum()),
            name => Some(&items.get(items.find(name)?).stock),
        });
    match stock {
        Some(stock) => call.out.sink.text(stock.available().to_string().as_bytes()),
        None => call.out.sink.nil(),
    }
    Ok(())
}

pub fn info(call: &mut Call, args: Args) -> Result<(), Error> {
    let (options, now) = (Options::parse(call.command, args)?, call.host.now());
    show(call, &options, |sink, sale| views::info(sink, sale, now))
}

pub fn items(call: &mut Call, args: Args) -> Result<(), Error> {
    let options = Options::parse(call.command, args)?;
    show(call, &options, |sink, sale| {
        let items =
            (options.offset..sale.items().count()).map(|item| sale.items().get(item as u32));
        let items = page(items, &options, |item| views::item_bytes(item));
        sink.list(items.len());
        items.iter().for_each(|item| views::item(sink, item));
    })
}

pub fn orders(call: &mut Call, args: Args) -> Result<(), Error> {
    let (options, now) = (Options::parse(call.command, args)?, call.host.now());
    show(call, &options, |sink, sale| {
        let orders = sale.orders(
            Target {
                id: options.order,
                user: options.user,
            },
            options.offset,
        );
        let orders = page(orders, &options, |order| views::order_bytes(sale, order));
        sink.list(orders.len());
        orders
            .iter()
            .for_each(|order| views::order(sink, sale, &order.seen_at(now)));
    })
}

pub fn events(call: &mut Call, args: Args) -> Result<(), Error> {
    let raw = positional(call.command, args)?;
    let cursor = Cursor::parse(raw)
        .ok_or_else(|| Error::bad("cursor", "0 or a cursor from SECKILL.EVENTS", raw))?;
    let options = Options::parse(call.command, args)?;
    let Some(sale) = call.key.open()? else {
        return if cursor.seq() == 0 {
            nil(&mut call.out)
        } else {
            Err(diverged(&Cursor::default()))
        };
    };
    let events = sale.events_after(&cursor).map_err(
        |Lost {
             shared,
             may_catch_up,
         }| {
            if may_catch_up && call.host.is_replica() {
                Error("TRYAGAIN this replica has not reached the cursor yet".into())
            } else {
                diverged(&shared)
            }
        },
    )?;
    let events = page(events, &options, |event| views::event_bytes(sale, event));
    call.out
        .show(options.format.unwrap_or(Format::Map), |sink| {
            views::events(sink, sale, cursor.seq(), &events)
        });
    Ok(())
}

fn diverged(shared: &Cursor) -> Error {
    Error(format!("DIVERGED {} {shared}", shared.seq()))
}

fn nil(out: &mut Output) -> Result<(), Error> {
    out.sink.nil();
    Ok(())
}

fn show(
    call: &mut Call,
    options: &Options,
    view: impl FnOnce(&mut dyn Sink, &Sale),
) -> Result<(), Error> {
    let Some(sale) = call.key.open()? else {
        return nil(&mut call.out);
    };
    call.out
        .show(options.format.unwrap_or(Format::Map), |sink| {
            view(sink, sale)
        });
    Ok(())
}

/// Up to `COUNT` entries, stopping after the one that fills the page: never none while there are some.
fn page<T>(
    entries: impl Iterator<Item = T>,
    options: &Options,
    bytes_of: impl Fn(&T) -> usize,
) -> Vec<T> {
    let mut bytes = 0;
    let fits = |entry: &T| {
        let has_room = bytes < PAGE_BYTES_MAX;
        bytes += bytes_of(entry);
        has_room
    };
    entries
        .take(options.count.unwrap_or(PAGE_COUNT_DEFAULT))
        .take_while(fits)
        .collect()
}
