// The engine's own reader finds the core's modules, so that they cannot differ from those of a
// walk. A file is shown to it whole. From a pipe, it gets the pages that a plan said to keep.
#include "clients/cli/core/core.h"

#include "base/text.h"
#include "clients/capture/sha256.h"
#include "clients/cli/core/headers.h"
#include "clients/cli/core/hoard.h"
#include "clients/cli/core/maps.h"
#include "clients/cli/core/origin.h"
#include "clients/cli/core/threads.h"
#include "unwind/snapshot/minidump_clues.h"

#define MAX_NOTES_SIZE (64 * MIB)
#define MAX_TRAILER_SIZE (64 * MIB)
#define RANDOM_BYTES_SIZE 16

struct core_reading {
	struct arena arena;
	struct source source;
	struct snapshot snapshot;
	struct core core;
	struct bytes notes;
	struct buffer piped_notes, maps, clues;
	struct hoard hoard;
};

static bool read_notes(struct core_dump *dump, struct bytes notes, struct error *err)
{
	struct core_reading *r = dump->reading;
	struct capture_process *process = &dump->process;
	const struct snapshot *s = &r->snapshot;
	r->notes = notes;
	core_read_notes(&r->core, notes);
	if (s->arch->register_size != s->arch->word_size)
		return headers_refuse_cpu(s->arch, err);
	struct capture_thread *threads = threads_read(&r->core, process->cpu, notes);
	if (r->arena.failed)
		return error_no_memory(err);
	process->threads = threads;
	process->thread_count = s->threads.count;
	process->pid = s->pid;
	process->auxv = r->core.auxv;
	process->is_requested = s->ending != ENDING_SIGNAL;
	// In a signal that a process sent, the sender's ids lie where the address would be.
	process->signal = (struct capture_signal){ (int)s->signal, s->code,
						   s->code > 0 ? s->fault_address : 0 };
	if (!r->source.modified)
		origin_ask_proc(process, threads);
	return true;
}

static struct bytes current_maps(struct core_reading *r)
{
	r->maps.size = 0;
	maps_write(&r->core, &r->maps);
	return buffer_bytes(&r->maps);
}

static bool read_file(struct core_dump *dump, struct error *err)
{
	struct core_reading *r = dump->reading;
	const struct object *object = &r->core.object;
	struct bytes file = r->source.whole;
	r->snapshot.size = file.size;
	for (size_t i = 0; i < object->segment_count; i++) {
		const struct segment *s = &object->segments[i];
		struct bytes held = bytes_clip(file, s->offset, s->file_size);
		if (s->type == PT_LOAD)
			core_add_memory(&r->core, (struct memory_range){ s->address, held });
	}
	const struct segment *notes = object_segment(object, PT_NOTE);
	if (!notes)
		return true;
	uint64_t size = min_u64(notes->file_size, MAX_NOTES_SIZE);
	return read_notes(dump, bytes_clip(file, notes->offset, size), err);
}

static bool read_piped_notes(struct core_dump *dump, const struct segment *notes, struct error *err)
{
	struct core_reading *r = dump->reading;
	source_skip_to(&r->source, notes->offset);
	if (r->source.position == notes->offset)
		source_append(&r->source, &r->piped_notes,
			      min_u64(notes->file_size, MAX_NOTES_SIZE));
	return r->piped_notes.failed ? error_no_memory(err)
				     : read_notes(dump, buffer_bytes(&r->piped_notes), err);
}

static void sift_segment(struct core_reading *r, const struct plan *plan, const struct segment *s)
{
	source_skip_to(&r->source, s->offset);
	while (r->source.position - s->offset < s->file_size) {
		uint8_t room[SMALLEST_PAGE];
		uint64_t done = r->source.position - s->offset, address = s->address + done;
		struct bytes page =
			source_take(&r->source, room, min_u64(sizeof room, s->file_size - done));
		if (page.size == 0)
			return;
		hoard_offer(&r->hoard, plan_need(plan, address, page, done == 0), address, page);
	}
}

static int by_offset(const void *left, const void *right)
{
	const struct segment *a = left, *b = right;
	return COMPARE(a->offset, b->offset);
}

static void add_kept(void *core, struct memory_range range)
{
	core_add_memory(core, range);
}

static void warn_of_losses(struct core_dump *dump)
{
	const struct core_reading *r = dump->reading;
	for (enum need need = 0; need <= NEED_STACK; need++)
		if (r->hoard.used[need].has_overflowed)
			warn(&dump->warnings,
			     "there was no room for all of the core's stacks, so some may end "
			     "early; "
			     "free some space in TMPDIR, or give the core as a plain file");
	if (stream_failed(r->source.contents))
		warn(&dump->warnings, "%s", r->source.contents->failure.message);
}

