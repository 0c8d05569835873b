// Minidumps, as Windows, Crashpad and Breakpad write them. Each stream is read by itself, so that
// damage to one costs no other.
#include "unwind/snapshot/minidump.h"

#include "base/text.h"
#include "unwind/probe/jit_streams.h"
#include "unwind/snapshot/minidump_clues.h"

enum stream {
	STREAM_SYSTEM,
	STREAM_EXCEPTION,
	STREAM_THREADS,
	STREAM_THREAD_NAMES,
	STREAM_MODULES,
	STREAM_MEMORY,
	STREAM_MEMORY64,
	STREAM_MISC,
	STREAM_LINUX_STATUS,
	STREAM_LINUX_MAPS,
	STREAM_BREAKPAD,
	STREAM_CRASHPAD,
	STREAM_JIT_ENTRIES,
	STREAM_PERF_MAP,
	STREAM_JITDUMP,
	STREAM_CLUES,
	STREAM_COUNT,
};

static const uint32_t stream_types[STREAM_COUNT] = {
	[STREAM_SYSTEM] = 7,
	[STREAM_EXCEPTION] = 6,
	[STREAM_THREADS] = 3,
	[STREAM_THREAD_NAMES] = 24,
	[STREAM_MODULES] = 4,
	[STREAM_MEMORY] = 5,
	[STREAM_MEMORY64] = 9,
	[STREAM_MISC] = 15,
	[STREAM_LINUX_STATUS] = 0x47670004,
	[STREAM_LINUX_MAPS] = 0x47670009,
	[STREAM_BREAKPAD] = 0x47670001,
	[STREAM_CRASHPAD] = 0x43500001,
	[STREAM_CLUES] = MINIDUMP_CLUES_STREAM,
	[STREAM_JIT_ENTRIES] = MD_JIT_ENTRIES,
	[STREAM_PERF_MAP] = MD_PERF_MAP,
	[STREAM_JITDUMP] = MD_JITDUMP,
};

enum {
	THREAD_SIZE = 48,
	THREAD_NAME_SIZE = 12,
	MEMORY_SIZE = 16
};
enum {
	THREAD_CONTEXT_AT = 40,
	EXCEPTION_CONTEXT_AT = 160
};

#define DUMP_REQUESTED 0xffffffff
#define MISC_HAS_PID 1
#define BREAKPAD_HAS_REQUESTER 2

struct named_thread {
	uint32_t id;
	uint64_t name_offset;
};

const char *minidump_string(struct minidump *dump, uint64_t offset, size_t limit)
{
	struct bytes utf16 = bytes_clip(minidump_counted(dump, offset), 0, 2 * limit);
	const char *text = text_from_utf16(dump->snapshot->arena, utf16, dump->big_endian);
	if (strlen(text) > limit)
		return snapshot_text(dump->snapshot, bytes_of_string(text), limit);
	return *text ? text : NULL;
}

struct cursor minidump_list(struct minidump *dump, struct cursor stream, size_t entry_size,
			    const char *what)
{
	uint64_t count = cursor_u32(&stream);
	if (cursor_left(&stream) == 4 + count * entry_size) // some writers pad the count
		cursor_skip(&stream, 4);
	uint64_t held = min_u64(count, cursor_left(&stream) / entry_size);
	if (held < count)
		warn(dump->snapshot->warnings, "the minidump lists %ju %s but holds %ju",
		     (uintmax_t)count, what, (uintmax_t)held);
	return cursor_part(&stream, held * entry_size);
}

static void read_directory(struct minidump *dump, struct cursor streams[STREAM_COUNT])
{
	struct cursor header = cursor_at(dump->file, 8, dump->big_endian);
	uint64_t count = cursor_u32(&header);
	struct cursor c = minidump_range(dump, cursor_u32(&header), 12 * count);
	cursor_skip(&header, 4); // a checksum that nobody fills in
	dump->snapshot->time = cursor_u32(&header);
	dump->cut_short |= header.failed;
	while (cursor_more(&c)) {
		uint32_t type = cursor_u32(&c);
		struct cursor contents = minidump_location(dump, &c);
		for (size_t i = 0; i < STREAM_COUNT; i++)
			if (type == stream_types[i] && streams[i].size == 0)
				streams[i] = contents;
	}
}

