// Uploads get cut short, so a dump is laid out for its start to be of use alone: first all that
// describes the crash, then the crashing thread's stack, then the rest of the memory.
#include "clients/capture/minidump.h"

#include "clients/capture/evidence.h"
#include "clients/capture/labels.h"
#include "clients/capture/machine.h"
#include "clients/capture/perf_excerpts.h"
#include "clients/capture/registrations.h"
#include "clients/capture/stacks.h"
#include "unwind/probe/jit_list.h"
#include "unwind/probe/jit_streams.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

#define STACK_BUDGET GIB
#define MAX_STUBS 4
#define RANGES_PER_THREAD 4
#define GENERATED_CODE_RANGES 32768
#define CALL_REACH 9 // bytes before a return address, which may have a mode bit
#define MAX_STREAMS 14

struct writer {
	const struct capture_process *process;
	struct address_space space;
	struct output out;
	struct memory_list memory;
	struct module_list modules;
	struct evidence_room evidence;
	struct sightings sightings;
	struct capture_registers registers;
	uint8_t context[CPU_MAX_CONTEXT_SIZE];
	struct md_stream streams[MAX_STREAMS];
	size_t stream_count;
	struct mapping *mappings;
	struct range *stacks;
	struct md_thread *threads;
	struct md_thread_name *thread_names;
	struct md_annotation *annotations;
};

static void add_stream(struct writer *w, uint32_t type, struct md_location location)
{
	w->streams[w->stream_count++] = (struct md_stream){ type, location };
}

static void write_misc_info(struct writer *w, int64_t time)
{
	uint64_t uptime_ms = w->process->uptime_ms;
	struct md_misc_info info = {
		.size = sizeof info,
		.flags = MD_MISC_HAS_PID | (uptime_ms ? MD_MISC_HAS_TIMES : 0),
		.pid = w->process->pid,
		.created = uptime_ms ? (uint32_t)time - (uint32_t)(uptime_ms / 1000) : 0,
	};
	add_stream(w, MD_MISC_INFO, output_record(&w->out, &info, MD_MISC_INFO_SHAPE));
}

// No file holds the system's own code, so that and its unwind tables travel in the dump.
static void want_system_code(struct writer *w)
{
	size_t stubs = 0;
	for (size_t i = 0; i < w->space.mapping_count; i++) {
		const struct mapping *m = &w->space.mappings[i];
		if (range_holds(m->range, w->space.vdso)
			    ? m->range.end - m->range.start <= MIB
			    : m->readable && mapping_is_stub(&w->space, m) && stubs++ < MAX_STUBS)
			memory_list_want(&w->memory, m->range);
	}
}

// A core takes any file that is mapped as code for a module, and a JIT may map its own so.
static bool could_be_binary(const struct writer *w, const struct md_module *module,
			    const struct mapping *first)
{
	char magic[SELFMAG];
	return first && (module->codeview.size > 0 || !mapping_is_file(first) ||
			 (capture_read(&w->space.memory, module->base, magic, sizeof magic) &&
			  memcmp(magic, ELFMAG, sizeof magic) == 0));
}

static void mark_modules(struct writer *w)
{
	const struct mapping *last = w->mappings + w->space.mapping_count;
	for (size_t i = 0; i < w->modules.count; i++) {
		const struct md_module *module = &w->modules.items[i];
		const struct mapping *first = readable_mapping_from(&w->space, module->base);
		if (!could_be_binary(w, module, first))
			continue;
		// Where a core lists no files, a module is known to reach only as far as its code.
		bool is_unlisted = !mapping_is_file(first);
		uint64_t end = module->base + module->size + (is_unlisted ? JIT_SEARCH_REACH : 0);
		for (struct mapping *m = w->mappings + (first - w->mappings);
		     m < last && m->range.start < end + (m->path.size == 0); m++)
			m->in_module = true;
	}
}

static void add_stream_if_any(struct writer *w, uint32_t type, struct md_location location)
{
	if (location.size > 0)
		add_stream(w, type, location);
}

