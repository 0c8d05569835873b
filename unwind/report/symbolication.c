// Mozilla's symbolication, version 5: from offsets in modules to functions, lines and inlined
// calls. A request is checked as its reply is written.
#include "unwind/include/serving.h"

#include "base/interner.h"
#include "base/text.h"
#include "unwind/index/index.h"

#include <jansson.h>

#define MAX_ID_DIGITS 64
#define NO_MODULE (-1)
#define UNKNOWN_MODULE "<unknown>"

// A job may list a module many times, and has one of these for it.
struct library {
	const char *label; // "FILE/DEBUG_ID"
	const char *file, *debug_id;
	bool was_sought;
	const struct index *index;
};

struct job {
	size_t number;
	struct library *libraries;
	size_t library_count;
	struct library **map; // by the request's numbers
	size_t map_size;
};

struct symbolicator {
	struct symbol_source symbols;
	struct arena arena;
	struct json_writer w;
	size_t module_count, frame_count;
	struct error *err;
};

static bool count_up(struct symbolicator *s, size_t *count, size_t more, size_t limit,
		     const char *what)
{
	*count += more;
	return *count <= limit ||
	       error_set(s->err, ERR_MALFORMED, "a request may have at most %zu %s; split it up",
			 limit, what);
}

static bool read_module(struct symbolicator *s, struct job *job, const json_t *pair,
			struct interner *labels)
{
	const char *file = json_string_value(json_array_get(pair, 0));
	const char *id = json_string_value(json_array_get(pair, 1));
	if (json_array_size(pair) != 2 || !file || !id)
		return error_set(
			s->err, ERR_MALFORMED,
			"in job %zu, module %zu must be two strings: [debug file, debug id]",
			job->number, job->map_size);
	if (strlen(file) > UNSPOOL_MAX_NAME_SIZE || strlen(id) > MAX_ID_DIGITS ||
	    id[strspn(id, "0123456789ABCDEFabcdef")])
		return error_set(s->err, ERR_MALFORMED,
				 "in job %zu, module %zu must have a name of at most %d bytes, and "
				 "an id of at most %d hex digits, with no dashes",
				 job->number, job->map_size, (int)UNSPOOL_MAX_NAME_SIZE,
				 MAX_ID_DIGITS);
	const char *label = arena_printf(&s->arena, "%s/%s", file, id);
	uint32_t number = intern(labels, bytes_of_string(label));
	if (labels->failed)
		return error_no_memory(s->err);
	if (number == job->library_count)
		job->libraries[job->library_count++] =
			(struct library){ .label = label, .file = file, .debug_id = id };
	job->map[job->map_size++] = &job->libraries[number];
	return true;
}

static bool read_memory_map(struct symbolicator *s, struct job *job, const json_t *map)
{
	size_t size = json_array_size(map);
	if (!count_up(s, &s->module_count, size, UNSPOOL_MAX_SYMBOLICATION_MODULES, "modules"))
		return false;
	job->libraries = arena_array(&s->arena, size, sizeof *job->libraries);
	job->map = (struct library **)arena_array(&s->arena, size, sizeof(struct library *));
	struct interner labels = { 0 };
	bool ok = (job->libraries && job->map) || error_no_memory(s->err);
	for (size_t i = 0; ok && i < size; i++)
		ok = read_module(s, job, json_array_get(map, i), &labels);
	interner_deinit(&labels);
	return ok;
}

static const struct index *index_of(struct symbolicator *s, struct library *library)
{
	if (library->was_sought || !*library->debug_id)
		return library->index;
	const struct index *candidates[UNSPOOL_MAX_CANDIDATES];
	struct symbol_query query = { .key = key_for_id(&s->arena, library->debug_id),
				      .path = library->file };
	if (s->symbols.find(s->symbols.context, &query, candidates) > 0)
		library->index = candidates[0];
	library->was_sought = true;
	return library->index;
}

// A line means nothing without its file.
static void write_source(struct json_writer *w, struct place place)
{
	if (place.file.data)
		jw_text(w, "file", place.file);
	if (place.file.data && place.line)
		jw_uint(w, "line", place.line);
}

static void write_symbol(struct json_writer *w, const struct symbol *symbol, uint32_t offset)
{
	jw_text(w, "function", symbol->place.function);
	jw_hex(w, "function_offset", offset - symbol->function_start, 1);
	write_source(w, symbol->place);
	if (symbol->inline_count == 0)
		return;
	jw_array(w, "inlines");
	for (size_t i = 0; i < symbol->inline_count; i++) {
		jw_object(w, NULL);
		if (symbol->inlines[i].function.data)
			jw_text(w, "function", symbol->inlines[i].function);
		write_source(w, symbol->inlines[i]);
		jw_end_object(w);
	}
	jw_end_array(w);
}

static void look_up(struct symbolicator *s, const struct index *index, uint32_t offset)
{
	struct arena names = { 0 };
	struct symbol symbol;
	index_symbol(index, offset, &names, &symbol);
	if (symbol.place.function.data)
		write_symbol(&s->w, &symbol, offset);
	s->arena.failed |= names.failed;
	arena_deinit(&names);
}

