#include "base/text.h"
#include "unwind/snapshot/readers.h"

#include <jansson.h>

bool unsupported_cpu(struct error *err, const char *what, unsigned number)
{
	return error_set(err, ERR_UNSUPPORTED, "the snapshot is from another CPU than %s (%s %u)",
			 arch_names, what, number);
}

const char *snapshot_text(struct snapshot *snapshot, struct bytes text, size_t limit)
{
	text = utf8_prefix(text, limit);
	return text.size > 0 && text.data[0] ? arena_string(snapshot->arena, text) : NULL;
}

void snapshot_add_thread(struct snapshot *s, const struct thread *thread, bool crashed)
{
	crashed = crashed && !s->has_crashing_thread;
	if (s->threads.count == MAX_THREADS) {
		warn(s->warnings, "only %d of the threads were kept", MAX_THREADS);
		if (!crashed)
			return;
		s->threads.count--;
	}
	if (vector_push(&s->threads, *thread) && crashed) {
		s->has_crashing_thread = true;
		s->crashing_thread = s->threads.count - 1;
	}
}

static bool has_room(struct snapshot *s, size_t count, int limit, const char *what)
{
	if (count == (size_t)limit)
		warn(s->warnings, "only the first %d %s were kept", limit, what);
	return count < (size_t)limit && !s->arena->failed;
}

// Some clients widen a 32-bit address as a signed number. Returns what that added to it.
static uint64_t sign_extension(const struct snapshot *s, uint64_t address)
{
	uint64_t mask = arch_address_mask(s->arch);
	return (address | mask >> 1) == UINT64_MAX ? ~mask : 0;
}

static void narrow_range(const struct snapshot *s, uint64_t *start, uint64_t *end)
{
	uint64_t excess = sign_extension(s, *start);
	*end = max_u64(*start, *end) - excess;
	*start -= excess;
}

bool snapshot_add_module(struct snapshot *s, struct module module)
{
	narrow_range(s, &module.start, &module.end);
	module.base = module.start;
	module.path = module.path ?: "";
	return has_room(s, s->modules.count, MAX_MAPPINGS, "modules") &&
	       (module.end <= module.start || vector_push(&s->modules, module));
}

bool snapshot_add_mapping(struct snapshot *s, struct mapping mapping)
{
	narrow_range(s, &mapping.start, &mapping.end);
	mapping.path = mapping.path ?: "";
	struct bytes path = bytes_of_string(mapping.path);
	struct bytes kept =
		utf8_prefix(bytes_without_suffix(path, " (deleted)"), UNSPOOL_MAX_NAME_SIZE);
	if (kept.size < path.size)
		mapping.path = arena_string(s->arena, kept);
	return has_room(s, s->mappings.count, MAX_MAPPINGS, "mappings") &&
	       (mapping.end <= mapping.start || vector_push(&s->mappings, mapping));
}

void snapshot_add_memory(struct snapshot *s, uint64_t address, struct bytes contents)
{
	if (has_room(s, s->memory.ranges.count, MAX_MEMORY_RANGES, "memory ranges"))
		memory_add(&s->memory, address - sign_extension(s, address), contents);
}

void snapshot_add_executable(struct snapshot *s, uint64_t start, uint64_t end)
{
	if (start < end && has_room(s, s->executable.count, MAX_MAPPINGS, "mappings"))
		vector_push(&s->executable, (struct address_range){ start, end });
}

int ranges_by_start(const void *left, const void *right)
{
	const struct address_range *a = left, *b = right;
	return COMPARE(a->start, b->start);
}

void snapshot_sort_executable(struct snapshot *s)
{
	vector_sort(&s->executable, ranges_by_start);
}

bool snapshot_add_annotation(struct snapshot *s, struct bytes key, struct bytes value)
{
	if (!has_room(s, s->annotations.count, UNSPOOL_MAX_ANNOTATIONS, "annotations"))
		return false;
	// A byte over the limit is kept, so that the report sees what it has to cut.
	struct annotation annotation = {
		snapshot_text(s, key, UNSPOOL_MAX_NAME_SIZE),
		arena_string(s->arena, bytes_clip(value, 0, UNSPOOL_MAX_ANNOTATION_SIZE + 1)),
	};
	return !annotation.key || vector_push(&s->annotations, annotation);
}

static int by_start(const void *left, const void *right)
{
	const struct module *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end) ?: strcmp(a->path, b->path);
}

