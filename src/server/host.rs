//! What a command may ask of the server.

use std::cell::OnceCell;
use std::sync::atomic::{AtomicBool, Ordering};

use redis_module::raw;

use super::api::now;
use super::context::{Context, LOADING_FLAGS};
use crate::commands::Host;
use crate::sale::UnixMs;

/// False only on a primary. The context's flags are too slow to ask for on every purchase.
static MAY_BE_REPLICA: AtomicBool = AtomicBool::new(false);

pub fn note_role(may_be_replica: bool) {
    MAY_BE_REPLICA.store(may_be_replica, Ordering::Relaxed);
}

/// The server as one command sees it, at one instant.
pub struct ServerHost<'a> {
    pub context: Context<'a>,
    now: OnceCell<UnixMs>,
    flags: OnceCell<u32>,
    has_waited: bool,
}

impl<'a> ServerHost<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            context,
            now: OnceCell::new(),
            flags: OnceCell::new(),
            has_waited: false,
        }
    }

    pub fn is_loading(&self) -> bool {
        self.has_any_flag(LOADING_FLAGS)
    }

    fn has_any_flag(&self, flags: u32) -> bool {
        self.flags.get_or_init(|| self.context.flags()) & flags != 0
    }

    /// For a command that has been blocked, and must answer now.
    pub fn after_waiting(context: Context<'a>) -> Self {
        Self {
            has_waited: true,
            ..Self::new(context)
        }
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
        MAY_BE_REPLICA.load(Ordering::Relaxed) && self.context.has_replica_role()
    }

    fn is_out_of_memory(&self) -> bool {
        self.has_any_flag(raw::REDISMODULE_CTX_FLAGS_OOM)
    }

    fn is_replaying(&self) -> bool {
        self.has_any_flag(
            raw::REDISMODULE_CTX_FLAGS_REPLICATED | raw::REDISMODULE_CTX_FLAGS_LOADING,
        )
    }

    fn may_block(&self) -> bool {
        !self.has_waited
            && !self.has_any_flag(
                raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING
                    | raw::REDISMODULE_CTX_FLAGS_MULTI
                    | raw::REDISMODULE_CTX_FLAGS_LUA,
            )
    }
}
