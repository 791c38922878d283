//! Snapshots with a good checksum and one thing wrong, and chunks that do not belong together.

use super::{BAD_NAME, HALL, NOW, PART, RAFFLE, SHOP, bytes_of, repeated, sale_after};
use crate::sale::format::Entry::{self, *};
use crate::sale::format::{Chunk, Chunker, Condition, Logged, Tip, unseal};
use crate::sale::state::{Progress, Sale};
use crate::sale::store::Writer;
use crate::sale::terms::{Corrupt, Name, Number, Record, Rules, RulesSet, State};

const TOO_LARGE: u64 = 1 << 60;

fn chunks_of(sale: &Sale) -> Vec<Vec<u8>> {
    let mut chunks = Vec::new();
    sale.save(|chunk| chunks.push(chunk.to_vec()));
    chunks
}

/// The one chunk of a small sale, changed and sealed again.
fn forged(
    sale: &Sale,
    condition: Condition,
    forge: impl FnOnce(&mut Vec<Entry>, &mut Tip),
) -> Vec<u8> {
    let chunk = chunks_of(sale).remove(0);
    let (_, mut tip, mut input) = unseal(&chunk).unwrap();
    let mut newest = Number(0);
    Chunk::read(&mut input).unwrap();
    let mut entries = Vec::from_iter(std::iter::from_fn(|| Entry::read(&mut newest, &mut input)));
    forge(&mut entries, &mut tip);

    let (mut forged, mut newest) = (Vec::new(), Number(0));
    let mut chunker = Chunker::new(tip, condition, |chunk| forged = chunk.to_vec());
    for entry in entries {
        chunker.add(|out| entry.write(&mut newest, out));
    }
    chunker.finish();
    forged
}

/// Changes the last entry that fits a pattern, and expects the load to stop at that very entry.
macro_rules! stops_at {
    ($sale:expr, $($pattern:pat $(if $guard:expr)? => $flaw:expr,)*) => {$(
        let mut entry = 0;
        let chunk = forged($sale, Condition::Whole, |entries, _| {
            let at = entries.iter_mut().rposition(|entry| match entry {
                $pattern $(if $guard)? => {
                    $flaw;
                    true
                }
                _ => false,
            });
            entry = at.expect(stringify!($pattern)) as u64 + 1;
        });
        let loaded = Sale::default().load(&chunk);
        assert_eq!(loaded, Err(Corrupt::Inconsistent { entry }), "{}", stringify!($flaw));
    )*};
}

#[test]
fn each_entry_must_fit_those_before_it() {
    let mut shop = sale_after(SHOP);
    let cap = shop.quotas().iter().next().unwrap().key();
    shop.take(Record::Epoch(2));
    stops_at! { &shop,
        Head(head) => head.version = 0,
        Head(head) => head.buyers = TOO_LARGE,
        Head(head) => head.rules.hold_ms = Some(TOO_LARGE),
        Epoch { events_before, .. } => *events_before = 0,
        Epoch { events_before: first @ 0, .. } => *first = 1,
        Item { name, .. } => *name = Some(BAD_NAME),
        Item { name, .. } => *name = Some(Name(b"x")),
        Item { name, .. } => *name = None,
        Item { trimmed, .. } => *trimmed = 3,
        Item { gate, .. } => gate.limit = Some(TOO_LARGE),
        Quota { units, .. } => *units = TOO_LARGE,
        Quota { terms, .. } => terms.name = BAD_NAME,
        Quota { terms, .. } => terms.name = Name(b"cap"),
        Quota { origin, .. } => origin.version = TOO_LARGE,
        Quota { origin, .. } => origin.version = cap,
        Access { user, .. } => *user = BAD_NAME,
        Access { user, .. } => *user = Name(b"eve"),
        entry @ Access { .. } => *entry = Epoch { id: 3, events_before: 999 },
        entry @ Access { .. } => *entry = Peer { item: 0, peer: 1, given: 0, taken: 0 },
        Order { number, .. } => number.0 = 5,
        Order { number, .. } => number.0 = 7,
        Order { is_addressable, .. } => *is_addressable = true,
        Order { is_addressable: it @ true, .. } => *it = false,
        Order { state, .. } => *state = State::Placed,
        Past { number, .. } => number.0 = 7,
        Past { body, .. } => *body = b"\x80\0\0\0\0\0\0\x01\n",
        Event(Logged::Order(event)) => event.number.0 = 7,
        Event(Logged::Order(event)) => (event.number.0, event.to) = (1, State::Expired),
        Event(Logged::Order(event)) => event.to = State::Refunded,
        Event(Logged::Other(record)) => *record = Record::Voided { at: NOW, id: Name(b"held") },
    }
    stops_at! { &sale_after(PART),
        Peer { item, .. } => *item = 1,
        Peer { peer, .. } => *peer = 0,
        Alone { item } => *item = 1,
    }
    stops_at! { &sale_after(&format!("{RAFFLE}\nDRAW lot")),
        Draw(draw) => draw.seed = BAD_NAME,
        Draw(draw) => draw.ranked.0 = 3,
        Draw(draw) => draw.last_entry.0 = 3,
    }
}