static void drop_duplicates(struct snapshot *s)
{
	size_t kept = 0;
	vector_each(module, &s->modules) {
		if (kept > 0 && s->modules.items[kept - 1].start == module->start)
			module->is_main |= s->modules.items[--kept].is_main;
		s->modules.items[kept++] = *module;
	}
	s->modules.count = kept;
}

void snapshot_settle_modules(struct snapshot *s)
{
	vector_sort(&s->modules, by_start);
	drop_duplicates(s);
	struct module *host = NULL, *last = NULL;
	vector_each(module, &s->modules) {
		bool is_guest = host && module->end < host->end;
		if (last && last != host)
			last->end = min_u64(last->end, module->start);
		if (is_guest)
			host->has_guests = true;
		else if (host)
			host->end = min_u64(host->end, module->start);
		module->host = is_guest ? host : NULL;
		host = is_guest ? host : module;
		last = module;
	}
}

void snapshot_choose_main_module(struct snapshot *s, uint64_t address)
{
	snapshot_settle_modules(s);
	struct module *module = snapshot_module_at(s, address);
	if (module)
		module->is_main = true;
}

static bool check_threads(struct snapshot *s, struct error *err)
{
	size_t unwalkable = 0;
	vector_each(thread, &s->threads)
		unwalkable += !register_is_known(&thread->registers, s->arch->pc) &&
			      thread->listed_count == 0;
	if (unwalkable < s->threads.count) {
		if (unwalkable)
			warn(s->warnings, "the registers of some threads are missing (%zu of %zu)",
			     unwalkable, s->threads.count);
		return true;
	}
	return error_set(err, ERR_MALFORMED, "no thread's registers can be read%s%s",
			 s->warnings->count ? ": " : "",
			 s->warnings->count ? s->warnings->items[0] : "");
}

bool snapshot_check_kind(struct bytes head, struct error *err)
{
	struct file_type type = unspool_file_type(head);
	return type.kind == FILE_MINIDUMP || type.kind == FILE_CORE || type.kind == FILE_JSON ||
	       error_set(err, ERR_WRONG_KIND,
			 "this looks like %s, not a minidump, a core file or a JSON snapshot%s",
			 type.description,
			 type.kind == FILE_ELF ? "; give it as symbols instead" : "");
}

static bool read_by_kind(struct snapshot *s, struct bytes file, struct error *err)
{
	switch (unspool_file_type(file).kind) {
	case FILE_MINIDUMP:
		return minidump_read(s, file, err);
	case FILE_CORE:
		return core_read(s, file, err);
	default:
		if (!snapshot_check_kind(file, err))
			return false;
		return unspool_is_native_event(file) ? sentry_event_read(s, file, err)
						     : json_snapshot_read(s, file, err);
	}
}

static bool ran_out_of_memory(const struct snapshot *s)
{
	return s->arena->failed || s->threads.failed || s->modules.failed || s->mappings.failed ||
	       s->executable.failed || s->annotations.failed || s->memory.ranges.failed;
}

bool snapshot_conclude(struct snapshot *s, struct error *err)
{
	if (ran_out_of_memory(s))
		return error_no_memory(err);
	snapshot_settle_modules(s);
	s->fault_address &= arch_address_mask(s->arch);
	return check_threads(s, err);
}

bool snapshot_read(struct snapshot *s, struct bytes file, struct arena *arena,
		   struct warnings *warnings, struct error *err)
{
	*s = (struct snapshot){
		.arena = arena, .warnings = warnings, .size = file.size, .os = "Linux"
	};
	if (read_by_kind(s, file, err))
		return snapshot_conclude(s, err);
	return ran_out_of_memory(s) ? error_no_memory(err) : false;
}

void snapshot_deinit(struct snapshot *s)
{
	vector_deinit(&s->threads);
	vector_deinit(&s->modules);
	vector_deinit(&s->mappings);
	vector_deinit(&s->executable);
	vector_deinit(&s->annotations);
	vector_deinit(&s->memory.ranges);
	json_decref(s->event);
	s->event = NULL;
}

struct module *snapshot_module_at(const struct snapshot *s, uint64_t address)
{
	size_t low = 0, high = s->modules.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (s->modules.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	struct module *module = low > 0 ? &s->modules.items[low - 1] : NULL;
	while (module && address >= module->end)
		module = module->host;
	return module;
}

static int address_against_range(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct address_range *range = item;
	return (address >= range->end) - (address < range->start);
}

const struct address_range *snapshot_executable_at(const struct snapshot *s, uint64_t address)
{
	if (s->executable.count == 0)
		return NULL;
	return bsearch(&address, s->executable.items, s->executable.count,
		       sizeof *s->executable.items, address_against_range);
}
