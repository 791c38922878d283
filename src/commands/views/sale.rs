//! A sale, its items and its quotas.

use super::fields::{fields, list, name_bytes};
use super::orders::{lines, lines_bytes};
use crate::commands::host::{Field, Sink, Value};
use crate::sale::{
    Answer, Gate, Invited, Name, Places, Quota, QuotaTerms, Rules, Sale, State, Stock, UnixMs,
};

/// Roughly what field names and numbers take on the wire, for ending a page.
pub(super) const ITEM_BYTES: usize = 180;
const PEER_BYTES: usize = 50;
const BASKET_BYTES: usize = 40;

fn stock(stock: &Stock) -> [Field<'static>; 4] {
    fields!["total": stock.total, "available": stock.available(), "held": stock.held, "sold": stock.sold]
}

pub(super) fn gate(gate: &Gate) -> [Field<'static>; 4] {
    fields!["limit": gate.limit, "start": gate.start, "end": gate.end, "paused": gate.paused]
}

/// The rules that only a whole sale has.
pub(super) fn rules<'a>(rules: &Rules, seed: Option<Name<'a>>) -> [Field<'a>; 11] {
    fields![
        "hold_ms": rules.hold_ms,
        "rebuy": rules.rebuy,
        "frozen": rules.frozen,
        "invited": rules.invited != Invited::No,
        "invited_until": rules.invited.until(),
        "queue": rules.queue,
        "offer_ms": rules.offer_ms,
        "draw_at": rules.draw_at,
        "seed": seed,
        "part": rules.part.map(|part| part.index),
        "parts": rules.part.map(|part| part.count),
    ]
}

pub fn info(sink: &mut dyn Sink, sale: &Sale, now: UnixMs) {
    let state = match sale.rules().gate_in_force().closed(now) {
        _ if sale.is_damaged() => "damaged",
        _ if sale.rules().frozen => "frozen",
        None => "open",
        Some(Answer::Paused) => "paused",
        Some(Answer::NotStarted) => "not_started",
        Some(_) => "ended",
    };
    sink.map(&[
        &fields!["state": state, "version": sale.version()],
        &stock(sale.items().sum()),
        &fields![
            "items": sale.items().count(),
            "buyers": sale.buyer_count(),
            "orders": sale.last_number(),
            "events": sale.event_count(),
        ],
        &gate(&sale.rules().gate),
        &rules(sale.rules(), sale.lists().draw().map(|draw| draw.seed)),
        &fields![
            "format": sale.format(),
            "damaged": sale.is_damaged(),
            "trimmed": sale.trimmed_count(),
            "waiting": sale.waiting_count(),
            "durable": sale.rules().durable,
            "placed": sale.count_in(State::Placed),
            "confirmed": sale.count_in(State::Confirmed),
            "cancelled": sale.count_in(State::Cancelled),
            "expired": sale.count_in(State::Expired),
            "refunded": sale.count_in(State::Refunded),
        ],
    ]);
}

pub fn item(sink: &mut dyn Sink, sale: &Sale, index: u32, now: UnixMs) {
    let item = sale.items().get(index);
    sink.map(&[
        &fields!["item": item.name()],
        &stock(&item.stock),
        &gate(&item.gate),
        &fields![
            "trimmed": item.trimmed,
            "buyable": sale.buyable(index, now),
            "waiting": sale.lists().count_for(index),
            "adjusted": item.adjusted,
        ],
    ]);
}

pub fn item_bytes(sale: &Sale, item: u32) -> usize {
    ITEM_BYTES + name_bytes(sale.items().get(item).name())
}

pub fn flow(sink: &mut dyn Sink, sale: &Sale, index: u32, now: UnixMs) {
    let (item, flows, demand) = (
        sale.items().get(index),
        sale.flows(),
        sale.demand().recent(index, now),
    );
    let peers = |sink: &mut dyn Sink| {
        list(sink, flows.peers(index), |sink, (peer, flow)| {
            sink.map(&[&fields!["peer": peer, "given": flow.given, "taken": flow.taken]]);
        });
    };
    let baskets = sale.demand().baskets(index).iter();
    let baskets = Vec::from_iter(baskets.filter(|basket| basket.is_recent(now)));
    let baskets = |sink: &mut dyn Sink| {
        list(sink, baskets.iter(), |sink, basket| {
            let items =
                |sink: &mut dyn Sink| lines(sink, sale, (basket.lines(), Places::default()));
            sink.map(&[&fields!["since": basket.since, "items": Value::Nested(&items)]]);
        });
    };
    sink.map(&[&fields![
        "item": item.name(),
        "total": item.stock.total,
        "available": item.stock.available(),
        "held": item.stock.held,
        "allotment": item.stock.total.cast_signed() - flows.gain(index),
        "alone": flows.is_alone(index),
        "refused": demand.count,
        "wanted": demand.wanted,
        "peers": Value::Nested(&peers),
        "baskets": Value::Nested(&baskets),
    ]]);
}

pub fn flow_bytes(sale: &Sale, item: u32) -> usize {
    let baskets = sale.demand().baskets(item).iter();
    item_bytes(sale, item)
        + PEER_BYTES * sale.flows().peers(item).count()
        + (baskets.map(|it| BASKET_BYTES + lines_bytes(sale, (it.lines(), Places::default()))))
            .sum::<usize>()
}

pub fn quota(sink: &mut dyn Sink, sale: &Sale, quota: &Quota, user: Option<Name>, now: UnixMs) {
    let head = fields!["quota": quota.terms().name, "units": quota.units, "used": sale.quota_used(quota, user, now)];
    let tail = fields!["renews_at": quota.every.map(|every| every.renewal(now))];
    with_quota_terms(sale, &quota.terms(), |terms| {
        sink.map(&[&head, terms, &tail])
    });
}

pub fn quota_bytes(sale: &Sale, terms: &QuotaTerms) -> usize {
    let names = terms.items.iter().map(|item| sale.items().get(item).name());
    ITEM_BYTES
        + names
            .chain([Some(terms.name)])
            .map(|name| 8 + name_bytes(name))
            .sum::<usize>()
}

pub(super) fn with_quota_terms(sale: &Sale, terms: &QuotaTerms, write: impl FnOnce(&[Field])) {
    let items = |sink: &mut dyn Sink| match terms.items.iter().next() {
        None => sink.nil(),
        Some(_) => list(sink, terms.items.iter(), |sink, item| {
            Value::from(sale.items().get(item).name()).write(sink)
        }),
    };
    write(&fields![
        "items": Value::Nested(&items),
        "peruser": terms.per_user,
        "every_ms": terms.every.map(|every| every.length_ms),
        "from": terms.every.map(|every| every.from),
    ]);
}
