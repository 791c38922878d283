//! One command's reply, as it goes to the client.

use std::ffi::c_long;

use super::api::c_string;
use super::context::Context;
use crate::commands::{Error, Field, Sink};

/// One value of a reply, or the start of one that has others inside.
#[derive(Clone, Copy)]
enum Token<Text> {
    Nil,
    Int(i64),
    Text(Text),
    Error(Text),
    List(usize),
    Map(usize),
}

/// A reply that is kept for later. Its texts lie end to end, and each token has its text's length.
#[derive(Default)]
pub struct Recording {
    tokens: Vec<Token<usize>>,
    texts: Vec<u8>,
}

pub struct Reply<'a> {
    context: Context<'a>,
    /// How many values the client still expects.
    owed: usize,
    /// Where the reply goes instead, once it is held.
    recording: Option<Box<Recording>>,
}

impl<Text> Token<Text> {
    fn map_text<Other>(self, change: impl FnOnce(Text) -> Other) -> Token<Other> {
        match self {
            Self::Nil => Token::Nil,
            Self::Int(number) => Token::Int(number),
            Self::Text(text) => Token::Text(change(text)),
            Self::Error(text) => Token::Error(change(text)),
            Self::List(len) => Token::List(len),
            Self::Map(len) => Token::Map(len),
        }
    }
}

impl Recording {
    pub fn of_error(error: &Error) -> Box<Self> {
        let mut recording = Box::<Self>::default();
        recording.add(Token::Error(error.0.as_bytes()));
        recording
    }

    #[inline(never)]
    fn add(&mut self, token: Token<&[u8]>) {
        self.tokens.push(token.map_text(|text| {
            self.texts.extend_from_slice(text);
            text.len()
        }));
    }

    /// The context must be one that can reply.
    pub fn send(&self, context: Context) {
        let (mut reply, mut texts) = (Reply::new(context), &self.texts[..]);
        for token in &self.tokens {
            reply.add(token.map_text(|len| texts.split_off(..len).unwrap_or_default()));
        }
    }
}

impl<'a> Reply<'a> {
    /// The context must be a command's.
    pub fn new(context: Context<'a>) -> Self {
        Self {
            context,
            owed: 1,
            recording: None,
        }
    }

    /// The reply, if it was held back.
    #[inline]
    pub fn into_recording(self) -> Option<Box<Recording>> {
        self.recording
    }

    /// Puts the error in every place that is left, so that a reply which broke off halfway does not
    /// swallow the next commands' replies.
    #[cold]
    pub fn fail(&mut self, error: &Error) {
        self.recording = None;
        let text = c_string(&error.0);
        for _ in 0..self.owed {
            // SAFETY: the context is a command's, and the server copies the text.
            unsafe { api!(RedisModule_ReplyWithError)(self.context.raw(), text.as_ptr()) };
        }
    }

    #[inline(always)]
    fn add(&mut self, token: Token<&[u8]>) {
        if let Some(recording) = &mut self.recording {
            return recording.add(token);
        }
        let ctx = self.context.raw();
        // SAFETY: the context is a command's, and the server copies a text.
        let (_, values_inside) = unsafe {
            match token {
                Token::Nil => (api!(RedisModule_ReplyWithNull)(ctx), 0),
                Token::Int(number) => (api!(RedisModule_ReplyWithLongLong)(ctx, number), 0),
                Token::Text(text) => {
                    let reply = api!(RedisModule_ReplyWithStringBuffer);
                    (reply(ctx, text.as_ptr().cast(), text.len()), 0)
                }
                Token::Error(text) => {
                    let text = c_string(String::from_utf8_lossy(text));
                    (api!(RedisModule_ReplyWithError)(ctx, text.as_ptr()), 0)
                }
                Token::List(len) => (api!(RedisModule_ReplyWithArray)(ctx, len as c_long), len),
                Token::Map(len) => (api!(RedisModule_ReplyWithMap)(ctx, len as c_long), 2 * len),
            }
        };
        self.owed = self.owed + values_inside - 1;
    }
}

impl Sink for Reply<'_> {
    fn hold(&mut self) {
        self.recording = Some(Box::default());
    }

    fn nil(&mut self) {
        self.add(Token::Nil);
    }

    fn int(&mut self, value: i64) {
        self.add(Token::Int(value));
    }

    fn text(&mut self, utf8: &[u8]) {
        self.add(Token::Text(utf8));
    }

    fn list(&mut self, len: usize) {
        self.add(Token::List(len));
    }

    fn map(&mut self, groups: &[&[Field]]) {
        self.add(Token::Map(groups.iter().map(|group| group.len()).sum()));
        for &(name, value) in groups.iter().copied().flatten() {
            self.text(name.as_bytes());
            value.write(self);
        }
    }
}