static bool read_pipe(struct core_dump *dump, struct error *err)
{
	struct core_reading *r = dump->reading;
	struct object *object = &r->core.object;
	qsort(object->segments, object->segment_count, sizeof *object->segments, by_offset);
	// The kernel and qemu write the notes first, and gdb last.
	const struct segment *notes = object_segment(object, PT_NOTE),
			     *memory = object_segment(object, PT_LOAD);
	bool notes_lead = notes && (!memory || notes < memory);
	if (notes_lead && !read_piped_notes(dump, notes, err))
		return false;

	struct plan plan;
	dump->process.maps = current_maps(r);
	bool ok = plan_init(&plan, &dump->process, r->snapshot.mappings.count > 0) ||
		  error_no_memory(err);
	for (size_t i = 0; ok && i < object->segment_count; i++) {
		const struct segment *s = &object->segments[i];
		if (notes && s == notes && !notes_lead)
			ok = read_piped_notes(dump, notes, err);
		else if (s->type == PT_LOAD && s->file_size > 0)
			sift_segment(r, &plan, s);
	}
	plan_deinit(&plan);
	// Whoever is writing would take a closed pipe for a failure.
	source_skip_to(&r->source, r->source.position + MAX_TRAILER_SIZE);
	r->snapshot.size = r->source.position;
	hoard_seal(&r->hoard, add_kept, &r->core);
	warn_of_losses(dump);
	return ok;
}

static size_t read_memory(void *memory, uint64_t address, void *into, size_t size)
{
	size_t done = 0;
	for (struct bytes piece;
	     (piece = bytes_clip(memory_at(memory, address + done), 0, size - done)).size > 0;
	     done += piece.size)
		memcpy((uint8_t *)into + done, piece.data, piece.size);
	return done;
}

static struct bytes build_id_of(struct arena *arena, const struct module *module)
{
	const char *hex = module->identity.code_id ?: "";
	size_t size = strlen(hex) / 2;
	uint8_t *id = size ? arena_array(arena, size, 1) : NULL;
	for (size_t i = 0; id && i < size; i++)
		id[i] = (uint8_t)strtoul((char[]){ hex[2 * i], hex[2 * i + 1], '\0' }, NULL, 16);
	return (struct bytes){ id, id ? size : 0 };
}

static void describe_modules(struct core_dump *dump)
{
	struct core_reading *r = dump->reading;
	const struct snapshot *s = &r->snapshot;
	struct capture_module *modules =
		arena_array(&r->arena, s->modules.count + 1, sizeof *modules);
	dump->program = r->core.command ?: "";
	dump->process.modules = modules;
	for (size_t i = 0; modules && i < s->modules.count; i++) {
		const struct module *module = &s->modules.items[i];
		modules[dump->process.module_count++] = (struct capture_module){
			.start = module->start,
			.end = module->end,
			.path = bytes_of_string(module->path),
			.id = build_id_of(&r->arena, module),
		};
		if (module->is_main && *module->path)
			dump->program = text_base_name(module->path);
	}
	minidump_clues_write(s, &r->clues);
	dump->process.own_stream =
		(struct capture_stream){ MINIDUMP_CLUES_STREAM, buffer_bytes(&r->clues) };
}

// Two runs can leave the same notes, but the kernel gives each its own random bytes.
static void make_report_id(struct core_dump *dump)
{
	const struct core_reading *r = dump->reading;
	uint8_t seed[RANDOM_BYTES_SIZE] = { 0 }, digest[SHA256_SIZE];
	capture_read(&dump->process.memory, r->core.random_bytes, seed, sizeof seed);
	hmac_sha256((struct bytes){ seed, sizeof seed }, r->notes, digest);
	uint8_t *id = memcpy(dump->process.report_id, digest, sizeof dump->process.report_id);
	id[6] = 0x80 | (id[6] & 0x0f); // a UUID of version 8
	id[8] = 0x80 | (id[8] & 0x3f);
}

static bool read_core(struct core_dump *dump, struct error *err)
{
	struct core_reading *r = dump->reading;
	struct object object = { 0 };
	if (!headers_read(&r->source, &r->arena, &object, &dump->process.cpu, err)) {
		if (stream_failed(r->source.contents))
			*err = r->source.contents->failure;
		return false;
	}
	r->snapshot = (struct snapshot){ .arena = &r->arena, .warnings = &dump->warnings };
	core_begin(&r->core, &r->snapshot, &object);
	if (!(r->source.whole.size ? read_file(dump, err) : read_pipe(dump, err)))
		return false;
	core_check_size(&r->core);
	core_finish(&r->core);
	return snapshot_conclude(&r->snapshot, err);
}

bool core_dump_init(struct core_dump *dump, int fd, struct error *err)
{
	struct core_reading *r = calloc(1, sizeof *r);
	*dump = (struct core_dump){ .program = "", .reading = r };
	if (!r)
		return error_no_memory(err);
	dump->warnings.arena = &r->arena;
	hoard_init(&r->hoard);
	if (!source_open(&r->source, fd, err) || !read_core(dump, err))
		return false;
	struct capture_process *process = &dump->process;
	process->time = r->source.modified;
	process->ran_here = process->ran_here || origin_looks_local(&r->core);
	process->maps = current_maps(r);
	process->memory = (struct capture_memory){ read_memory, &r->snapshot.memory };
	describe_modules(dump);
	make_report_id(dump);
	return !(r->arena.failed || r->maps.failed || r->clues.failed) || error_no_memory(err);
}

void core_dump_deinit(struct core_dump *dump)
{
	struct core_reading *r = dump->reading;
	if (!r)
		return;
	snapshot_deinit(&r->snapshot);
	hoard_deinit(&r->hoard);
	buffer_deinit(&r->piped_notes);
	buffer_deinit(&r->maps);
	buffer_deinit(&r->clues);
	source_close(&r->source);
	arena_deinit(&r->arena);
	free(r);
	dump->reading = NULL;
}
