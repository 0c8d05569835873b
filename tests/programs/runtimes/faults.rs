// Rust's runtime installs a handler only if it finds the default action.
#[inline(never)]
fn recurse(depth: u64) -> u64 {
    let ballast = std::hint::black_box([depth; 500]);
    if depth == u64::MAX { 0 } else { recurse(depth + 1) + std::hint::black_box(ballast)[0] }
}

#[inline(never)]
fn fault() {
    unsafe { std::hint::black_box(0x40 as *mut u32).write_volatile(1) }
}

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("overflow") => drop(std::thread::spawn(|| recurse(0)).join()),
        _ => fault(),
    }
}