static struct bytes first_context(struct minidump *dump, const struct cursor *streams)
{
	struct cursor exception = streams[STREAM_EXCEPTION];
	struct cursor threads =
		minidump_list(dump, streams[STREAM_THREADS], THREAD_SIZE, "threads");
	cursor_seek(&exception, EXCEPTION_CONTEXT_AT);
	cursor_skip(&threads, THREAD_CONTEXT_AT);
	struct cursor context = minidump_location(dump, &threads);
	if (context.size == 0)
		context = minidump_location(dump, &exception);
	return cursor_rest(&context);
}

// Breakpad once gave a CPU's 32-bit and 64-bit forms one name and one context.
static const struct arch *widen_to_fit(const struct arch *arch, struct cursor context)
{
	size_t size = arch->cell_size[LAYOUT_MINIDUMP];
	cursor_seek(&context, arch->registers[arch->sp].cell[LAYOUT_MINIDUMP] * size);
	uint64_t above = cursor_uint(&context, size) >> 32;
	bool fits = arch->word_size == 8 || above == 0 || above == UINT32_MAX;
	return fits ? arch : arch_by_elf(arch->elf_machine, 8, 0) ?: arch;
}

// A context knows its CPU better than the system information, which may be missing or describe
// the machine rather than the process. Leaves it NULL if neither says.
static bool identify_cpu(struct minidump *dump, const struct cursor *streams, struct error *err)
{
	struct snapshot *s = dump->snapshot;
	struct cursor system = streams[STREAM_SYSTEM];
	unsigned processor = cursor_u16(&system);
	struct bytes context = first_context(dump, streams);
	const struct arch *stated =
		system.failed ? arch_by_context_size(context.size) : arch_by_minidump(processor);
	if (!stated && !system.failed)
		return unsupported_cpu(err, "minidump architecture", processor);
	const struct arch *arch = arch_by_context(context, dump->big_endian) ?: stated;
	s->arch = arch ? widen_to_fit(arch, cursor_over(context, dump->big_endian)) : NULL;
	if (s->arch && system.failed)
		warn(s->warnings,
		     "the minidump lacks its system information; it was read as Linux on %s",
		     s->arch->name);
	return true;
}

static bool read_context(struct minidump *dump, struct cursor *location, struct registers *out)
{
	const struct arch *arch = dump->snapshot->arch;
	struct cursor c = minidump_location(dump, location);
	bool ok = arch_read_registers(arch, LAYOUT_MINIDUMP, cursor_rest(&c), c.big_endian, out);
	for (size_t i = 0; i < COUNT_OF(arch->minidump); i++) {
		const struct minidump_context *layout = &arch->minidump[i];
		if (!layout->pc_cell || layout->size != c.size)
			continue;
		size_t size = arch->cell_size[LAYOUT_MINIDUMP];
		cursor_seek(&c, layout->pc_cell * size);
		register_set(out, arch->pc, cursor_uint(&c, size));
	}
	return ok;
}

static void read_parameters(struct snapshot *s, struct cursor c)
{
	uint64_t stated = cursor_u32(&c);
	cursor_skip(&c, 4);
	s->parameter_count =
		(uint32_t)min_u64(min_u64(stated, cursor_left(&c) / 8), COUNT_OF(s->parameters));
	for (size_t i = 0; i < s->parameter_count; i++)
		s->parameters[i] = cursor_u64(&c);
	// The record's own address is the instruction's.
	if (s->system == SYSTEM_WINDOWS && s->parameter_count >= 2 &&
	    (s->signal == WINDOWS_ACCESS_VIOLATION || s->signal == WINDOWS_IN_PAGE_ERROR))
		s->fault_address = s->parameters[1];
}

static bool read_exception(struct minidump *dump, struct cursor c, struct thread *crashed)
{
	struct snapshot *s = dump->snapshot;
	crashed->id = cursor_u32(&c);
	cursor_skip(&c, 4);
	s->signal = cursor_u32(&c);
	s->code = (int32_t)cursor_u32(&c);
	cursor_skip(&c, 8); // a nested record
	s->fault_address = cursor_u64(&c);
	if (c.failed)
		return false;
	read_parameters(s, c);
	s->has_code = s->has_fault_address = true;
	s->ending = s->signal == DUMP_REQUESTED ? ENDING_REQUESTED
		    : s->system == SYSTEM_LINUX ? ENDING_SIGNAL
						: ENDING_EXCEPTION;
	cursor_seek(&c, EXCEPTION_CONTEXT_AT);
	if (!read_context(dump, &c, &crashed->registers)) {
		crashed->registers.known = 0;
		warn(s->warnings,
		     "the registers at the crash are missing; its stack may start later");
	}
	return true;
}

