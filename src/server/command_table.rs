//! The command table as the server wants it, for `COMMAND DOCS`, cluster routing and ACLs.

use std::ffi::{c_char, c_int};
use std::ptr;

use redis_module::raw;

use super::api::{OK, c_string};
use super::context::Context;
use super::dispatch;
use crate::commands::{Access, Arg, COMMANDS, Command, Kind};

static INFO_VERSION: raw::RedisModuleCommandInfoVersion = raw::RedisModuleCommandInfoVersion {
    version: 1,
    sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
    sizeof_keyspec: size_of::<raw::RedisModuleCommandKeySpec>(),
    sizeof_arg: size_of::<raw::RedisModuleCommandArg>(),
};

pub fn register(context: Context) -> Result<(), String> {
    // SAFETY: the pointer is checked (it exists from Redis 7.4), and the context is the loading one.
    let has_category = unsafe {
        raw::RedisModule_AddACLCategory
            .is_some_and(|add| add(context.raw(), c"seckill".as_ptr()) == OK)
    };
    for (command, entry) in COMMANDS.iter().zip(dispatch::ENTRIES) {
        if !declare(context, command, Some(entry), has_category) {
            return Err(format!("the server refuses the command {}", command.name));
        }
    }
    Ok(())
}

fn declare(
    context: Context,
    command: &Command,
    entry: raw::RedisModuleCmdFunc,
    has_category: bool,
) -> bool {
    let name = c_string(command.name);
    let own_category = if has_category && command.access != Access::Internal {
        " seckill"
    } else {
        ""
    };
    let categories = c_string(command.categories() + own_category);
    let flags = c_string(command.flags());
    // That is 0, or 1: the first key, the last and the step between them.
    let key = command.key_index() as c_int;
    let key_specs = (key > 0).then(|| key_spec(command.access));
    let info = raw::RedisModuleCommandInfo {
        version: &INFO_VERSION,
        summary: text(command.summary),
        complexity: text(command.complexity),
        since: text(command.since),
        history: ptr::null_mut(),
        tips: ptr::null(),
        arity: command.arity,
        key_specs: terminated(key_specs.into_iter().collect()),
        args: arguments(command.args),
    };
    // SAFETY: the context is the loading one, and `info` points to strings and terminated arrays that
    // are never freed. Categories exist from Redis 7.2, so that pointer is checked.
    unsafe {
        if api!(RedisModule_CreateCommand)(
            context.raw(),
            name.as_ptr(),
            entry,
            flags.as_ptr(),
            key,
            key,
            key,
        ) != OK
        {
            return false;
        }
        let handle = api!(RedisModule_GetCommand)(context.raw(), name.as_ptr());
        api!(RedisModule_SetCommandInfo)(handle, &info) == OK
            && raw::RedisModule_SetCommandACLCategories
                .is_none_or(|set| set(handle, categories.as_ptr()) == OK)
    }
}

fn key_spec(access: Access) -> raw::RedisModuleCommandKeySpec {
    // SAFETY: all zeros is an empty key spec.
    let mut spec: raw::RedisModuleCommandKeySpec = unsafe { std::mem::zeroed() };
    let mode = match access {
        Access::Read => raw::REDISMODULE_CMD_KEY_RO,
        _ => raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_UPDATE,
    };
    spec.flags = (mode | raw::REDISMODULE_CMD_KEY_ACCESS).into();
    spec.begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
    spec.bs.index.pos = 1;
    spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
    spec.fk.range.keystep = 1;
    spec
}

fn arguments(args: &[Arg]) -> *mut raw::RedisModuleCommandArg {
    if args.is_empty() {
        ptr::null_mut()
    } else {
        terminated(args.iter().map(argument).collect())
    }
}

fn argument(arg: &Arg) -> raw::RedisModuleCommandArg {
    let optional = if arg.optional {
        raw::REDISMODULE_CMD_ARG_OPTIONAL
    } else {
        0
    };
    let multiple = (u32::from(arg.multiple) * raw::REDISMODULE_CMD_ARG_MULTIPLE)
        | (u32::from(arg.multiple_token) * raw::REDISMODULE_CMD_ARG_MULTIPLE_TOKEN);
    raw::RedisModuleCommandArg {
        name: text(arg.name),
        type_: match arg.kind {
            Kind::Key => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY,
            Kind::Text => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING,
            Kind::Integer => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER,
            Kind::Flag => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN,
            Kind::OneOf(_) => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF,
            Kind::Block(_) => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_BLOCK,
        },
        key_spec_index: if matches!(arg.kind, Kind::Key) { 0 } else { -1 },
        token: arg.token.map_or(ptr::null(), text),
        summary: ptr::null(),
        since: ptr::null(),
        flags: (optional | multiple).cast_signed(),
        deprecated_since: ptr::null(),
        subargs: arguments(arg.kind.parts()),
        display_text: ptr::null(),
    }
}

/// Leaked, as are the arrays: a few kilobytes, once, in a module that cannot be unloaded.
fn text(text: &str) -> *const c_char {
    c_string(text).into_raw()
}

/// The API's structs for which all zeros is valid, and ends an array.
trait ZeroEnded {}
impl ZeroEnded for raw::RedisModuleCommandArg {}
impl ZeroEnded for raw::RedisModuleCommandKeySpec {}

fn terminated<T: ZeroEnded>(mut entries: Vec<T>) -> *mut T {
    // SAFETY: both types hold only integers and pointers.
    entries.push(unsafe { std::mem::zeroed() });
    entries.leak().as_mut_ptr()
}
