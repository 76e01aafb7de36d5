// Works as shapes.cpp does: a sawtooth of large batches, beneath which one function begins to leak.
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering};

static LEAKING: AtomicBool = AtomicBool::new(false);

#[inline(never)]
fn remember() {
    let entry = black_box(vec![1u8; 10_000]);
    if LEAKING.load(Ordering::Relaxed) {
        std::mem::forget(entry);
    }
}

#[inline(never)]
fn batch() -> Vec<u8> {
    black_box(vec![1u8; 500_000])
}

fn main() {
    std::thread::spawn(|| {
        for _ in std::io::stdin().lines() {
            LEAKING.store(true, Ordering::Relaxed);
        }
        std::process::exit(0);
    });
    println!("ready");
    let mut queue = Vec::with_capacity(100);
    loop {
        remember();
        queue.push(batch());
        if queue.len() == 70 {
            queue.clear();
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}
