//! `seckill relay`: copies sales' events into a Redis Stream.
//!
//! Where the stream goes back together with a sale, only a running relay knows what consumers have seen.

mod entry;
mod stream;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;

use crate::redis::follow::{self, Job, Position};
use crate::redis::model::{EVENT_TYPES, Event, Info};
use crate::redis::sale::{Page, Sale, Trimmed};
use crate::retry::{Backlog, Transient, pause};
use crate::terminal::{count, say, tell};
use stream::{Appended, Place, Stream};

/// A script stalls other clients, here for about a millisecond or two.
const SCRIPT_EVENTS: i64 = 250;
/// A failover may have lost the last announcement.
const ANNOUNCE_PAUSE: Duration = Duration::from_secs(60);
const FULL_PAUSE: Duration = Duration::from_millis(20);
/// A consumer group that makes room more often is only slow, and worth no message.
const FULL_QUIET: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  seckill relay sale:1111 paid --types confirmed,refunded --maxlen 100000"
)]
#[group(skip)]
pub struct Options {
    #[command(flatten)]
    pub follow: follow::Options,
    /// The stream's key
    pub stream: String,
    /// Copy only events of these types, such as confirmed,refunded
    #[arg(long, value_name = "TYPES", value_delimiter = ',', value_parser = known_types())]
    types: Vec<String>,
    /// Keep only the stream's newest N entries, and wait for consumer groups that are further behind
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1 << 40))]
    maxlen: Option<u64>,
}

fn known_types() -> PossibleValuesParser {
    PossibleValuesParser::new(EVENT_TYPES.into_iter().chain([entry::ADOPTED]))
}

pub fn run(sale: &mut Sale, options: &Options) -> Result<()> {
    let stream = options.stream();
    if !options.follow.is_glob && sale.try_info()?.is_none() && stream.place(sale)?.is_none() {
        return Err(sale.missing());
    }
    stream.expect_stream(&mut sale.link)?;
    let summary = follow::run(options, sale, &options.follow)?;
    let mut events = count(summary.copied, "event");
    if options.follow.is_glob {
        events += &format!(" of {}", count(summary.sales, "sale"));
    }
    Ok(say!("Relayed {events} to {:?}.", stream.key)?)
}

impl Options {
    fn stream(&self) -> Stream<'_> {
        Stream {
            key: &self.stream,
            maxlen: self.maxlen,
        }
    }
}

#[derive(Default)]
pub struct Progress {
    /// Where a single run may stop, since a running sale's log has no end.
    goal: Option<i64>,
    seq: i64,
    copied: usize,
    /// The latest place that the stream is known to have reached, or may have.
    seen: Option<Place>,
    announced: Option<Instant>,
    /// How many events the stream has room for, if the last page had too many.
    fitting: Option<i64>,
    full_since: Option<Instant>,
}

impl Job for Options {
    type Destination = ();
    type Progress = Progress;

    fn open(&self) -> Result<()> {
        Ok(())
    }

    fn start(&self) -> Progress {
        Progress::default()
    }

    fn step(
        &self,
        (): &mut (),
        sale: &mut Sale,
        info: Option<&Info>,
        progress: &mut Progress,
    ) -> Result<Backlog> {
        let stream = self.stream();
        if progress
            .announced
            .is_none_or(|at| at.elapsed() > ANNOUNCE_PAUSE)
        {
            stream.expect_types(sale, &self.types)?;
            stream.announce(sale)?;
            progress.announced = Some(Instant::now());
        }
        let goal = *progress
            .goal
            .get_or_insert(info.map_or(0, |info| info.events));
        let mut relay = Relay {
            options: self,
            stream,
            sale,
            progress,
        };
        relay.step(goal, info.is_some())
    }

    fn position(progress: &Progress) -> Position<'_> {
        Position {
            cursor: progress.seen.as_ref().map_or("", |seen| &seen.cursor),
            seq: progress.seq,
            copied: progress.copied,
        }
    }
}

struct Relay<'a> {
    options: &'a Options,
    stream: Stream<'a>,
    sale: &'a mut Sale,
    progress: &'a mut Progress,
}

/// Redis has lost the events after `shared`, and reading resumes at `cursor`.
struct Loss {
    shared: i64,
    cursor: String,
}

