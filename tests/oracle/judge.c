#include "tests/oracle/judge.h"

#include "base/text.h"
#include "tests/oracle/core.h"
#include "tests/oracle/fail.h"

#include <limits.h>
#include <stdio.h>

// Comparing

static void push_truth(struct stack *stack, uint64_t pc, uint64_t sp, bool interrupted)
{
	vector_push(&stack->frames, (struct frame){ pc, sp, true, interrupted, "" });
}

static void push_callers(struct stack *stack, const struct shadow *shadow)
{
	for (size_t i = shadow->callers.count; i-- > 0;) {
		const struct caller *caller = &shadow->callers.items[i];
		push_truth(stack, caller->pc, caller->sp, caller->interrupted);
	}
}

static size_t frames_in_common(const struct stack *truth, const struct stack *walked)
{
	size_t count = 0;
	for (; count < min_u64(truth->frames.count, walked->frames.count); count++) {
		const struct frame *real = &truth->frames.items[count];
		const struct frame *claimed = &walked->frames.items[count];
		if (claimed->pc != real->pc || (claimed->has_sp && claimed->sp != real->sp))
			break;
	}
	return count;
}

static bool agree(const struct stack *truth, const struct stack *walked)
{
	return walked->frames.count == truth->frames.count &&
	       frames_in_common(truth, walked) == truth->frames.count &&
	       strcmp(walked->stop_reason, "end_of_stack") == 0;
}

// Printing

static void write_frames(struct json_writer *w, const char *key, const struct subject *subject,
			 const struct stack *stack)
{
	jw_array(w, key);
	vector_each(frame, &stack->frames) {
		bool is_exact = frame == stack->frames.items || frame->interrupted;
		uint64_t address = is_exact ? frame->pc : frame->pc - 1;
		const struct image *image = guest_image_at(subject->guest, address);
		jw_object(w, NULL);
		jw_uint(w, "pc", frame->pc);
		if (frame->has_sp)
			jw_uint(w, "sp", frame->sp);
		jw_string(w, "path", image ? image->path : NULL);
		jw_uint(w, "offset", frame->pc - (image ? image->start : 0));
		struct arena names = { 0 };
		jw_string(w, "function", subject_function_at(subject, address, &names));
		arena_deinit(&names);
		if (*frame->unwound_by)
			jw_string(w, "unwound_by", frame->unwound_by);
		else
			jw_string(w, "table", subject_table_at(subject, address));
		jw_end_object(w);
	}
	jw_end_array(w);
}

static struct json_writer begin_line(struct buffer *line, const char *kind)
{
	struct json_writer w = { .out = line };
	jw_object(&w, NULL);
	jw_string(&w, "kind", kind);
	return w;
}

static void end_line(struct json_writer *w)
{
	jw_end_object(w);
	puts(buffer_string(w->out));
	buffer_deinit(w->out);
}

static void write_dispute(struct json_writer *w, const struct judge *judge,
			  const struct dispute *dispute)
{
	write_frames(w, "truth", judge->subject, &dispute->truth);
	write_frames(w, "walked", judge->subject, &dispute->walked);
	jw_string(w, "stop_reason", dispute->walked.stop_reason);
	jw_uint(w, "frames_in_common", frames_in_common(&dispute->truth, &dispute->walked));
}

static bool is_new(struct interner *seen, const uint64_t *key, size_t words)
{
	size_t count = interned_count(seen);
	return intern(seen, (struct bytes){ (const uint8_t *)key, words * sizeof *key }) == count;
}

static void print_disagreement(struct judge *judge, const struct dispute *dispute, bool jumping)
{
	const struct frame *truth = dispute->truth.frames.items;
	size_t last_right = max_u64(frames_in_common(&dispute->truth, &dispute->walked), 1) - 1;
	uint64_t key[] = { truth[0].pc, truth[last_right].pc, jumping };
	if (!is_new(&judge->printed, key, COUNT_OF(key)))
		return;
	struct buffer line = { 0 };
	struct json_writer w = begin_line(&line, "disagreement");
	jw_bool(&w, "jumping", jumping);
	write_dispute(&w, judge, dispute);
	end_line(&w);
}

static void keep_snapshot(struct judge *judge, const char *place)
{
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s/%s.core", judge->keeping.folder, place);
	FILE *file = fopen(path, "we");
	if (!file || fwrite(judge->snapshot.data, judge->snapshot.size, 1, file) != 1 ||
	    fclose(file) != 0)
		fail("%s: %m", path);
	struct buffer line = { 0 };
	struct json_writer w = begin_line(&line, "kept");
	jw_string(&w, "path", path);
	write_dispute(&w, judge, &judge->latest);
	end_line(&w);
}

