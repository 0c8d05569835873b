//! framehop SECONDS BINARY... -- MINIDUMP...
//!
//! Has framehop walk every thread of x86-64 minidumps that have been read already. Prints the
//! nanoseconds for a frame on first sight of its address and with the cache warm, and then the share
//! of warm lookups that hit. Given no time, it prints each thread's id and pcs instead.

use std::hint::black_box;
use std::time::{Duration, Instant};

use bench_peers::{Workload, read_for_good};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder as _};
use minidump::{Minidump, MinidumpModuleList, MinidumpRawContext, MinidumpThreadList, Module as _};
use object::{Object, ObjectSection, ObjectSegment};

type Bytes = &'static [u8];
// The default policy is the faster. It allocates only to evaluate a DWARF expression.
type Unwinder = UnwinderX86_64<Bytes>;
type Cache = CacheX86_64;

/// framehop's cache puts an address in the slot `address % CACHE_SLOTS`.
const CACHE_SLOTS: usize = 509;

struct Binary {
    build_id: String,
    sections: ExplicitModuleSectionInfo<Bytes>,
}

impl Binary {
    /// Without `.eh_frame_hdr`, framehop builds an index of its own in advance, which is faster.
    fn parse(bytes: Bytes) -> Self {
        let elf = object::File::parse(bytes).expect("an ELF file");
        let build_id = elf.build_id().ok().flatten().expect("a build id");
        let range_of = |name| {
            let section = elf.section_by_name(name)?;
            Some(section.address()..section.address() + section.size())
        };
        let data_of = |name| elf.section_by_name(name)?.data().ok();
        Self {
            build_id: build_id.iter().map(|byte| format!("{byte:02x}")).collect(),
            sections: ExplicitModuleSectionInfo {
                base_svma: elf.segments().next().expect("a segment").address(),
                text_svma: range_of(".text"),
                got_svma: range_of(".got"),
                eh_frame_svma: range_of(".eh_frame"),
                eh_frame: data_of(".eh_frame"),
                ..Default::default()
            },
        }
    }
}

struct Thread {
    id: u32,
    registers: UnwindRegsX86_64,
    stack_address: u64,
    stack: Vec<u64>,
}

impl Thread {
    fn all_in(dump: &Minidump<Bytes>) -> Vec<Self> {
        let system = dump.get_stream().expect("system information");
        let memory = dump.get_memory().unwrap_or_default();
        let list: MinidumpThreadList = dump.get_stream().expect("threads");
        let read = |thread: &minidump::MinidumpThread| {
            let context = thread.context(&system, None).expect("registers");
            let MinidumpRawContext::Amd64(raw) = &context.raw else {
                panic!("the minidump is not of x86-64");
            };
            let stack = thread.stack_memory(&memory).expect("a stack");
            let (words, _) = stack.bytes().as_chunks();
            Self {
                id: thread.raw.thread_id,
                registers: UnwindRegsX86_64::new(raw.rip, raw.rsp, raw.rbp),
                stack_address: stack.base_address(),
                stack: words.iter().copied().map(u64::from_le_bytes).collect(),
            }
        };
        list.threads.iter().map(read).collect()
    }

    /// Appends the pcs. `choose` gives the unwinder for an address.
    fn walk<'a>(
        &self,
        cache: &mut Cache,
        pcs: &mut Vec<u64>,
        mut choose: impl FnMut(FrameAddress) -> &'a Unwinder,
    ) {
        let mut read_stack = |address: u64| {
            let word = address.wrapping_sub(self.stack_address) / 8;
            self.stack.get(word as usize).copied().ok_or(())
        };
        let mut registers = self.registers;
        let mut next = Some(FrameAddress::from_instruction_pointer(registers.ip()));
        while let Some(frame) = next {
            pcs.push(frame.address());
            let caller = choose(frame).unwind_frame(frame, &mut registers, cache, &mut read_stack);
            next = caller
                .ok()
                .flatten()
                .and_then(FrameAddress::from_return_address);
        }
    }
}

struct Subject {
    threads: Vec<Thread>,
    /// Two of the same modules. What one has put in the cache is stale to the other.
    twins: [Unwinder; 2],
}

