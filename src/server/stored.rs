//! A key's value: a sale, and what this server keeps beside it.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use redis_module::raw;

use super::agenda::{Agenda, Unlocated};
use super::blocked::Readers;
use super::counters::Census;
use crate::sale::Sale;

static TYPE: AtomicPtr<raw::RedisModuleType> = AtomicPtr::new(ptr::null_mut());

pub fn sale_type() -> *mut raw::RedisModuleType {
    TYPE.load(Ordering::Relaxed)
}

pub fn set_sale_type(created: *mut raw::RedisModuleType) {
    TYPE.store(created, Ordering::Relaxed);
}

pub struct Stored {
    pub sale: Sale,
    /// The timer will come to the sale's present name by these times.
    pub hinted: Agenda,
    pub unlocated: Option<Unlocated>,
    pub readers: Option<Readers>,
    counted: Census,
}

impl Stored {
    pub fn new(sale: Sale) -> Box<Self> {
        let mut stored = Box::new(Self {
            sale,
            hinted: Agenda::EMPTY,
            unlocated: None,
            readers: None,
            counted: Census::default(),
        });
        stored.note_change();
        stored
    }

    /// The server owns the value from here on, and gives it back to `free`.
    pub fn into_value(self: Box<Self>) -> *mut c_void {
        Box::into_raw(self).cast()
    }

    /// Brings `INFO` up to date, and wakes the readers if there is a new event.
    #[inline]
    pub fn note_change(&mut self) {
        self.counted.update(Census::of(&self.sale));
        self.readers
            .take_if(|readers| readers.events_seen != self.sale.event_count());
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        self.counted.update(Census::default());
    }
}
