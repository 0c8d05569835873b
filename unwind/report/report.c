#include "unwind/report/report.h"

#include "base/text.h"
#include "unwind/analysis/crash_reason.h"
#include "unwind/report/breadcrumbs.h"
#include "unwind/report/frames.h"

// Each part of a report stops at its share of the 32 MiB.
#define ANNOTATIONS_SHARE (4 * MIB)
#define MODULES_SHARE (4 * MIB)
#define CRASHING_THREAD_SHARE (4 * MIB) // it is written twice
#define THREADS_CEILING (24 * MIB)	// past this threads are bare: 200 bytes for each of 32,768

struct reporter {
	struct json_writer *w;
	const struct snapshot *snapshot;
	struct frame_writer frames;
	unsigned digits; // in an address
	size_t start;	 // of the report, in the buffer
	bool was_cut;
	bool is_full; // a frame did not fit, and to try each further thread's could take for ever
};

static bool keep_within(struct reporter *r, struct jw_mark mark, size_t limit)
{
	bool is_kept = jw_keep_within(r->w, mark, limit);
	r->was_cut |= !is_kept;
	return is_kept;
}

static void write_thread_members(struct reporter *r, const struct thread *thread,
				 const struct stack *stack, bool crashed, size_t limit)
{
	struct json_writer *w = r->w;
	bool has_room = w->out->size < limit && !r->is_full;
	jw_uint(w, "thread_id", thread->id);
	jw_string(w, "thread_name", has_room ? thread->name : NULL);
	jw_array(w, "frames");
	size_t written = has_room ? frames_write(&r->frames, stack,
						 crashed ? &thread->registers : NULL, limit)
				  : 0;
	jw_end_array(w);
	r->was_cut |= !has_room || written < stack->count;
	r->is_full |= !crashed && written < stack->count;
	jw_uint(w, "frame_count", written);
	size_t omitted = stack->omitted + stack->count - written;
	jw_uint(w, "frames_omitted", omitted);
	if (omitted > 0)
		jw_uint(w, "frames_omitted_at",
			stack->omitted ? min_u64(written, INNERMOST_KEPT) : written);
	jw_string(w, "stop_reason", stop_reason_name(stack->stop_reason));
}

// The others' frames are likely to be as long as those of the crashing thread.
static void expect_threads(const struct reporter *r, const struct stack *stacks,
			   size_t crashed_size)
{
	const struct snapshot *s = r->snapshot;
	uint64_t frames = 0;
	for (size_t i = 0; i < s->threads.count; i++)
		frames += stacks[i].count;
	if (s->has_crashing_thread && stacks[s->crashing_thread].count > 0)
		buffer_expect(r->w->out,
			      min_u64(frames * (crashed_size / stacks[s->crashing_thread].count),
				      THREADS_CEILING));
}

static void write_threads(struct reporter *r, const struct stack *stacks)
{
	struct json_writer *w = r->w;
	const struct snapshot *s = r->snapshot;
	size_t crashed = s->has_crashing_thread ? s->crashing_thread : SIZE_MAX, from = 0, size = 0;
	if (s->has_crashing_thread) {
		jw_object(w, "crashing_thread");
		jw_uint(w, "threads_index", crashed);
		from = w->out->size + strlen(",");
		write_thread_members(r, &s->threads.items[crashed], &stacks[crashed], true,
				     from + CRASHING_THREAD_SHARE);
		size = w->out->size - from;
		jw_end_object(w);
	} else {
		jw_null(w, "crashing_thread");
	}

	expect_threads(r, stacks, size);
	jw_array(w, "threads");
	for (size_t i = 0; i < s->threads.count; i++) {
		jw_object(w, NULL);
		if (i != crashed)
			write_thread_members(r, &s->threads.items[i], &stacks[i], false,
					     r->start + THREADS_CEILING - (i < crashed ? size : 0));
		else if (!w->out->failed && buffer_reserve(w->out, size))
			buffer_append(w->out, w->out->data + from, size);
		jw_end_object(w);
	}
	jw_end_array(w);
}