#[test]
fn units_must_fit_their_item() {
    let hall = sale_after(HALL);
    stops_at! { &hall,
        Unit { unit, .. } => unit.name = BAD_NAME,
        Unit { unit, .. } => unit.name = Name(b"c1"),
        Unit { unit, .. } => unit.secret = None,
        Unit { row, .. } => *row = Some(Some(BAD_NAME)),
        Unit { row, unit, .. } if unit.secret.is_none() => *row = Some(Some(Name(b"A"))),
    }
    let one_more = forged(&hall, Condition::Whole, |entries, _| {
        for entry in entries {
            if let Item { total, .. } = entry {
                *total += 1;
            }
        }
    });
    assert_eq!(Sale::default().load(&one_more), Err(Corrupt::Malformed));
}

#[test]
fn a_quota_has_gained_only_items_that_it_lists_and_each_once() {
    let quota = "QUOTA daily 9 EVERY 1d FROM 100000000000 ITEM seat";
    stops_at! { &sale_after(&format!("{HALL}\n{quota}\n{quota} ITEM code ITEM mug")),
        Gained { item, .. } => *item = 3,
        Gained { item, .. } => *item = 1,
    }
}

#[test]
fn a_snapshot_must_end_where_its_header_says() {
    let flaws: [fn(&mut Vec<Entry>, &mut Tip); 5] = [
        |entries, _| entries.clear(),
        |entries, _| entries.truncate(entries.len() - 1),
        |_, tip| tip.epoch += 1,
        |entries, tip| {
            let (id, events_before) = (tip.epoch, tip.events + 1);
            entries.insert(2, Epoch { id, events_before });
        },
        |entries, _| {
            let at = entries
                .iter()
                .position(|it| matches!(it, Past { .. }))
                .unwrap();
            if let Past { number, body, .. } = entries[at] {
                let seq = 1;
                entries.insert(at, Past { number, seq, body });
            }
        },
    ];
    let shop = sale_after(SHOP);
    for flaw in flaws {
        let mut sale = Sale::default();
        let loaded = sale.load(&forged(&shop, Condition::Whole, flaw));
        assert_eq!(loaded, Err(Corrupt::Malformed));
        assert!(sale.is_damaged());
    }
}

#[test]
fn an_event_needs_an_epoch() {
    let without_epoch = forged(&sale_after("CREATE"), Condition::Whole, |entries, _| {
        entries.remove(1);
    });
    let loaded = Sale::default().load(&without_epoch);
    assert_eq!(loaded, Err(Corrupt::Inconsistent { entry: 2 }));
}

#[test]
fn a_sale_that_was_saved_damaged_loads_damaged_whatever_it_holds() {
    let chunk = forged(&sale_after(SHOP), Condition::Damaged, |it, _| it.reverse());
    let mut sale = Sale::default();
    // The second time stands for a later chunk.
    for _ in 0..2 {
        assert_eq!(sale.load(&chunk), Ok(Progress::Done));
        assert!(sale.is_damaged_for_good());
    }
}