static void read_memory_descriptor(struct minidump *dump, struct cursor *c)
{
	uint64_t address = cursor_u64(c);
	struct cursor contents = minidump_location(dump, c);
	snapshot_add_memory(dump->snapshot, address, cursor_rest(&contents));
}

// `crashed` is NULL without an exception. Its registers win over the thread list's, which by then
// were those of the signal handler.
static void read_threads(struct minidump *dump, struct cursor stream, const struct thread *crashed)
{
	struct snapshot *s = dump->snapshot;
	for (struct cursor list = minidump_list(dump, stream, THREAD_SIZE, "threads");
	     cursor_more(&list);) {
		struct cursor c = minidump_entry(&list, THREAD_SIZE);
		struct thread thread = { .id = cursor_u32(&c) };
		cursor_skip(&c, 20); // scheduling details
		read_memory_descriptor(dump, &c);
		read_context(dump, &c, &thread.registers);
		bool is_crashed = crashed && thread.id == crashed->id;
		snapshot_add_thread(s, is_crashed && crashed->registers.known ? crashed : &thread,
				    is_crashed);
	}
	if (crashed && !s->has_crashing_thread) {
		warn(s->warnings, "the thread that crashed is missing from the minidump's list");
		snapshot_add_thread(s, crashed, true);
	}
}

// On Windows and macOS, a dump that Breakpad was asked for has no exception to name the thread.
static void read_requester(struct snapshot *s, struct cursor c)
{
	bool is_stated = cursor_u32(&c) & BREAKPAD_HAS_REQUESTER;
	cursor_skip(&c, 4); // the thread that wrote the dump
	uint32_t id = cursor_u32(&c);
	for (size_t i = 0; i < s->threads.count && is_stated && !c.failed; i++) {
		if (s->threads.items[i].id == id) {
			s->ending = ENDING_REQUESTED;
			s->has_crashing_thread = true;
			s->crashing_thread = i;
			return;
		}
	}
}

static int by_id(const void *left, const void *right)
{
	const struct named_thread *a = left, *b = right;
	return COMPARE(a->id, b->id);
}

static void read_thread_names(struct minidump *dump, struct cursor stream)
{
	struct snapshot *s = dump->snapshot;
	struct cursor list = minidump_list(dump, stream, THREAD_NAME_SIZE, "thread names");
	size_t count = min_u64(cursor_left(&list) / THREAD_NAME_SIZE, 4 * (size_t)MAX_THREADS);
	struct named_thread *names = arena_array(s->arena, count, sizeof *names);
	if (!names)
		return;
	for (size_t i = 0; i < count; i++) {
		names[i].id = cursor_u32(&list);
		names[i].name_offset = cursor_u64(&list);
	}
	qsort(names, count, sizeof *names, by_id);
	vector_each(thread, &s->threads) {
		const struct named_thread *named =
			bsearch(&(struct named_thread){ .id = thread->id }, names, count,
				sizeof *names, by_id);
		if (named)
			thread->name =
				minidump_string(dump, named->name_offset, MAX_THREAD_NAME_SIZE);
	}
}

static void read_memory(struct minidump *dump, struct cursor stream, struct cursor stream64)
{
	struct memory *memory = &dump->snapshot->memory;
	for (struct cursor list = minidump_list(dump, stream, MEMORY_SIZE, "memory ranges");
	     cursor_more(&list);)
		read_memory_descriptor(dump, &list);

	// In a full dump, the contents of all ranges follow one another.
	uint64_t count = cursor_u64(&stream64), offset = cursor_u64(&stream64);
	for (; count > 0 && cursor_more(&stream64); count--) {
		uint64_t address = cursor_u64(&stream64), size = cursor_u64(&stream64);
		struct cursor contents = minidump_range(dump, offset, size);
		snapshot_add_memory(dump->snapshot, address, cursor_rest(&contents));
		offset = add_saturating(offset, size);
	}
	memory->big_endian = dump->big_endian;
	memory_seal(memory);
}