static void keep_if_wanted(struct judge *judge, uint64_t pc, bool is_first_visit, bool agrees)
{
	const struct keeping *keeping = &judge->keeping;
	if (!keeping->folder)
		return;
	const struct image *image = guest_image_at(judge->subject->guest, pc);
	char place[NAME_MAX];
	snprintf(place, sizeof place, "%s+%#jx", image ? text_base_name(image->path) : "anonymous",
		 (uintmax_t)(pc - (image ? image->start : 0)));
	if (keeping->place && strcmp(place, keeping->place) == 0 &&
	    (is_first_visit || (!agrees && !judge->has_kept_disagreement))) {
		judge->has_kept_disagreement = !agrees;
		keep_snapshot(judge, place);
	} else if (keeping->sample && is_first_visit &&
		   interned_count(&judge->addresses) % keeping->sample == 0) {
		keep_snapshot(judge, place);
	}
}

// Judging

static void dispute_deinit(struct dispute *dispute)
{
	vector_deinit(&dispute->truth.frames);
	vector_deinit(&dispute->walked.frames);
}

// The first of the open disputes to have arisen under the function that is running now.
static size_t first_in_this_call(const struct judge *judge)
{
	size_t first = judge->open.count;
	while (first > 0 && judge->open.items[first - 1].truth.frames.count >=
				    vector_last(&judge->open)->truth.frames.count)
		first--;
	return first;
}

// `destination` is NULL unless the run ended in a jump. Its first frame is left for this to fill.
static void close_disputes(struct judge *judge, struct stack *destination)
{
	size_t first_of_jump = destination ? first_in_this_call(judge) : SIZE_MAX;
	for (size_t i = 0; i < judge->open.count; i++) {
		struct dispute *dispute = &judge->open.items[i];
		bool jumping = destination && i >= first_of_jump;
		if (jumping)
			destination->frames.items[0] = dispute->truth.frames.items[0];
		if (jumping && agree(destination, &dispute->walked))
			judge->saw_destination++;
		else
			print_disagreement(judge, dispute, jumping);
		dispute_deinit(dispute);
	}
	judge->open.count = 0;
}

void judge_instruction(struct judge *judge, struct guest *guest, const struct context *context,
		       const struct shadow *shadow)
{
	struct dispute *latest = &judge->latest;
	uint64_t pc = context->word[guest->cpu->pc];
	latest->truth.frames.count = 0;
	push_truth(&latest->truth, pc, context->word[guest->cpu->sp], true);
	push_callers(&latest->truth, shadow);
	core_write(&judge->snapshot, guest, context, shadow);
	subject_walk(judge->subject, buffer_bytes(&judge->snapshot), &latest->walked);

	bool is_first_visit = is_new(&judge->addresses, &pc, 1);
	bool agrees = agree(&latest->truth, &latest->walked);
	judge->steps++;
	judge->described += is_first_visit && subject_table_at(judge->subject, pc);
	judge->deepest = max_u64(judge->deepest, latest->truth.frames.count);
	keep_if_wanted(judge, pc, is_first_visit, agrees);
	if (agrees) {
		close_disputes(judge, NULL);
		return;
	}
	if (!vector_push(&judge->open, *latest))
		fail("out of memory");
	*latest = (struct dispute){ 0 };
}

void judge_landing(struct judge *judge, const struct context *context, const struct shadow *shadow)
{
	const struct cpu *cpu = judge->subject->guest->cpu;
	struct stack destination = { 0 };
	push_truth(&destination, 0, 0, true);
	push_truth(&destination, context->word[cpu->pc], context->word[cpu->sp], false);
	push_callers(&destination, shadow);
	if (destination.frames.failed)
		fail("out of memory");
	close_disputes(judge, &destination);
	vector_deinit(&destination.frames);
}

void judge_finish(struct judge *judge)
{
	close_disputes(judge, NULL);
	struct buffer line = { 0 };
	struct json_writer w = begin_line(&line, "totals");
	jw_uint(&w, "steps", judge->steps);
	jw_uint(&w, "addresses", interned_count(&judge->addresses));
	jw_uint(&w, "described", judge->described);
	jw_uint(&w, "deepest", judge->deepest);
	jw_uint(&w, "calls", judge->moves[MOVE_CALL]);
	jw_uint(&w, "jumps", judge->moves[MOVE_JUMP]);
	jw_uint(&w, "saw_destination", judge->saw_destination);
	jw_uint(&w, "signals", judge->signals);
	jw_uint(&w, "threads", judge->threads);
	end_line(&w);

	dispute_deinit(&judge->latest);
	vector_deinit(&judge->open);
	interner_deinit(&judge->addresses);
	interner_deinit(&judge->printed);
	buffer_deinit(&judge->snapshot);
}
