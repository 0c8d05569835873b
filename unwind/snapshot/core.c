// ELF core files, as Linux, gdb and qemu write them.
#include "unwind/snapshot/core.h"

#define VDSO_NAME "linux-vdso.so.1"
#define COMMAND_SIZE 16
#define ARGUMENTS_SIZE 80

static uint64_t read_word(const struct core *core, struct cursor *c)
{
	return cursor_uint(c, core->object.word_size);
}

struct bytes core_status_registers(const struct core *core, struct bytes status)
{
	return bytes_from(status, 32 + 10 * core->object.word_size); // numbers, masks and times
}

static void read_status(struct core *core, struct cursor c)
{
	struct snapshot *s = core->snapshot;
	size_t word = core->object.word_size;
	cursor_skip(&c, 12); // a siginfo that is never filled in
	unsigned signal = cursor_u16(&c);
	cursor_skip(&c, 2 + 2 * word); // padding; signals pending and held
	struct thread thread = { .id = cursor_u32(&c) };
	struct bytes registers = core_status_registers(core, (struct bytes){ c.data, c.size });
	if (s->threads.count == 0)
		s->arch = arch_by_core(core->object.machine, core->object.word_size, registers.size)
				  ?: s->arch;
	arch_read_registers(s->arch, LAYOUT_CORE, registers, c.big_endian, &thread.registers);

	// Every thread's note has the signal; the one that took it is written first.
	bool crashed = s->threads.count == 0 && signal != 0;
	if (crashed) {
		s->ending = ENDING_SIGNAL;
		s->signal = signal;
	}
	snapshot_add_thread(s, &thread, crashed);
}

// A thread's other notes follow its status.
static void read_extra_registers(struct core *core, struct cursor c)
{
	struct snapshot *s = core->snapshot;
	const struct arch *arch = s->arch;
	size_t cell_size = arch->core_extra.cell_size;
	cursor_skip(&c, arch->core_extra.first_cell * cell_size);
	for (unsigned i = 0; i < arch->core_extra.count && s->threads.count > 0; i++) {
		uint64_t value = cursor_uint(&c, cell_size) >> arch->core_extra.shift;
		if (!c.failed)
			register_set(&vector_last(&s->threads)->registers,
				     arch->core_extra.first_slot + i, value);
	}
}

static void read_signal(struct core *core, struct cursor c)
{
	struct snapshot *s = core->snapshot;
	uint32_t signal = cursor_u32(&c);
	uint32_t second = cursor_u32(&c), third = cursor_u32(&c);
	int32_t code = (int32_t)(s->arch->signal_code_precedes_errno ? second : third);
	cursor_skip(&c, core->object.word_size - 4);
	uint64_t address = read_word(core, &c);
	if (c.failed || s->has_code || s->ending != ENDING_SIGNAL || signal != s->signal)
		return;
	s->has_code = true;
	s->has_fault_address = code != 0; // kill() leaves the sender's ids there
	s->code = code;
	s->fault_address = address;
}

static void read_process(struct core *core, struct cursor c)
{
	// The start of this note differs between CPUs, and its end does not.
	cursor_seek(&c, c.size - ARGUMENTS_SIZE - COMMAND_SIZE - 4 * sizeof(uint32_t));
	core->snapshot->pid = cursor_u32(&c);
	cursor_skip(&c, 3 * sizeof(uint32_t));
	core->command = snapshot_text(core->snapshot, cursor_bytes(&c, COMMAND_SIZE), COMMAND_SIZE);
}

static void read_auxiliary_vector(struct core *core, struct cursor c)
{
	core->auxv = (struct bytes){ c.data, c.size };
	for (uint64_t type; (type = read_word(core, &c)) != AT_NULL;) {
		uint64_t value = read_word(core, &c);
		if (type == AT_ENTRY)
			core->entry = value;
		else if (type == AT_PHDR)
			core->program_headers = value;
		else if (type == AT_BASE)
			core->loader = value;
		else if (type == AT_SYSINFO_EHDR)
			core->vdso = value;
		else if (type == AT_EXECFN)
			core->executable_name = value;
		else if (type == AT_RANDOM)
			core->random_bytes = value;
		else if (type == AT_PAGESZ && value >= SMALLEST_PAGE && (value & (value - 1)) == 0)
			core->page_size = value;
	}
}

// Some 64-bit kernels use their own word for a 32-bit process. One half of the count is then 0.
static size_t word_size_of_files(const struct core *core, struct cursor c)
{
	uint32_t first = cursor_u32(&c), second = cursor_u32(&c);
	return (first == 0 || second == 0) && cursor_left(&c) >= 8 ? 8 : core->object.word_size;
}

bool core_files_next(struct core_files *files, struct mapping *mapping)
{
	if (!cursor_more(&files->ranges))
		return false;
	*mapping = (struct mapping){ .start = cursor_uint(&files->ranges, files->word_size) };
	mapping->end = cursor_uint(&files->ranges, files->word_size);
	mapping->file_offset = cursor_uint(&files->ranges, files->word_size) * files->offset_unit;
	mapping->path = cursor_string(&files->paths);
	return !files->paths.failed;
}