impl Subject {
    fn read(bytes: Bytes, binaries: &[Binary]) -> Self {
        let dump = Minidump::read(bytes).expect("a minidump");
        let list: MinidumpModuleList = dump.get_stream().expect("modules");
        let load = |module: &minidump::MinidumpModule| {
            let id = module.code_identifier()?;
            let binary = binaries.iter().find(|it| it.build_id == id.as_str())?;
            let base = module.base_address();
            let (name, range) = (module.name.clone(), base..base + module.size());
            Some(Module::new(name, range, base, binary.sections.clone()))
        };
        let mut twins = [Unwinder::new(), Unwinder::new()];
        for module in list.iter().filter_map(load) {
            for twin in &mut twins {
                twin.add_module(module.clone());
            }
        }
        let threads = Thread::all_in(&dump);
        Self { threads, twins }
    }

    fn walk_warm(&self, cache: &mut Cache, pcs: &mut Vec<u64>) {
        for thread in &self.threads {
            thread.walk(cache, pcs, |_| &self.twins[0]);
        }
    }

    /// The twins take turns at each slot, so every lookup misses though the cache is never cleared.
    fn walk_cold(&self, cache: &mut Cache, pcs: &mut Vec<u64>, turns: &mut [bool; CACHE_SLOTS]) {
        for thread in &self.threads {
            thread.walk(cache, pcs, |frame| {
                let turn = &mut turns[frame.address_for_lookup() as usize % CACHE_SLOTS];
                *turn = !*turn;
                &self.twins[usize::from(*turn)]
            });
        }
    }
}

/// Returns the nanoseconds for a frame, and the share of lookups that hit the cache. Before it is
/// timed, each snapshot is walked once, which brings its stacks into the CPU's cache.
fn time_a_frame(
    subjects: &[Subject],
    time: Duration,
    mut walk: impl FnMut(&Subject, &mut Cache, &mut Vec<u64>),
) -> (f64, f64) {
    let (mut cache, mut pcs) = (Cache::new(), Vec::new());
    let (mut spent, mut frames, mut hits) = (Duration::ZERO, 0, 0);
    while spent < time {
        for subject in subjects {
            pcs.clear();
            walk(subject, &mut cache, &mut pcs);
            pcs.clear();
            let hits_before = cache.stats().hits();
            let start = Instant::now();
            walk(subject, &mut cache, &mut pcs);
            spent += start.elapsed();
            frames += black_box(&pcs).len();
            hits += cache.stats().hits() - hits_before;
        }
    }
    let frames = frames as f64;
    (spent.as_nanos() as f64 / frames, hits as f64 / frames)
}

fn print_stacks(subject: &Subject) {
    let mut cache = Cache::new();
    for thread in &subject.threads {
        let mut pcs = Vec::new();
        thread.walk(&mut cache, &mut pcs, |_| &subject.twins[0]);
        let pcs: String = pcs.iter().map(|pc| format!(" {pc:x}")).collect();
        println!("{}{pcs}", thread.id);
    }
}

fn main() {
    let workload = Workload::from_arguments();
    let files = workload.symbols.iter().map(|path| read_for_good(path));
    let binaries: Vec<_> = files.map(Binary::parse).collect();
    let dumps = workload.minidumps.iter();
    let subjects: Vec<_> = dumps.map(|dump| Subject::read(dump, &binaries)).collect();
    if workload.time.is_zero() {
        return subjects.iter().for_each(print_stacks);
    }

    let time = workload.time / 4; // two figures, and an untimed walk before each timed one
    let (warm, warm_hits) = time_a_frame(&subjects, time, Subject::walk_warm);
    let mut turns = [false; CACHE_SLOTS];
    let (cold, cold_hits) = time_a_frame(&subjects, time, |subject, cache, pcs| {
        subject.walk_cold(cache, pcs, &mut turns)
    });
    // A rule that cannot be cached takes a turn without filling its slot, so a rare lookup hits.
    assert!(cold_hits < 0.001, "the cache was not defeated");
    println!("{cold:.2} {warm:.2} {warm_hits:.4}");
}
