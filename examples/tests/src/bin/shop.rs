//! `make shop`: runs the sample shop on loopback until Ctrl-C.

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use seckill_examples::Shop;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

fn main() -> ExitCode {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&stop)).expect("the signal can be caught");
    }

    let mut shop = Shop::start();
    println!("\nAs the seller  {}", shop.seller_url());
    println!("As a visitor   {}", shop.url());
    println!("Its sales      shop:* at {}", shop.redis_url());
    println!("Its orders     sqlite:{}", shop.database().display());
    println!("Ctrl-C stops it and deletes its data.\n");

    while shop.is_running() && !stop.load(Ordering::Relaxed) {
        shop.serve_the_kill_button();
        std::thread::sleep(Duration::from_millis(100));
    }
    if stop.load(Ordering::Relaxed) {
        return ExitCode::SUCCESS;
    }
    eprintln!("PHP or Redis has exited, so the shop has closed.");
    ExitCode::FAILURE
}