static void write_generated_code(struct writer *w)
{
	const struct sightings *seen = &w->sightings;
	add_stream_if_any(w, MD_JIT_ENTRIES,
			  registrations_write(&w->out, &w->memory, &w->space, seen));
	struct perf_excerpts excerpts =
		perf_excerpts_write(&w->out, &w->memory, w->process, &w->space, seen);
	add_stream_if_any(w, MD_PERF_MAP, excerpts.map);
	add_stream_if_any(w, MD_JITDUMP, excerpts.jitdump);
	// These let a walk check its guesses.
	for (const uint64_t *at = seen->addresses; at < seen->addresses + seen->count; at++)
		memory_list_want(&w->memory, (struct range){ *at - CALL_REACH, *at });
}

static void write_memory(struct writer *w)
{
	const struct capture_process *process = w->process;
	uint64_t budget = STACK_BUDGET;
	mark_modules(w);
	bool has_jit = has_generated_code(&w->space);
	for (size_t turn = 0; turn < process->thread_count; turn++) {
		size_t i = (process->crashing_thread + turn) % process->thread_count;
		struct thread_memory wanted =
			thread_memory_choose(&w->space, &process->threads[i], &budget);
		w->stacks[i] = wanted.stack;
		memory_list_want_stack(&w->memory, wanted.stack);
		memory_list_want(&w->memory, wanted.code);
		memory_list_want_stack(&w->memory, wanted.interrupted_stack);
		memory_list_want(&w->memory, wanted.interrupted_code);
		if (has_jit) {
			sightings_add_registers(&w->sightings, &w->space,
						&process->threads[i].registers);
			sightings_add_stack(&w->sightings, &w->space, wanted.stack);
			sightings_add_stack(&w->sightings, &w->space, wanted.interrupted_stack);
		}
	}
	if (!process->is_requested && process->signal.number == SIGABRT) // 6 on every CPU
		evidence_want(&w->memory, &w->space, &w->modules,
			      &process->threads[process->crashing_thread].registers, &w->evidence);
	want_system_code(w);
	if (w->sightings.count > 0)
		write_generated_code(w);
	uint64_t foremost = w->stacks[process->crashing_thread].start;
	add_stream(w, MD_MEMORY_LIST, memory_list_write(&w->memory, &w->space, foremost, &w->out));
}

static void write_contexts_and_names(struct writer *w)
{
	const struct capture_cpu *cpu = w->process->cpu;
	size_t count = w->process->thread_count;
	for (size_t i = 0; i < count; i++) {
		const struct capture_thread *thread = &w->process->threads[i];
		w->registers = thread->registers;
		redact(&w->memory.redactor, 0, w->registers.floating, sizeof w->registers.floating);
		w->threads[i] = (struct md_thread){
			.id = thread->id,
			.thread_pointer =
				thread->thread_pointer
					?: capture_thread_pointer(cpu, &thread->registers),
			.context =
				output_bytes(&w->out, cpu_context(cpu, &w->registers, w->context)),
		};
		struct bytes name = { (const uint8_t *)thread->name,
				      strnlen(thread->name, sizeof thread->name) };
		w->thread_names[i] =
			(struct md_thread_name){ thread->id, output_utf16(&w->out, name) };
	}
	add_stream(w, MD_THREAD_NAMES,
		   output_list(&w->out, w->thread_names, count, MD_THREAD_NAME_SHAPE));
}

static void fill_thread_list(struct writer *w, struct md_location room)
{
	size_t count = w->process->thread_count;
	for (size_t i = 0; i < count; i++)
		w->threads[i].stack = memory_list_find(&w->memory, w->stacks[i]);
	add_stream(w, MD_THREAD_LIST,
		   output_fill_list(&w->out, room, w->threads, count, MD_THREAD_SHAPE));
}

static void write_exception(struct writer *w)
{
	const struct md_thread *thread = &w->threads[w->process->crashing_thread];
	struct capture_signal signal = w->process->signal;
	if (w->process->is_requested)
		signal = (struct capture_signal){ .number = (int)MD_DUMP_REQUESTED };
	struct md_exception exception = {
		.thread_id = thread->id,
		.signal = (uint32_t)signal.number,
		.signal_code = (uint32_t)signal.code,
		.address = signal.address,
		.context = thread->context,
	};
	add_stream(w, MD_EXCEPTION, output_record(&w->out, &exception, MD_EXCEPTION_SHAPE));
}

