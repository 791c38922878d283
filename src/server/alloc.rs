//! Allocates through the server, so that `maxmemory` and `INFO memory` count the sales.
//!
//! Unlike the crate's allocator this one works without a server, for the sandbox, and reallocates
//! in place. The choice is the same for a block's whole life: a program that loads the module
//! allocates nothing here before the API is set up, and any other never sets it up.

use std::alloc::{GlobalAlloc, Layout, System};

use redis_module::raw;

/// What `malloc` gives a block of at least this size, with or without the server's size prefix.
const ALIGN_MAX: usize = 8;

struct ServerAlloc;

#[global_allocator]
static ALLOCATOR: ServerAlloc = ServerAlloc;

// SAFETY: the server's allocator is thread-safe, and a layout picks the same one on every call.
unsafe impl GlobalAlloc for ServerAlloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the pointer is written once, while the module loads; the layout is the caller's.
        unsafe {
            match raw::RedisModule_Alloc {
                Some(alloc) if layout.align() <= ALIGN_MAX => {
                    alloc(layout.size().max(ALIGN_MAX)).cast()
                }
                _ => System.alloc(layout),
            }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from the allocator that its layout picks.
        unsafe {
            match raw::RedisModule_Free {
                Some(free) if layout.align() <= ALIGN_MAX => free(block.cast()),
                _ => System.dealloc(block, layout),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as for `dealloc`.
        unsafe {
            match raw::RedisModule_Realloc {
                Some(realloc) if layout.align() <= ALIGN_MAX => {
                    realloc(block.cast(), size.max(ALIGN_MAX)).cast()
                }
                _ => System.realloc(block, layout, size),
            }
        }
    }
}
