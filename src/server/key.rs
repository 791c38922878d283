//! A key of the server's, opened on first use and closed on drop.

use std::ffi::c_int;
use std::ptr::{self, NonNull};

use redis_module::raw;

use super::context::{Context, Str};
use super::stored::{Stored, sale_type};
use crate::commands::{Error, Key};
use crate::sale::Sale;

#[derive(Clone, Copy)]
pub enum Mode {
    Read,
    Write,
    /// The module's own look, which must not count as a use of the key.
    Peek,
}

pub struct ServerKey<'a> {
    context: Context<'a>,
    name: Str<'a>,
    mode: Mode,
    handle: *mut raw::RedisModuleKey,
    stored: Option<NonNull<Stored>>,
    /// Whether the command has made the sale.
    pub is_new: bool,
}

impl<'a> ServerKey<'a> {
    pub fn new(context: Context<'a>, name: Str<'a>, mode: Mode) -> Self {
        Self {
            context,
            name,
            mode,
            handle: ptr::null_mut(),
            stored: None,
            is_new: false,
        }
    }

    /// Opens a key for the module's own look. One of another type counts as empty.
    pub fn peek(context: Context<'a>, name: Str<'a>) -> Self {
        let mut key = Self::new(context, name, Mode::Peek);
        let _ = key.open();
        key
    }

    pub fn has_ttl(&self) -> bool {
        // SAFETY: the handle is null, for a key that is missing, or open.
        !self.handle.is_null() && unsafe { api!(RedisModule_GetExpire)(self.handle) } >= 0
    }

    pub fn stored(&mut self) -> Option<&mut Stored> {
        // SAFETY: the value stays in the keyspace, and no other code runs on it, while the key is open.
        self.stored.map(|mut stored| unsafe { stored.as_mut() })
    }
}

impl Key for ServerKey<'_> {
    fn open(&mut self) -> Result<Option<&mut Sale>, Error> {
        let mode = raw::REDISMODULE_READ
            | match self.mode {
                Mode::Read => 0,
                Mode::Write => raw::REDISMODULE_WRITE,
                // Redis 7.0 knows only the first of these, and ignores the others.
                Mode::Peek => {
                    raw::REDISMODULE_OPEN_KEY_NOTOUCH
                        | raw::REDISMODULE_OPEN_KEY_NOSTATS
                        | raw::REDISMODULE_OPEN_KEY_NONOTIFY
                }
            };
        // SAFETY: the context and the name are alive, and these functions take a null handle. The
        // type is compared as a number, because servers have types that the crate does not know.
        unsafe {
            if self.handle.is_null() {
                self.handle =
                    api!(RedisModule_OpenKey)(self.context.raw(), self.name.raw(), mode as c_int);
            }
            if api!(RedisModule_ModuleTypeGetType)(self.handle) == sale_type() {
                self.stored =
                    NonNull::new(api!(RedisModule_ModuleTypeGetValue)(self.handle).cast());
            } else if api!(RedisModule_KeyType)(self.handle)
                != raw::REDISMODULE_KEYTYPE_EMPTY as c_int
            {
                return Err(Error::wrong_type());
            }
        }
        Ok(self.stored().map(|stored| &mut stored.sale))
    }

    fn create(&mut self, sale: Sale) {
        assert!(
            matches!(self.mode, Mode::Write) && !self.handle.is_null() && self.stored.is_none()
        );
        let value = Stored::new(sale).into_value();
        // SAFETY: the key is open for writing and empty; the server owns the value from here on.
        unsafe { api!(RedisModule_ModuleTypeSetValue)(self.handle, sale_type(), value) };
        (self.stored, self.is_new) = (NonNull::new(value.cast()), true);
    }

    fn acknowledged_events(&mut self) -> Option<u64> {
        let marks = &self.stored()?.marks;
        marks.awaited().map(|_| marks.acknowledged_events())
    }
}

impl Drop for ServerKey<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is null, which is allowed, or open and closed only here.
        unsafe { api!(RedisModule_CloseKey)(self.handle) };
    }
}
