//! processor SECONDS SYMBOL_FOLDER... -- MINIDUMP...
//!
//! Has minidump-processor turn minidumps into JSON, round and round on one thread, and prints how
//! many it did a second. Given no time, it prints each report instead.

use std::io::Write;
use std::time::Instant;

use bench_peers::Workload;
use minidump::Minidump;
use minidump_processor::process_minidump;
use minidump_unwind::{Symbolizer, simple_symbol_supplier};

// The crate allocates for every frame, and is faster with this than with glibc's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn process(bytes: &[u8], symbolizer: &Symbolizer, report: &mut Vec<u8>) {
    let dump = Minidump::read(bytes).expect("a minidump");
    let state = pollster::block_on(process_minidump(&dump, symbolizer)).expect("a report");
    report.clear();
    state.print_json(report, false).expect("JSON");
}

fn main() {
    let workload = Workload::from_arguments();
    let symbolizer = Symbolizer::new(simple_symbol_supplier(workload.symbols));
    let mut report = Vec::new();
    if workload.time.is_zero() {
        for bytes in workload.minidumps {
            process(bytes, &symbolizer, &mut report);
            report.push(b'\n');
            std::io::stdout().write_all(&report).expect("a reader");
        }
        return;
    }

    // The symbolizer keeps each file that it has parsed, and one crash needs them all.
    process(workload.minidumps[0], &symbolizer, &mut report);
    let loaded = symbolizer.pending_stats().symbols_requested;
    let start = Instant::now();
    let mut done = 0;
    while done < workload.minidumps.len() || start.elapsed() < workload.time {
        let bytes = workload.minidumps[done % workload.minidumps.len()];
        process(bytes, &symbolizer, &mut report);
        done += 1;
    }
    let rate = done as f64 / start.elapsed().as_secs_f64();
    let requested = symbolizer.pending_stats().symbols_requested;
    assert_eq!(requested, loaded, "symbols were loaded on the clock");
    println!("{rate:.2}");
}
