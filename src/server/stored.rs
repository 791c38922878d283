//! A key's value: a sale, and what this server keeps beside it.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering};

use redis_module::raw;

use super::agenda::{Agenda, Unlocated};
use super::api::{Global, lock};
use super::blocked::Readers;
use super::counters::Census;
use super::replicas::{self, Marks};
use crate::sale::{Cursor, Sale};

static TYPE: AtomicPtr<raw::RedisModuleType> = AtomicPtr::new(ptr::null_mut());

pub fn sale_type() -> *mut raw::RedisModuleType {
    TYPE.load(Ordering::Relaxed)
}

pub fn set_sale_type(created: *mut raw::RedisModuleType) {
    TYPE.store(created, Ordering::Relaxed);
}

/// All sales, so that none of them has to be searched for among millions of other keys.
pub struct Register {
    addresses: BTreeSet<usize>,
    pub freed: u64,
    /// A place in some sale's history, until a sale that has it is freed.
    pub sought: Option<Cursor>,
    /// The same for [`Self::arrivals`].
    pub sought_arrivals: BTreeSet<String>,
}

pub static REGISTER: Mutex<Register> = Mutex::new(Register {
    addresses: BTreeSet::new(),
    freed: 0,
    sought: None,
    sought_arrivals: BTreeSet::new(),
});
/// How many changes there have been, and the address of the sale that had the last.
static LAST_CHANGE: Global<(u64, usize)> = Global::new((0, 0));

pub struct Stored {
    pub sale: Sale,
    /// The timer will come to the sale's present name by these times.
    pub hinted: Agenda,
    pub unlocated: Option<Unlocated>,
    pub readers: Option<Readers>,
    pub marks: Marks,
    /// Its last change's place among those of all sales, or 0 if it has had none here.
    changed: u64,
    counted: Census,
}

impl Stored {
    pub fn new(sale: Sale) -> Box<Self> {
        let mut stored = Box::new(Self {
            sale,
            hinted: Agenda::EMPTY,
            unlocated: None,
            readers: None,
            marks: Marks::default(),
            changed: 0,
            counted: Census::default(),
        });
        stored.note_change();
        stored
    }

    /// For a sale that is loaded, restored or copied. It never counts as the newest change, since
    /// older data may have all its history.
    pub fn arrived(sale: Sale) -> Box<Self> {
        let last = LAST_CHANGE.0.get();
        let mut stored = Self::new(sale);
        LAST_CHANGE.0.set(last);
        stored.changed = 0;
        stored
    }

    /// The cursor after its last event.
    pub fn end(&self) -> String {
        self.sale.cursor(self.sale.event_count()).to_string()
    }

    /// The server owns the value from here on, and gives it back to [`Self::free`].
    pub fn into_value(self: Box<Self>) -> *mut c_void {
        let value = Box::into_raw(self);
        lock(&REGISTER).addresses.insert(value.expose_provenance());
        value.cast()
    }

    /// # Safety
    /// `value` must have come from [`Self::into_value`], and this is its last use. All that dropping
    /// it touches is atomic or behind a lock, so any thread may do it.
    pub unsafe fn free(value: *mut c_void) {
        let mut register = lock(&REGISTER);
        register.addresses.remove(&value.addr());
        register.freed += 1;
        // SAFETY: as the caller promises, and the register no longer leads to it.
        let stored = unsafe { Box::from_raw(value.cast::<Self>()) };
        register
            .sought
            .take_if(|place| stored.sale.has_reached(place));
        if !register.sought_arrivals.is_empty() {
            register.sought_arrivals.remove(&stored.end());
        }
        drop(register);
    }

    /// Brings `INFO` up to date, and wakes the readers once there is a new event for them.
    #[inline(always)]
    pub fn note_change(&mut self) {
        let events = self.sale.event_count();
        self.count();
        self.marks.note_change(events);
        self.make_newest();
        let readers = self
            .readers
            .take_if(|readers| readers.events_seen != events);
        if let Some(readers) = readers
            && let Some(round) = self.marks.awaited()
        {
            replicas::defer(round, readers);
        }
    }

    #[inline]
    pub fn count(&mut self) {
        self.counted.update(Census::of(&self.sale));
    }

    #[inline]
    pub fn make_newest(&mut self) {
        self.changed = LAST_CHANGE.0.get().0 + 1;
        LAST_CHANGE
            .0
            .set((self.changed, ptr::from_mut(self).addr()));
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        self.counted.update(Census::default());
    }
}

/// These must not be called while a key is open.
impl Register {
    pub fn sales(&mut self) -> impl Iterator<Item = &mut Stored> {
        let value = |&address| ptr::with_exposed_provenance_mut::<Stored>(address);
        // SAFETY: a sale leaves the register before it is freed, and nothing else is using one.
        self.addresses
            .iter()
            .map(value)
            .map(|it| unsafe { &mut *it })
    }

    /// The ends of the sales that no change vouches for, since they have had none here.
    pub fn arrivals(&mut self) -> BTreeSet<String> {
        let whole = self.sales().filter(|stored| !stored.sale.is_damaged());
        let unchanged = whole.filter(|stored| stored.changed == 0);
        unchanged.map(|stored| stored.end()).collect()
    }

    /// The end of the history of the sale that changed last. Data that has it has all older changes.
    pub fn newest_change(&mut self) -> Option<Cursor> {
        let last = self.addresses.get(&LAST_CHANGE.0.get().1);
        // SAFETY: as in `sales`.
        let last =
            last.map(|&address| unsafe { &*ptr::with_exposed_provenance::<Stored>(address) });
        // A sale that has arrived since may have been given the address.
        let sale = match last.filter(|last| last.changed > 0 && !last.sale.is_damaged()) {
            Some(last) => &last.sale,
            None => {
                let whole = self.sales().filter(|stored| !stored.sale.is_damaged());
                let newest = whole.max_by_key(|stored| stored.changed)?;
                newest.make_newest();
                &newest.sale
            }
        };
        Some(sale.cursor(sale.event_count()))
    }
}