static void write_dump(struct writer *w)
{
	struct output *out = &w->out;
	const struct capture_process *process = w->process;
	output_reserve(out, sizeof(struct md_header));
	struct md_location directory = output_reserve(out, sizeof w->streams);
	struct md_location threads =
		output_reserve_list(out, process->thread_count, MD_THREAD_SHAPE);
	int64_t when = process->time ?: time(NULL);
	add_stream(w, MD_SYSTEM_INFO,
		   machine_write_system_info(out, process->cpu, process->ran_here));
	write_misc_info(w, when);
	add_stream(w, MD_MODULE_LIST,
		   module_list_write(&w->modules, process, &w->space, &w->memory, out));
	write_contexts_and_names(w);
	write_exception(w);
	add_stream(w, MD_CRASHPAD_INFO, labels_write(out, process, &w->modules, w->annotations));
	if (process->own_stream.type)
		add_stream(w, process->own_stream.type,
			   output_bytes(out, process->own_stream.contents));
	add_stream(w, MD_LINUX_MAPS, output_bytes(out, process->maps));
	add_stream(w, MD_LINUX_AUXV, output_bytes(out, process->auxv));
	write_memory(w);
	fill_thread_list(w, threads);
	output_fill(out, directory.offset, w->streams, w->stream_count, MD_STREAM_SHAPE);
	// Last, so that a file that was never finished cannot pass for a dump.
	struct md_header header = {
		.signature = MD_SIGNATURE,
		.version = MD_VERSION,
		.stream_count = (uint32_t)w->stream_count,
		.directory = directory.offset,
		.time = (uint32_t)when,
	};
	output_fill(out, 0, &header, 1, MD_HEADER_SHAPE);
}

// Gives each of the writer's arrays its place after the writer itself, and returns the size of
// the whole. With no writer yet, it only measures.
static size_t lay_out(struct writer *w, const struct capture_process *process)
{
	size_t threads = process->thread_count, mappings = address_space_measure(process);
	size_t ranges = RANGES_PER_THREAD * threads + 1 /* the vDSO */ + MAX_STUBS +
			DELETED_IMAGE_RANGES + EVIDENCE_MAX_RANGES + GENERATED_CODE_RANGES +
			MEMORY_LIST_SPARE;
	size_t size = sizeof *w;
#define PLACE(array, count)                          \
	do {                                         \
		size += -size % sizeof(uint64_t);    \
		if (w)                               \
			w->array = (void *)w + size; \
		size += (count) * sizeof *w->array;  \
	} while (0)
	PLACE(mappings, mappings);
	PLACE(modules.items, module_list_measure(process));
	PLACE(stacks, threads);
	PLACE(threads, threads);
	PLACE(thread_names, threads);
	PLACE(annotations, process->annotation_count + LABELS_MAX_DEFAULTS);
	PLACE(memory.wanted, ranges);
	PLACE(memory.written, ranges);
#undef PLACE
	if (w)
		w->memory.capacity = ranges;
	return size;
}

bool minidump_write(int fd, const struct capture_process *process)
{
	if (!process->cpu || process->crashing_thread >= process->thread_count ||
	    process->thread_count > CAPTURE_MAX_THREADS) {
		errno = EINVAL;
		return false;
	}
	size_t size = lay_out(NULL, process);
	struct writer *w =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (w == MAP_FAILED)
		return false;
	lay_out(w, process);
	w->process = process;
	w->out.fd = fd;
	w->out.swaps = process->cpu->big_endian != HOST_BIG_ENDIAN;
	address_space_init(&w->space, process, w->mappings);
	redactor_init(&w->memory.redactor, &w->space);
	write_dump(w);
	int error = w->out.error;
	munmap(w, size);
	errno = error;
	return error == 0;
}