/// Gives the result of the last.
fn load(chunks: &[&[u8]]) -> (Result<Progress, Corrupt>, Sale) {
    let mut sale = Sale::default();
    let results = Vec::from_iter(chunks.iter().map(|chunk| sale.load(chunk)));
    (results[results.len() - 1], sale)
}

fn old_chunk(tip: Tip, status: u8, records: &[Record]) -> Vec<u8> {
    let mut chunk = vec![1];
    Writer(&mut chunk).fixed::<8>(tip.epoch);
    Writer(&mut chunk).varint(tip.events);
    chunk.push(status);
    chunk.extend(records.iter().flat_map(bytes_of));
    chunk.extend(crc32fast::hash(&chunk).to_le_bytes());
    chunk
}

#[test]
fn chunks_come_in_order_and_from_one_sale() {
    let script = format!("STOCK.SET 9999\n{}", repeated(2000, "BUY # ORDER #"));
    let mut sale = sale_after(&script);
    let [first, last] = &chunks_of(&sale).try_into().unwrap();
    let id = Name(b"later");
    sale.take(Record::Voided { at: NOW, id });
    let [_, anothers] = &chunks_of(&sale).try_into().unwrap();
    let (small, old) = (
        &chunks_of(&sale_after(SHOP))[0],
        &old_chunk(sale.tip(), 1, &[]),
    );
    let (garbled, begun) = (&[&first[..], b"!"].concat(), load(&[first]).1.tip());

    let cases: [(&[&[u8]], _); 9] = [
        (&[first, last], Ok(Progress::Done)),
        (&[garbled], Err(Corrupt::Checksum)),
        (&[last], Err(Corrupt::WrongChunk)),
        (&[first, first], Err(Corrupt::WrongChunk)),
        (&[first, anothers], Err(Corrupt::WrongChunk)),
        (
            &[first, &old_chunk(begun, 1, &[])],
            Err(Corrupt::WrongChunk),
        ),
        (&[small, small], Err(Corrupt::WrongChunk)),
        (&[last, first], Err(Corrupt::AlreadyDamaged)),
        (&[last, old], Err(Corrupt::AlreadyDamaged)),
    ];
    for (case, (chunks, expected)) in cases.into_iter().enumerate() {
        let (result, sale) = load(chunks);
        assert_eq!(result, expected, "case {case}");
        assert_eq!(sale.is_damaged(), expected.is_err(), "case {case}");
    }
    let unfinished = load(&[first]).1;
    assert!(unfinished.is_damaged() && !unfinished.is_damaged_for_good());
}

#[test]
fn a_chunk_of_format_1_tells_how_its_sale_stood() {
    let rules = Record::Rules(RulesSet {
        at: NOW,
        version: 1,
        rules: Rules::default(),
    });
    let first = |status| old_chunk(Tip::default(), status, &[Record::Epoch(7), rules]);
    let (more, done) = (Ok(Progress::More), Ok(Progress::Done));
    let cases = [(more, true), (done, false), (done, true), (done, true)];
    for (status, expected) in (0..).zip(cases) {
        let (result, sale) = load(&[&first(status)]);
        assert_eq!((result, sale.is_damaged()), expected, "status {status}");
    }
    assert_eq!(load(&[&first(4)]).0, Err(Corrupt::Malformed));

    let whole = load(&[&first(1)]).1;
    let (last, newer) = (old_chunk(whole.tip(), 1, &[]), chunks_of(&whole).remove(0));
    for status in [0, 3] {
        let (result, sale) = load(&[&first(status), &last]);
        assert_eq!((result, sale.is_damaged()), (done, false));
        assert_eq!(load(&[&first(status), &newer]).0, Err(Corrupt::WrongChunk));
    }
    let begun = load(&[&old_chunk(Tip::default(), 0, &[])]).1;
    assert_eq!(load(&[&chunks_of(&begun)[0]]).0, done);
}
