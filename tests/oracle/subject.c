#include "tests/oracle/subject.h"

#include "base/file.h"
#include "tests/oracle/fail.h"
#include "unwind/index/build.h"
#include "unwind/index/index.h"
#include "unwind/tables/tables.h"

#include <stdio.h>

static unsigned source_named(const char *name)
{
	for (unsigned source = 0; source < SOURCE_COUNT; source++)
		if (strcmp(rule_source_name(source), name) == 0)
			return 1U << source;
	return 0;
}

static void build(struct built_index *built, const struct bytes *files, size_t count,
		  unsigned sources, bool read_code)
{
	struct error err;
	struct build_options options = { .threads = 1, .sources = sources, .read_code = read_code };
	if (index_build(files, count, options, &built->bytes, &err))
		built->index = unspool_open_index(buffer_bytes(&built->bytes), &err);
	if (!built->index)
		fail("cannot index: %s", err.message);
}

static bool is_same_module(struct bytes a, struct bytes b)
{
	struct arena arena = { 0 };
	struct object_summary one, other;
	struct error err;
	if (!unspool_describe(a, "", &arena, &one, &err) ||
	    !unspool_describe(b, "", &arena, &other, &err))
		fail("%s", err.message);
	bool same = one.code_id && other.code_id && strcmp(one.code_id, other.code_id) == 0;
	arena_deinit(&arena);
	return same;
}

static void index_image(struct indexed_image *indexed, const struct image *image,
			const string_list *symbol_files, unsigned sources)
{
	struct bytes files[2] = { image->object.file };
	size_t count = 1;
	for (size_t i = 0; i < symbol_files->count && count == 1; i++) {
		struct error err;
		if (!file_map(symbol_files->items[i], &files[1], &err))
			fail("%s: %s", symbol_files->items[i], err.message);
		if (is_same_module(files[0], files[1]))
			count++;
		else
			file_unmap(&files[1]);
	}
	build(&indexed->walked, files, count, sources, true);
	build(&indexed->tables, files, count, sources, false);
	if (count == 2)
		file_unmap(&files[1]);
}

void subject_init(struct subject *subject, const struct guest *guest,
		  const string_list *symbol_files, const char *only_source)
{
	*subject = (struct subject){
		.guest = guest,
		.only_source = only_source,
		.processor = unspool_create(),
		.images = calloc(guest->images.count, sizeof *subject->images),
	};
	if (!subject->processor || !subject->images)
		fail("out of memory");
	unsigned sources = only_source ? source_named(only_source) : ALL_SOURCES;
	if (!sources && strcmp(only_source, "none") != 0)
		fail("no kind of table is called %s", only_source);
	for (size_t i = 0; i < guest->images.count; i++)
		index_image(&subject->images[i], &guest->images.items[i], symbol_files, sources);
}

static void built_index_deinit(struct built_index *built)
{
	unspool_close_index(built->index);
	buffer_deinit(&built->bytes);
}

void subject_deinit(struct subject *subject)
{
	for (size_t i = 0; i < subject->guest->images.count; i++) {
		built_index_deinit(&subject->images[i].walked);
		built_index_deinit(&subject->images[i].tables);
	}
	free(subject->images);
	unspool_destroy(subject->processor);
	buffer_deinit(&subject->report);
}

// Unspool finds the vDSO in the snapshot, but would then use every table that it has.
static size_t find(void *context, const struct symbol_query *query,
		   const struct index *candidates[UNSPOOL_MAX_CANDIDATES])
{
	const struct subject *subject = context;
	for (size_t i = 0; i < subject->guest->images.count; i++) {
		const struct image *image = &subject->guest->images.items[i];
		if (strcmp(image->path, query->path) == 0 &&
		    (!image->is_vdso || subject->only_source)) {
			candidates[0] = subject->images[i].walked.index;
			return 1;
		}
	}
	return 0;
}

// Parsing the whole report would take longer than all the rest of a step. It has no spaces, and a
// quote within a string is escaped, so a key can be found by its spelling.
static const char *value_of(const char *json, const char *key)
{
	const char *found = strstr(json, key);
	if (!found)
		fail("Unspool's report lacks %s", key);
	return found + strlen(key);
}

static void copy_string(char *out, size_t size, const char *value)
{
	snprintf(out, size, "%.*s", (int)strcspn(value + 1, "\""), value + 1);
}

static void read_stack(const struct cpu *cpu, const char *report, struct stack *stack)
{
	const char *thread = value_of(report, "\"threads\":");
	copy_string(stack->stop_reason, sizeof stack->stop_reason,
		    value_of(thread, "\"stop_reason\":"));
	stack->frames.count = 0;
	for (const char *at = thread; (at = strstr(at + 1, "{\"frame\":"));) {
		const char *pc = value_of(at, "\"pc\":"), *sp = value_of(at, "\"sp\":");
		struct frame frame = {
			.pc = cpu_code_address(cpu, strtoull(pc + 1, NULL, 16)),
			.sp = strtoull(sp + 1, NULL, 16),
			.has_sp = *sp == '"',
		};
		copy_string(frame.unwound_by, sizeof frame.unwound_by,
			    value_of(at, "\"unwound_by\":"));
		vector_push(&stack->frames, frame);
	}
}

void subject_walk(struct subject *subject, struct bytes snapshot, struct stack *stack)
{
	struct crash_input input = { .snapshot = snapshot,
				     .symbols = { .find = find, .context = subject } };
	struct json_writer writer = { .out = &subject->report };
	struct crash_summary summary;
	struct error err;
	subject->report.size = 0;
	jw_object(&writer, NULL);
	if (!unspool_process(subject->processor, &input, &writer, &summary, &err))
		fail("Unspool refused a snapshot: %s", err.message);
	jw_end_object(&writer);
	read_stack(subject->guest->cpu, buffer_string(&subject->report), stack);
}

// Turns `address` into an offset in the index that is returned.
static const struct index *tables_at(const struct subject *subject, uint64_t *address)
{
	const struct image *image = guest_image_at(subject->guest, *address);
	if (!image)
		return NULL;
	*address -= image->start;
	return subject->images[image - subject->guest->images.items].tables.index;
}

const char *subject_table_at(const struct subject *subject, uint64_t address)
{
	const struct index *index = tables_at(subject, &address);
	const struct rule *rule = index ? index_rule(index, address) : NULL;
	return rule ? rule_source_name(rule->source) : NULL;
}

const char *subject_function_at(const struct subject *subject, uint64_t address,
				struct arena *arena)
{
	const struct index *index = tables_at(subject, &address);
	const struct index_function *function = index ? index_function(index, address) : NULL;
	return function ? (const char *)index_name(index, function->name, arena).data : NULL;
}