// An offset of -1 stands for one that is not known.
static void write_frame(struct symbolicator *s, size_t number, struct library *library,
			json_int_t offset)
{
	struct json_writer *w = &s->w;
	jw_object(w, NULL);
	jw_uint(w, "frame", number);
	jw_string(w, "module", library && *library->file ? library->file : UNKNOWN_MODULE);
	if (offset < 0)
		jw_string(w, "module_offset", "-0x1");
	else
		jw_hex(w, "module_offset", (uint64_t)offset, 1);
	const struct index *index = library ? index_of(s, library) : NULL;
	if (index && offset >= 0 && offset <= UINT32_MAX)
		look_up(s, index, (uint32_t)offset);
	jw_end_object(w);
}

static bool check_reply(struct symbolicator *s)
{
	if (s->w.out->failed || s->arena.failed)
		return error_no_memory(s->err);
	return s->w.out->size <= UNSPOOL_MAX_SYMBOLICATION_REPLY_SIZE ||
	       error_set(s->err, ERR_LIMIT,
			 "the reply would be over %d MiB, which is the limit; ask for fewer frames",
			 (int)(UNSPOOL_MAX_SYMBOLICATION_REPLY_SIZE / MIB));
}

// Returns what is wrong with it, or NULL.
static const char *read_frame(const struct job *job, const json_t *pair, struct library **library,
			      json_int_t *offset)
{
	const json_t *first = json_array_get(pair, 0), *second = json_array_get(pair, 1);
	if (json_array_size(pair) != 2 || !json_is_integer(first) || !json_is_integer(second))
		return "must be two integers: [module index, offset]";
	json_int_t module = json_integer_value(first);
	if (module < NO_MODULE || module >= (json_int_t)job->map_size)
		return "has a module index that is neither in memoryMap nor -1";
	*library = module == NO_MODULE ? NULL : job->map[module];
	*offset = json_integer_value(second);
	return *offset < -1 ? "has a negative offset" : NULL;
}

static bool write_stack(struct symbolicator *s, const struct job *job, const json_t *stack,
			size_t number)
{
	if (!json_is_array(stack))
		return error_set(s->err, ERR_MALFORMED,
				 "in job %zu, stack %zu must be a list of frames", job->number,
				 number);
	if (!count_up(s, &s->frame_count, json_array_size(stack), UNSPOOL_MAX_SYMBOLICATION_FRAMES,
		      "frames"))
		return false;
	jw_array(&s->w, NULL);
	for (size_t i = 0; i < json_array_size(stack); i++) {
		struct library *library;
		json_int_t offset;
		const char *fault = read_frame(job, json_array_get(stack, i), &library, &offset);
		if (fault)
			return error_set(s->err, ERR_MALFORMED,
					 "in job %zu, frame %zu of stack %zu %s", job->number, i,
					 number, fault);
		write_frame(s, i, library, offset);
		if (!check_reply(s))
			return false;
	}
	jw_end_array(&s->w);
	return true;
}

static void write_found_modules(struct json_writer *w, const struct job *job)
{
	jw_object(w, "found_modules");
	for (size_t i = 0; i < job->library_count; i++) {
		const struct library *library = &job->libraries[i];
		jw_key(w, library->label);
		if (library->was_sought)
			jw_bool(w, NULL, library->index);
		else
			jw_null(w, NULL);
	}
	jw_end_object(w);
}

static bool write_result(struct symbolicator *s, const json_t *request, size_t number)
{
	const json_t *map = json_object_get(request, "memoryMap");
	const json_t *stacks = json_object_get(request, "stacks");
	if (!json_is_array(map) || !json_is_array(stacks))
		return error_set(s->err, ERR_MALFORMED,
				 "job %zu must be an object with the lists memoryMap and stacks",
				 number);
	struct job job = { .number = number };
	if (!read_memory_map(s, &job, map))
		return false;
	jw_object(&s->w, NULL);
	jw_array(&s->w, "stacks");
	for (size_t i = 0; i < json_array_size(stacks); i++)
		if (!write_stack(s, &job, json_array_get(stacks, i), i))
			return false;
	jw_end_array(&s->w);
	write_found_modules(&s->w, &job);
	jw_end_object(&s->w);
	return true;
}

static bool write_reply(struct symbolicator *s, const json_t *request)
{
	const json_t *jobs = json_object_get(request, "jobs");
	if (jobs && !json_is_array(jobs))
		return error_set(s->err, ERR_MALFORMED, "jobs must be a list");
	size_t count = 0;
	if (!count_up(s, &count, jobs ? json_array_size(jobs) : 1, UNSPOOL_MAX_SYMBOLICATION_JOBS,
		      "jobs"))
		return false;
	jw_object(&s->w, NULL);
	jw_array(&s->w, "results");
	for (size_t i = 0; i < count; i++)
		if (!write_result(s, jobs ? json_array_get(jobs, i) : request, i))
			return false;
	jw_end_array(&s->w);
	jw_end_object(&s->w);
	return check_reply(s);
}

bool unspool_symbolicate(struct bytes request, struct symbol_source symbols, struct buffer *out,
			 struct error *err)
{
	request = text_unmarked(request);
	json_error_t fault;
	json_t *root =
		json_loadb(request.size ? (const char *)request.data : "", request.size, 0, &fault);
	if (!root)
		return error_set(err, ERR_MALFORMED,
				 "the request is not JSON in UTF-8: %s, at line %d and column %d",
				 fault.text, fault.line, fault.column);
	struct symbolicator s = { .symbols = symbols, .w = { .out = out }, .err = err };
	bool ok = write_reply(&s, root);
	arena_deinit(&s.arena);
	json_decref(root);
	return ok;
}
