//! What the server's ACLs do not check by themselves.

use std::ffi::CStr;
use std::io;
use std::ptr::NonNull;

use redis_module::raw;

use super::api::{Global, OK, c_string};
use super::context::{Context, Str};
use crate::commands::{APPLY, Command, Error};

/// Writes of three unrelated kinds, each with two arguments. Only `-@write` denies them all.
const WRITES: [&CStr; 3] = [c"PEXPIREAT", c"RPUSHX", c"XSETID"];

/// Redis 7.0 puts no command of a module in a category.
static LACKS_CATEGORIES: Global<bool> = Global::new(false);

pub fn note_server() {
    // SAFETY: the pointer was written once, as the module loaded.
    let set_categories = unsafe { raw::RedisModule_SetCommandACLCategories };
    LACKS_CATEGORIES.0.set(set_categories.is_none());
}

pub struct User<'a>(Context<'a>, NonNull<raw::RedisModuleUser>);

impl<'a> User<'a> {
    pub fn named(context: Context<'a>, name: Str) -> Option<Self> {
        // SAFETY: the name is alive.
        let user = unsafe { api!(RedisModule_GetModuleUserFromUserName)(name.raw()) };
        NonNull::new(user).map(|user| Self(context, user))
    }

    /// `None` where no user is bound by ACLs: for a primary, an AOF or a module.
    fn calling(context: Context<'a>) -> Option<Self> {
        let ctx = context.raw();
        // SAFETY: the context is a command's, and the name is freed once. A script's client cannot be
        // found by its id, and asking for its user crashes a server if it has none.
        unsafe {
            let mut name =
                api!(RedisModule_GetClientUserNameById)(ctx, api!(RedisModule_GetClientId)(ctx));
            if name.is_null()
                && context.has_any_flag(raw::REDISMODULE_CTX_FLAGS_LUA)
                && has_user(context)
            {
                name = api!(RedisModule_GetCurrentUserName)(ctx);
            }
            let name = NonNull::new(name)?.as_ptr();
            let user = Self::named(context, Str::new(name));
            api!(RedisModule_FreeString)(ctx, name);
            user
        }
    }

    /// Whether it may run a command that takes a key and one more argument.
    pub fn may_run(&self, command: &CStr, key: Str) -> bool {
        self.0.with_string(command.to_bytes(), |command| {
            let mut args = [command.raw(), key.raw(), key.raw()];
            let check = |args| {
                // SAFETY: the user and the three strings are alive.
                unsafe { api!(RedisModule_ACLCheckCommandPermissions)(self.1.as_ptr(), args, 3) }
            };
            check(args.as_mut_ptr()) == OK
        })
    }
}

impl Drop for User<'_> {
    fn drop(&mut self) {
        // SAFETY: this frees the handle, once, and not the server's user.
        unsafe { api!(RedisModule_FreeModuleUser)(self.1.as_ptr()) };
    }
}

/// Asked to run a command with the client's rights, the server first looks for its user, and only then
/// for the command.
fn has_user(context: Context) -> bool {
    // SAFETY: the context is a command's, the format takes no argument, and the reply is freed once.
    unsafe {
        let reply = api!(RedisModule_Call)(context.raw(), c"seckill.none".as_ptr(), c"CE".as_ptr());
        let lacks_command = io::Error::last_os_error().kind() == io::ErrorKind::NotFound;
        if !reply.is_null() {
            api!(RedisModule_FreeCallReply)(reply);
        }
        lacks_command
    }
}

#[inline]
pub fn check_alias(command: &Command, context: Context, key: Str) -> Result<(), Error> {
    let is_denied = |name: &&str| {
        User::calling(context).is_some_and(|user| !user.may_run(&c_string(name), key))
    };
    match command.alias_of.filter(is_denied) {
        None => Ok(()),
        Some(original) => Err(Error(format!(
            "NOPERM '{}' is another name for '{original}', which this user may not run; allow both",
            command.name
        ))),
    }
}

/// Whether the user has `-@write`, on a server that has let the command through all the same.
#[inline]
pub fn lacks_writes(context: Context, key: Str) -> bool {
    // Nobody allows an internal command by its name, so a user who may run one has `+@all`.
    LACKS_CATEGORIES.0.get()
        && User::calling(context).is_some_and(|user| {
            !WRITES.iter().any(|write| user.may_run(write, key)) && user.may_run(APPLY, key)
        })
}