static uint32_t read_pid(struct cursor misc, struct cursor status)
{
	cursor_skip(&misc, 4);
	if (cursor_u32(&misc) & MISC_HAS_PID)
		return cursor_u32(&misc);
	// Breakpad on Linux has no such stream, but copies /proc/PID/status.
	static const char label[] = "\nPid:\t";
	const uint8_t *found =
		status.size ? memmem(status.data, status.size, label, strlen(label)) : NULL;
	if (!found)
		return 0;
	cursor_seek(&status, (size_t)(found - status.data) + strlen(label));
	uint32_t pid = 0;
	for (unsigned digit; (digit = cursor_u8(&status) - (unsigned)'0') < 10;)
		pid = 10 * pid + digit;
	return pid;
}

// A copy of /proc/PID/maps, which shows the code that lies in no module.
static void read_maps(struct snapshot *s, struct cursor c)
{
	for (struct bytes text = cursor_rest(&c); text.size > 0;) {
		struct bytes line = bytes_take_until(&text, '\n');
		const uint8_t *space = line.size ? memchr(line.data, ' ', line.size) : NULL;
		size_t range_size = space ? (size_t)(space - line.data) : line.size;
		char range[48] = "", *rest; // of "START-END r-xp"
		if (range_size >= sizeof range ||
		    !bytes_start_with(bytes_from(line, range_size + 3), "x"))
			continue;
		memcpy(range, line.data, range_size);
		uint64_t start = strtoull(range, &rest, 16);
		if (*rest == '-')
			snapshot_add_executable(s, start, strtoull(rest + 1, NULL, 16));
	}
	snapshot_sort_executable(s);
}

static struct bytes contents_of(struct cursor stream)
{
	return cursor_rest(&stream);
}

static void read_streams(struct minidump *dump, const struct cursor *streams)
{
	struct snapshot *s = dump->snapshot;
	minidump_system_read(dump, streams[STREAM_SYSTEM]);
	struct thread crashed = { 0 };
	bool has_exception = read_exception(dump, streams[STREAM_EXCEPTION], &crashed);
	read_threads(dump, streams[STREAM_THREADS], has_exception ? &crashed : NULL);
	if (!has_exception && !dump->cut_short)
		read_requester(s, streams[STREAM_BREAKPAD]);
	read_thread_names(dump, streams[STREAM_THREAD_NAMES]);
	minidump_modules_read(dump, streams[STREAM_MODULES]);
	minidump_clues_read(s, streams[STREAM_CLUES]);
	read_memory(dump, streams[STREAM_MEMORY], streams[STREAM_MEMORY64]);
	read_maps(s, streams[STREAM_LINUX_MAPS]);
	s->jit_entries = contents_of(streams[STREAM_JIT_ENTRIES]);
	s->perf_map = contents_of(streams[STREAM_PERF_MAP]);
	s->jitdump = contents_of(streams[STREAM_JITDUMP]);
	s->pid = read_pid(streams[STREAM_MISC], streams[STREAM_LINUX_STATUS]);
	crashpad_info_read(dump, streams[STREAM_CRASHPAD]);
	if (s->modules.count == 0)
		warn(s->warnings, "the minidump lists no modules");
}

bool minidump_read(struct snapshot *s, struct bytes file, struct error *err)
{
	struct minidump dump = { .snapshot = s,
				 .file = file,
				 .big_endian = bytes_start_with(file, "PMDM") };
	struct cursor streams[STREAM_COUNT] = { 0 };
	read_directory(&dump, streams);

	if (!identify_cpu(&dump, streams, err))
		return false;
	if (s->arch)
		read_streams(&dump, streams);

	if (dump.cut_short)
		warn(s->warnings,
		     "the minidump refers to data beyond its %zu bytes; check that it was copied "
		     "whole",
		     file.size);
	if (!s->arch)
		return error_set(err, dump.cut_short ? ERR_TRUNCATED : ERR_MALFORMED,
				 "the minidump holds no threads in its %zu bytes; check that it "
				 "was copied whole",
				 file.size);
	return true;
}
