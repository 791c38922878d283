//! The fields of every structured reply.

use super::Sink;
use crate::sale::{
    Answer, Data, Event, Gate, Item, Name, Order, Outcome, Rules, Sale, State, Stock, UnixMs,
};

/// Roughly what an entry's field names and numbers take on the wire, for ending a page.
const ITEM_BYTES: usize = 140;
const ORDER_BYTES: usize = 170;
const LINE_BYTES: usize = 30;
const EVENT_BYTES: usize = 70;

#[derive(Clone, Copy)]
enum Value<'a> {
    Nil,
    Int(i64),
    Text(&'a [u8]),
    Order(&'a Sale, &'a Order<'a>),
    Lines(&'a Sale, &'a Order<'a>),
    Events(&'a Sale, u64, &'a [Event<'a>]),
}

type Field<'a> = (&'static str, Value<'a>);

macro_rules! values_from {
    ($($type:ty: $value:ident => $make:expr;)*) => {
        $(impl<'a> From<$type> for Value<'a> {
            fn from($value: $type) -> Self {
                $make
            }
        })*
    };
}

values_from! {
    u64: number => Self::Int(number.cast_signed());
    u32: number => Self::Int(number.into());
    usize: count => Self::Int(count as i64);
    bool: flag => Self::Int(flag.into());
    UnixMs: time => time.0.into();
    &'a str: text => Self::Text(text.as_bytes());
    Name<'a>: name => Self::Text(name.bytes());
    Data<'a>: data => Self::Text(data.bytes());
    Answer: answer => answer.word().into();
    State: state => state.word().into();
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Nil, Into::into)
    }
}

/// Writes groups of fields as one map.
fn map(sink: &mut dyn Sink, groups: &[&[Field]]) {
    sink.map(groups.iter().map(|group| group.len()).sum());
    for &(name, value) in groups.iter().copied().flatten() {
        sink.text(name.as_bytes());
        match value {
            Value::Nil => sink.nil(),
            Value::Int(number) => sink.int(number),
            Value::Text(text) => sink.text(text),
            Value::Order(sale, shown) => order(sink, sale, shown),
            Value::Lines(sale, order) => lines(sink, sale, order),
            Value::Events(sale, after, events) => {
                sink.list(events.len());
                events
                    .iter()
                    .zip(after + 1..)
                    .for_each(|(shown, seq)| event(sink, sale, seq, shown));
            }
        }
    }
}

fn stock(stock: &Stock) -> [Field<'static>; 4] {
    [
        ("total", stock.total.into()),
        ("available", stock.available().into()),
        ("held", stock.held.into()),
        ("sold", stock.sold.into()),
    ]
}

fn gate(gate: &Gate) -> [Field<'static>; 4] {
    [
        ("limit", gate.limit.into()),
        ("start", gate.start.into()),
        ("end", gate.end.into()),
        ("paused", gate.paused.into()),
    ]
}

fn holding(rules: &Rules) -> [Field<'static>; 2] {
    [
        ("hold_ms", rules.hold_ms.into()),
        ("rebuy", rules.rebuy.into()),
    ]
}

pub fn outcome(sink: &mut dyn Sink, outcome: &Outcome, order: Option<(&Sale, Order)>) {
    let fields = [
        ("status", outcome.answer.into()),
        ("replayed", outcome.replayed.into()),
        ("available", outcome.available.into()),
        ("retry_at", outcome.retry_at.into()),
        ("reason", outcome.reason.into()),
        (
            "order",
            order
                .as_ref()
                .map(|(sale, order)| Value::Order(sale, order))
                .into(),
        ),
    ];
    map(sink, &[&fields]);
}

pub fn info(sink: &mut dyn Sink, sale: &Sale, now: UnixMs) {
    let rules = sale.rules();
    let state = match rules.gate.closed(now) {
        None => "open",
        Some(Answer::Paused) => "paused",
        Some(Answer::NotStarted) => "not_started",
        Some(_) => "ended",
    };
    let head = [("state", state.into()), ("version", sale.version().into())];
    let counts = [
        ("items", sale.items().count().into()),
        ("buyers", sale.buyer_count().into()),
        ("orders", sale.order_count().into()),
        ("events", sale.event_count().into()),
    ];
    map(
        sink,
        &[
            &head,
            &stock(sale.items().sum()),
            &counts,
            &gate(&rules.gate),
            &holding(rules),
        ],
    );
}

pub fn item(sink: &mut dyn Sink, item: &Item) {
    map(
        sink,
        &[
            &[("item", item.name().into())],
            &stock(&item.stock),
            &gate(&item.gate),
        ],
    );
}

pub fn order(sink: &mut dyn Sink, sale: &Sale, order: &Order) {
    let placed = &order.placed;
    let fields = [
        ("number", order.number.get().into()),
        ("user", placed.user.into()),
        ("id", placed.id.into()),
        ("state", order.state.into()),
        ("qty", placed.lines.units().into()),
        ("items", Value::Lines(sale, order)),
        ("placed_at", placed.at.into()),
        ("expires_at", order.expires_at().into()),
        ("imported", placed.imported.into()),
        ("data", placed.data.into()),
    ];
    map(sink, &[&fields]);
}

fn lines(sink: &mut dyn Sink, sale: &Sale, order: &Order) {
    sink.list(order.placed.lines.iter().count());
    for line in order.placed.lines.iter() {
        map(
            sink,
            &[&[
                ("item", sale.items().get(line.item).name().into()),
                ("qty", line.qty.into()),
            ]],
        );
    }
}

/// A page of the events that follow event `after`.
pub fn events(sink: &mut dyn Sink, sale: &Sale, after: u64, events: &[Event]) {
    let cursor = sale.cursor(after + events.len() as u64).to_string();
    map(
        sink,
        &[&[
            ("cursor", cursor.as_str().into()),
            ("events", Value::Events(sale, after, events)),
        ]],
    );
}

fn event(sink: &mut dyn Sink, sale: &Sale, seq: u64, event: &Event) {
    let head = [
        ("seq", seq.into()),
        ("at", event.at().into()),
        ("type", event.kind().word().into()),
    ];
    match event {
        Event::Rules(set) => {
            map(
                sink,
                &[
                    &head,
                    &[("version", set.version.into())],
                    &gate(&set.rules.gate),
                    &holding(&set.rules),
                ],
            );
        }
        Event::Item(set) => {
            let fields = [
                ("version", set.version.into()),
                ("item", set.name.into()),
                ("total", set.total.into()),
                ("delta", Value::Int(set.delta)),
                ("id", set.restock_id.into()),
            ];
            map(sink, &[&head, &fields, &gate(&set.gate)]);
        }
        Event::Voided { id, .. } => map(sink, &[&head, &[("id", (*id).into())]]),
        Event::Order { from, order, .. } => {
            map(
                sink,
                &[
                    &head,
                    &[
                        ("from", (*from).into()),
                        ("order", Value::Order(sale, order)),
                    ],
                ],
            );
        }
    }
}

fn name_bytes(name: Option<Name>) -> usize {
    name.map_or(0, |name| name.bytes().len())
}

pub fn item_bytes(item: &Item) -> usize {
    ITEM_BYTES + name_bytes(item.name())
}

pub fn order_bytes(sale: &Sale, order: &Order) -> usize {
    let placed = &order.placed;
    let lines = placed
        .lines
        .iter()
        .map(|line| LINE_BYTES + name_bytes(sale.items().get(line.item).name()));
    let data = placed.data.map_or(0, |data| data.bytes().len());
    ORDER_BYTES
        + name_bytes(Some(placed.user))
        + name_bytes(placed.id)
        + data
        + lines.sum::<usize>()
}

pub fn event_bytes(sale: &Sale, event: &Event) -> usize {
    EVENT_BYTES
        + match event {
            Event::Rules(_) => ITEM_BYTES,
            Event::Item(set) => ITEM_BYTES + name_bytes(set.name) + name_bytes(set.restock_id),
            Event::Voided { id, .. } => name_bytes(Some(*id)),
            Event::Order { order, .. } => order_bytes(sale, order),
        }
}
