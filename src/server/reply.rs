//! One command's reply, as it goes to the client.

use std::ffi::c_long;

use super::api::c_string;
use super::context::Context;
use crate::commands::{Error, Field, Sink};

pub struct Reply<'a> {
    context: Context<'a>,
    /// How many values the client still expects.
    owed: usize,
}

impl<'a> Reply<'a> {
    /// The context must be a command's.
    pub fn new(context: Context<'a>) -> Self {
        Self { context, owed: 1 }
    }

    /// Puts the error in every place that is left, so that a reply which broke off halfway does not
    /// swallow the next commands' replies.
    #[cold]
    pub fn fail(self, error: &Error) {
        let text = c_string(&error.0);
        for _ in 0..self.owed {
            // SAFETY: the context is a command's, and the server copies the text.
            unsafe { api!(RedisModule_ReplyWithError)(self.context.raw(), text.as_ptr()) };
        }
    }

    fn sent(&mut self, values_inside: usize) {
        self.owed = self.owed + values_inside - 1;
    }
}

impl Sink for Reply<'_> {
    fn nil(&mut self) {
        // SAFETY: the context is a command's.
        unsafe { api!(RedisModule_ReplyWithNull)(self.context.raw()) };
        self.sent(0);
    }

    fn int(&mut self, value: i64) {
        // SAFETY: the context is a command's.
        unsafe { api!(RedisModule_ReplyWithLongLong)(self.context.raw(), value) };
        self.sent(0);
    }

    fn text(&mut self, utf8: &[u8]) {
        let (ctx, bytes) = (self.context.raw(), utf8.as_ptr().cast());
        // SAFETY: the context is a command's, and the server copies the bytes.
        unsafe { api!(RedisModule_ReplyWithStringBuffer)(ctx, bytes, utf8.len()) };
        self.sent(0);
    }

    fn list(&mut self, len: usize) {
        // SAFETY: the context is a command's.
        unsafe { api!(RedisModule_ReplyWithArray)(self.context.raw(), len as c_long) };
        self.sent(len);
    }

    fn map(&mut self, groups: &[&[Field]]) {
        let len: usize = groups.iter().map(|group| group.len()).sum();
        // SAFETY: the context is a command's.
        unsafe { api!(RedisModule_ReplyWithMap)(self.context.raw(), len as c_long) };
        self.sent(2 * len);
        for &(name, value) in groups.iter().copied().flatten() {
            self.text(name.as_bytes());
            value.write(self);
        }
    }
}