impl Relay<'_> {
    fn step(&mut self, goal: i64, existed: bool) -> Result<Backlog> {
        let Some(from) = self.stream.place(self.sale)? else {
            return self.stream.enrol(self.sale).map(|()| Backlog::More);
        };
        if let Some(loss) = self.untold_loss(&from)? {
            return self.approach(&from, &loss);
        }
        self.progress.seen = Some(from.clone());
        match self.page(&from, SCRIPT_EVENTS)? {
            Page::NoSale => Ok(Backlog::CaughtUp),
            Page::Events { events, .. } if events.is_empty() => Ok(Backlog::CaughtUp),
            Page::Events { cursor, events } => {
                let entries = self.prepare(&events)?;
                // Before the append, since consumers may read entries whose reply never comes.
                self.progress.seen = Some(Place {
                    cursor: cursor.clone(),
                    ..from.clone()
                });
                let is_copied = self.copy(&from, &cursor, &events, &entries)?;
                let is_done = is_copied && self.options.follow.once && self.progress.seq >= goal;
                Ok(if is_done {
                    Backlog::CaughtUp
                } else {
                    Backlog::More
                })
            }
            // The next step starts from its absence.
            Page::Diverged { shared: 0, .. } if existed && self.sale.try_info()?.is_none() => {
                Ok(Backlog::More)
            }
            Page::Diverged { shared, cursor } => self.warn(&from, &Loss { shared, cursor }),
            Page::Trimmed(trimmed) => self.skip(&from, trimmed),
        }
    }

    /// A loss that the stored cursor does not show, because it went back too.
    fn untold_loss(&mut self, stored: &Place) -> Result<Option<Loss>> {
        match &self.progress.seen {
            Some(seen) if seen.cursor != stored.cursor && !stored.has_warned_since(seen) => {
                Ok(match self.sale.events(&seen.cursor, 1)? {
                    Page::Diverged { shared, cursor } => Some(Loss { shared, cursor }),
                    _ => None,
                })
            }
            _ => Ok(None),
        }
    }

    /// The stream may have gone back further than the sale. The events between come before the warning.
    fn approach(&mut self, from: &Place, loss: &Loss) -> Result<Backlog> {
        let lacking = match self.sale.events(&from.cursor, 1)? {
            Page::Events { events, .. } => {
                events.first().map_or(0, |next| loss.shared + 1 - next.seq)
            }
            Page::Diverged { shared, cursor } if shared < loss.shared => {
                return self.warn(from, &Loss { shared, cursor });
            }
            // The warning would move the cursor over them.
            Page::Trimmed(trimmed) => return self.skip(from, trimmed),
            Page::Diverged { .. } | Page::NoSale => 0,
        };
        if lacking <= 0 {
            return self.warn(from, loss);
        }
        if let Page::Events { cursor, events } = self.page(from, lacking)? {
            let entries = self.prepare(&events)?;
            self.copy(from, &cursor, &events, &entries)?;
        }
        Ok(Backlog::More)
    }

    fn page(&mut self, from: &Place, count: i64) -> Result<Page> {
        let fitting = self.progress.fitting.take().unwrap_or(SCRIPT_EVENTS);
        self.sale.final_events(&from.cursor, count.min(fitting))
    }

    /// The entries for the events, once there is room.
    fn prepare(&mut self, events: &[Event]) -> Result<Vec<entry::Entry>> {
        let types = &self.options.types;
        let entries: Vec<_> = (events.iter())
            .filter(|event| types.is_empty() || types.iter().any(|it| it == entry::type_of(event)))
            .map(|event| entry::of_event(&self.sale.key, event))
            .collect();
        self.stream.expect_room(&mut self.sale.link, &entries)?;
        Ok(entries)
    }

    fn copy(
        &mut self,
        from: &Place,
        to: &str,
        events: &[Event],
        entries: &[entry::Entry],
    ) -> Result<bool> {
        let appended = self.stream.append(self.sale, from, to, entries)?;
        let progress = &mut *self.progress;
        let full_since = progress.full_since.take();
        match (&appended, events) {
            (Appended::Yes, [.., last]) => {
                progress.copied += entries.len();
                progress.seq = last.seq;
            }
            (Appended::Full { room: 0, group }, _) => {
                let since = progress
                    .full_since
                    .insert(full_since.unwrap_or_else(Instant::now));
                ensure!(
                    since.elapsed() < FULL_QUIET,
                    Transient(format!(
                        "waiting for the consumer group {group:?} to read and acknowledge the oldest entries of {:?}. \
                         If it has retired, remove it with XGROUP DESTROY",
                        self.stream.key
                    ))
                );
                pause(FULL_PAUSE);
            }
            (Appended::Full { room, .. }, [first, ..]) => {
                progress.fitting = Some(entries[*room].0 - first.seq);
            }
            _ => {}
        }
        Ok(matches!(appended, Appended::Yes))
    }

    fn skip(&mut self, from: &Place, trimmed: Trimmed) -> Result<Backlog> {
        // Another copy may have gone on, and the events have been trimmed since.
        if self
            .stream
            .place(self.sale)?
            .is_some_and(|now| now.cursor == from.cursor)
        {
            let oldest = self.sale.skip(trimmed, self.options.follow.skip_trimmed)?;
            self.stream.append(self.sale, from, &oldest.cursor, &[])?;
        }
        Ok(Backlog::More)
    }

    fn warn(&mut self, from: &Place, Loss { shared, cursor }: &Loss) -> Result<Backlog> {
        let seen = self.progress.seen.as_ref().unwrap_or(from);
        let entry = entry::of_loss(&self.sale.key, *shared, &seen.cursor);
        if self.copy(from, cursor, &[], &[entry])? {
            tell(&format!(
                "seckill: WARNING: DIVERGED. Redis lost the events of {:?} after {shared}. \
                 An entry of type diverged tells the stream's consumers.",
                self.sale.key
            ));
        }
        Ok(Backlog::More)
    }
}
