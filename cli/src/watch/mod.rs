//! `seckill watch`: a live view of one sale.

mod screen;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anyhow::Result;
use console::Term;

use crate::model::{Event, Info, Item, Order};
use crate::retry::Passing;
use crate::sale::{BEGINNING, Listing, PAGE_MAX, Page, Sale};

const FRAME: Duration = Duration::from_millis(500);
/// The log can be read only from its start. This bounds what that costs a busy server.
const PAGES_PER_FRAME: usize = 20;
/// More than any screen shows.
const KEPT: usize = 200;

#[derive(Default)]
struct View {
    info: Info,
    items: Vec<Item>,
    /// Orders a second in each frame, oldest first.
    rates: VecDeque<f64>,
    /// Newest first.
    events: VecDeque<Event>,
    /// What stands in for the events while the log's end is far off.
    orders: Option<Vec<Order>>,
    trouble: Option<String>,
}

pub fn run(sale: &mut Sale) -> Result<()> {
    sale.info()?;
    let mut watcher = Watcher {
        sale,
        cursor: BEGINNING.into(),
        view: View::default(),
        read_at: None,
    };
    let terminal = Term::stdout();
    if !terminal.is_term() {
        watcher.refresh()?;
        let lines = screen::draw(&watcher.sale.key, &watcher.view, 100, 40);
        return Ok(terminal.write_line(&lines.join("\n"))?);
    }
    // No raw mode, hidden cursor or second screen, so Ctrl-C has nothing to put right.
    terminal.clear_screen()?;
    loop {
        let started = Instant::now();
        watcher.view.trouble = match watcher.refresh() {
            Ok(()) => None,
            Err(error) if error.is::<Passing>() => Some(error.to_string()),
            Err(error) => return Err(error),
        };
        let (height, width) = terminal.size();
        let lines = screen::draw(
            &watcher.sale.key,
            &watcher.view,
            width.into(),
            height.into(),
        );
        // Home, then each line over the old one: clearing the screen first would flicker.
        terminal.write_str(&format!("\x1b[H{}\x1b[K\n\x1b[J", lines.join("\x1b[K\n")))?;
        std::thread::sleep(FRAME.saturating_sub(started.elapsed()));
    }
}

struct Watcher<'a> {
    sale: &'a mut Sale,
    cursor: String,
    view: View,
    read_at: Option<Instant>,
}

impl Watcher<'_> {
    fn refresh(&mut self) -> Result<()> {
        if self.sale.try_info()?.is_none() {
            return Err(Passing("the sale is gone".into()).into());
        }
        let (info, items) = self.sale.snapshot(Listing::Items(0), KEPT as i64)?;
        if let Some(before) = self.read_at.replace(Instant::now()) {
            let placed = (info.orders - self.view.info.orders).max(0);
            self.view
                .rates
                .push_back(placed as f64 / before.elapsed().as_secs_f64());
            self.view
                .rates
                .drain(..self.view.rates.len().saturating_sub(KEPT));
        }
        (self.view.info, self.view.items) = (info, items);
        self.view.orders = match self.read_log()? {
            true => None,
            false => Some(
                self.sale
                    .snapshot(Listing::Orders(self.view.info.orders), KEPT as i64)?
                    .1,
            ),
        };
        Ok(())
    }

    /// Whether it has reached the events that the counters include.
    fn read_log(&mut self) -> Result<bool> {
        for _ in 0..PAGES_PER_FRAME {
            match self.sale.events(&self.cursor, PAGE_MAX)? {
                Page::Events { cursor, events } => {
                    self.cursor = cursor;
                    let has_arrived = events
                        .last()
                        .is_none_or(|last| last.seq >= self.view.info.events);
                    events
                        .into_iter()
                        .for_each(|event| self.view.events.push_front(event));
                    self.view.events.truncate(KEPT);
                    if has_arrived {
                        return Ok(true);
                    }
                }
                Page::Diverged { shared, cursor } => {
                    self.view.events.retain(|event| event.seq <= shared);
                    self.cursor = cursor;
                }
                Page::Trimmed(trimmed) => self.cursor = trimmed.cursor,
                Page::NoSale => return Ok(true),
            }
        }
        Ok(false)
    }
}
