//! What a command may ask of the server.

use std::cell::OnceCell;

use redis_module::raw;

use super::api::now;
use super::conditions::{self, Eviction};
use super::context::{Context, LOADING_FLAGS, Str};
use super::key::ServerKey;
use super::rights;
use crate::commands::{Conditions, Host};
use crate::sale::UnixMs;

/// The server as one command sees it, at one instant.
pub struct ServerHost<'a> {
    pub context: Context<'a>,
    pub key: Str<'a>,
    now: OnceCell<UnixMs>,
    flags: OnceCell<u32>,
    /// The command has been blocked, and must answer now.
    has_waited: bool,
}

impl<'a> ServerHost<'a> {
    pub fn new(context: Context<'a>, key: Str<'a>, has_waited: bool) -> Self {
        Self {
            context,
            key,
            now: OnceCell::new(),
            flags: OnceCell::new(),
            has_waited,
        }
    }

    pub fn is_loading(&self) -> bool {
        self.has_any_flag(LOADING_FLAGS)
    }

    fn has_any_flag(&self, flags: u32) -> bool {
        self.flags.get_or_init(|| self.context.flags()) & flags != 0
    }
}

impl Host for ServerHost<'_> {
    fn now(&self) -> UnixMs {
        *self.now.get_or_init(now)
    }

    fn random(&self) -> u64 {
        let mut bytes = [0; 8];
        // SAFETY: the server fills exactly the buffer.
        unsafe { api!(RedisModule_GetRandomBytes)(bytes.as_mut_ptr(), bytes.len()) };
        u64::from_le_bytes(bytes)
    }

    fn is_replica(&self) -> bool {
        conditions::is_replica()
    }

    fn is_out_of_memory(&self) -> bool {
        self.has_any_flag(raw::REDISMODULE_CTX_FLAGS_OOM)
    }

    fn conditions(&self) -> Conditions {
        conditions::get()
    }

    fn may_evict(&self) -> bool {
        match conditions::eviction() {
            Eviction::Nothing => false,
            Eviction::KeysWithTtl => ServerKey::peek(self.context, self.key).has_ttl(),
            Eviction::AnyKey => true,
        }
    }

    fn may_write(&self) -> bool {
        !rights::lacks_writes(self.context, self.key)
    }

    fn is_in_transaction(&self) -> bool {
        self.has_any_flag(raw::REDISMODULE_CTX_FLAGS_MULTI | raw::REDISMODULE_CTX_FLAGS_LUA)
    }

    fn is_replaying(&self) -> bool {
        self.has_any_flag(
            raw::REDISMODULE_CTX_FLAGS_REPLICATED | raw::REDISMODULE_CTX_FLAGS_LOADING,
        )
    }

    fn may_block(&self) -> bool {
        !self.has_waited
            && !self.is_in_transaction()
            && !self.has_any_flag(raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING)
    }
}