static void read_files(struct core *core, struct cursor c)
{
	struct core_files files = { .word_size = word_size_of_files(core, c) };
	uint64_t count = cursor_uint(&c, files.word_size);
	files.offset_unit = cursor_uint(&c, files.word_size);
	files.ranges = cursor_part(&c, min_u64(count, UINT32_MAX) * 3 * files.word_size);
	files.paths = c;
	core->files = files;
	struct mapping mapping;
	while (core_files_next(&files, &mapping) && snapshot_add_mapping(core->snapshot, mapping))
		continue;
	if (files.paths.failed)
		warn(core->snapshot->warnings, "the core's list of mapped files is damaged");
}

void core_read_notes(struct core *core, struct bytes notes)
{
	struct cursor c = cursor_over(notes, core->object.big_endian);
	for (struct note note; note_next(&c, 4, &note);) {
		struct cursor contents = cursor_over(note.contents, c.big_endian);
		bool is_common = note_is_from(&note, "CORE");
		if (note.type == core->snapshot->arch->core_extra.note_type &&
		    (is_common || note_is_from(&note, "LINUX")))
			read_extra_registers(core, contents);
		if (!is_common)
			continue;
		if (note.type == NT_PRSTATUS)
			read_status(core, contents);
		else if (note.type == NT_SIGINFO)
			read_signal(core, contents);
		else if (note.type == NT_PRPSINFO)
			read_process(core, contents);
		else if (note.type == NT_AUXV)
			read_auxiliary_vector(core, contents);
		else if (note.type == NT_FILE)
			read_files(core, contents);
	}
	if (c.failed)
		warn(core->snapshot->warnings,
		     "the core's notes are damaged; threads may be missing");
}

void core_begin(struct core *core, struct snapshot *s, const struct object *object)
{
	*core = (struct core){ .snapshot = s, .object = *object, .page_size = SMALLEST_PAGE };
	s->arch = object->arch;
	s->memory.big_endian = object->big_endian;
	for (size_t i = 0; i < object->segment_count; i++) {
		const struct segment *segment = &object->segments[i];
		if (segment->type == PT_LOAD && (segment->flags & PF_X))
			snapshot_add_executable(
				s, segment->address,
				add_saturating(segment->address, segment->memory_size));
	}
	snapshot_sort_executable(s);
}

void core_add_memory(struct core *core, struct memory_range range)
{
	snapshot_add_memory(core->snapshot, range.address, range.contents);
}

void core_check_size(const struct core *core)
{
	const struct snapshot *s = core->snapshot;
	const struct object *object = &core->object;
	uint64_t expected = object->segments_end;
	for (size_t i = 0; i < object->segment_count; i++) {
		const struct segment *segment = &object->segments[i];
		if (segment->file_size)
			expected = max_u64(expected,
					   add_saturating(segment->offset, segment->file_size));
	}
	if (expected > s->size)
		warn(s->warnings,
		     "the core is cut short at %zu bytes of %ju; check `ulimit -c` and the free "
		     "disk space",
		     s->size, (uintmax_t)expected);
}

static void read_segments(struct core *core)
{
	const struct object *object = &core->object;
	// Segments may overlap in the file, so notes get no more bytes than it has.
	uint64_t allowance = object->file.size;
	for (size_t i = 0; i < object->segment_count; i++) {
		const struct segment *segment = &object->segments[i];
		struct bytes held = bytes_clip(object->file, segment->offset, segment->file_size);
		if (segment->type == PT_NOTE && held.size <= allowance) {
			allowance -= held.size;
			core_read_notes(core, held);
		}
		if (segment->type == PT_LOAD)
			core_add_memory(core, (struct memory_range){ segment->address, held });
	}
}

static void add_modules(struct core *core)
{
	struct snapshot *s = core->snapshot;
	struct module vdso = { .start = core->vdso, .path = VDSO_NAME };
	if (core->vdso && module_read_header(s, &vdso, NULL))
		snapshot_add_module(s, vdso);
	if (s->mappings.count > 0)
		modules_from_mappings(s, core->page_size);
	else
		core_find_unlisted_modules(core);
	snapshot_choose_main_module(s, core->entry);
}

void core_finish(struct core *core)
{
	struct snapshot *s = core->snapshot;
	memory_seal(&s->memory);
	if (s->threads.count == 0)
		warn(s->warnings,
		     "the core has none of the notes in which Linux describes a thread");
	add_modules(core);
	// A core names only the process, which is to say its first thread.
	vector_each(thread, &s->threads)
		if (thread->id == s->pid)
			thread->name = core->command;
}

bool core_read(struct snapshot *s, struct bytes file, struct error *err)
{
	struct object object;
	if (!object_read(&object, file, s->arena, err))
		return false;
	if (!object.arch)
		return unsupported_cpu(err,
				       object.word_size == 4 ? "32-bit ELF machine" : "ELF machine",
				       object.machine);
	struct core core;
	core_begin(&core, s, &object);
	core_check_size(&core);
	read_segments(&core);
	core_finish(&core);
	return true;
}