static void write_module(const struct reporter *r, const struct module *module)
{
	struct json_writer *w = r->w;
	jw_object(w, NULL);
	jw_string(w, "filename", text_base_name(module->path));
	jw_string(w, "debug_file", text_base_name(module->debug_file ?: module->path));
	jw_string(w, "code_id", module->identity.code_id);
	jw_string(w, "debug_id", module->identity.debug_id);
	jw_string(w, "version", module->version);
	jw_hex(w, "base_addr", module->base, r->digits);
	jw_hex(w, "end_addr", module->end, r->digits);
	jw_bool(w, "loaded_symbols", module->has_frames && !module_lacks_symbols(module));
	jw_bool(w, "missing_symbols", module_lacks_symbols(module));
	jw_string(w, "other_build_id", module->other_build);
	jw_end_object(w);
}

// A module that was rebuilt from memory names only what it exports, so its file is still wanted.
static void note_nameless_frames(const struct stack *stack)
{
	for (size_t i = 0; i < stack->count; i++) {
		struct module *module = stack->frames[i].module;
		if (module && module->is_rebuilt &&
		    !index_function(module->index, frame_address(&stack->frames[i]) - module->base))
			module->has_nameless_frames = true;
	}
}

static void write_modules(struct reporter *r)
{
	size_t limit = r->w->out->size + MODULES_SHARE, main_module = SIZE_MAX;
	jw_array(r->w, "modules");
	vector_each(module, &r->snapshot->modules) {
		struct jw_mark mark = jw_mark(r->w);
		write_module(r, module);
		if (!keep_within(r, mark, limit))
			break;
		if (module->is_main)
			main_module = (size_t)(module - r->snapshot->modules.items);
	}
	jw_end_array(r->w);
	jw_uint_if(r->w, "main_module", main_module != SIZE_MAX, main_module);
}

static void write_annotations(struct reporter *r, struct annotation_set annotations)
{
	size_t limit = r->w->out->size + ANNOTATIONS_SHARE;
	jw_object(r->w, "annotations");
	for (size_t i = 0; i < annotations.count; i++) {
		struct jw_mark mark = jw_mark(r->w);
		jw_key(r->w, annotations.items[i].key);
		jw_string(r->w, NULL, annotations.items[i].value);
		keep_within(r, mark, limit);
	}
	jw_end_object(r->w);
}

static void write_circumstances(const struct reporter *r)
{
	struct json_writer *w = r->w;
	const struct snapshot *s = r->snapshot;
	jw_uint_if(w, "pid", s->pid != 0, s->pid);
	jw_uint(w, "thread_count", s->threads.count);

	jw_object(w, "system_info");
	jw_string(w, "os", s->os);
	jw_string(w, "os_ver", s->os_version);
	jw_string(w, "cpu_arch", s->cpu_is_unstated ? NULL : s->arch->name);
	jw_uint_if(w, "cpu_count", s->cpu_count != 0, s->cpu_count);
	jw_end_object(w);

	jw_object(w, "crash_info");
	jw_string(w, "type", crash_type(s));
	jw_hex_if(w, "address", crash_has_address(s), s->fault_address, r->digits);
	jw_uint_if(w, "crashing_thread", s->has_crashing_thread, s->crashing_thread);
	jw_end_object(w);
}

void report_write(struct json_writer *w, const struct snapshot *s, const struct stack *stacks,
		  struct annotation_set annotations, const struct metadata *metadata,
		  const struct findings *findings, int64_t crashed_at)
{
	struct reporter r = { w, s, .digits = 2 * s->arch->word_size, .start = w->out->size };
	frame_writer_init(&r.frames, w, s, findings->rules, &findings->calls);
	jw_string(w, "status", "OK");
	if (crashed_at)
		jw_time(w, "crashed_at", crashed_at);
	else
		jw_null(w, "crashed_at");
	findings_write(w, findings);
	write_annotations(&r, annotations);
	breadcrumbs_write(w, metadata->breadcrumbs, s->warnings);
	write_circumstances(&r);
	for (size_t i = 0; i < s->threads.count; i++)
		note_nameless_frames(&stacks[i]);
	write_modules(&r);
	write_threads(&r, stacks);
	frame_writer_deinit(&r.frames);

	if (r.was_cut)
		warn(s->warnings, "the report was cut to stay under 32 MiB");
	jw_array(w, "warnings");
	for (size_t i = 0; i < s->warnings->count; i++)
		jw_string(w, NULL, s->warnings->items[i]);
	jw_end_array(w);
}
