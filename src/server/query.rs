//! Asking the server by its own commands, for what the module API does not tell.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr::NonNull;

use redis_module::raw;

use super::api::c_string;
use super::context::Context;

/// A reply, or one entry of it.
#[derive(Clone, Copy)]
pub struct Answer<'a>(NonNull<raw::RedisModuleCallReply>, PhantomData<&'a ()>);

impl<'a> Answer<'a> {
    pub fn at(self, index: usize) -> Option<Self> {
        // SAFETY: the reply is alive, and gives null if it has no such entry.
        let entry = unsafe { api!(RedisModule_CallReplyArrayElement)(self.0.as_ptr(), index) };
        NonNull::new(entry).map(|entry| Self(entry, PhantomData))
    }

    pub fn entries(self) -> impl Iterator<Item = Self> {
        (0..).map_while(move |index| self.at(index))
    }

    pub fn text(self) -> Option<&'a str> {
        let mut len = 0;
        // SAFETY: the reply is alive for `'a`, and gives its bytes, or null if it is no string.
        unsafe {
            let bytes = api!(RedisModule_CallReplyStringPtr)(self.0.as_ptr(), &mut len);
            let bytes = NonNull::new(bytes.cast_mut())?.cast().as_ptr();
            str::from_utf8(std::slice::from_raw_parts(bytes, len)).ok()
        }
    }

    pub fn number(self) -> Option<u64> {
        // SAFETY: the reply is alive, and gives a negative number if it is none.
        let number = unsafe { api!(RedisModule_CallReplyInteger)(self.0.as_ptr()) };
        number.try_into().ok()
    }
}

/// Runs a command that changes no data. An error is `None`, also that the command was renamed.
pub fn query<T>(
    context: Context,
    command: &[&str],
    read: impl FnOnce(Answer) -> Option<T>,
) -> Option<T> {
    let (ctx, name) = (context.raw(), c_string(command[0]));
    // SAFETY: the format takes an array of strings and its length. `E` asks for a refusal as a
    // reply, without which Valkey 9.1 crashes. The strings and the reply are each freed once.
    unsafe {
        let string =
            |arg: &&str| api!(RedisModule_CreateString)(ctx, arg.as_ptr().cast(), arg.len());
        let args: Vec<_> = command[1..].iter().map(string).collect();
        let reply = api!(RedisModule_Call)(
            ctx,
            name.as_ptr(),
            c"Ev".as_ptr(),
            args.as_ptr(),
            args.len(),
        );
        for arg in args {
            api!(RedisModule_FreeString)(ctx, arg);
        }
        let answer = Answer(NonNull::new(reply)?, PhantomData);
        let is_error =
            api!(RedisModule_CallReplyType)(reply) == raw::REDISMODULE_REPLY_ERROR as c_int;
        let result = (!is_error).then(|| read(answer)).flatten();
        api!(RedisModule_FreeCallReply)(reply);
        result
    }
}

/// One of the server's settings.
pub fn setting(context: Context, name: &str) -> Option<String> {
    query(context, &["CONFIG", "GET", name], |pair| {
        pair.at(1)?.text().map(str::to_owned)
    })
}
