#include "clients/cli/stack_text.h"

#include "clients/cli/members.h"
#include "clients/cli/terminal.h"

#include <limits.h>
#include <unistd.h>

#define NUMBER_WIDTH 4
#define MAX_COLUMN_WIDTH 44 // a longer name gets a line to itself
#define INLINED " (inlined)"
#define MAX_CYCLE 8
#define MIN_REPEATS 3

struct layout {
	int number_width, name_width, source_width;
	char here[PATH_MAX]; // files beneath the current folder are shown from there
	struct buffer label, source;
};

// `place` is a frame, or one of its inlines. The text lasts until the next call.
static const char *label_of(struct layout *layout, const json_t *place)
{
	const char *function = member_text(place, "function"),
		   *module = member_text(place, "module");
	if (function)
		return function;
	layout->label.size = 0;
	if (module)
		buffer_printf(&layout->label, "%s+0x%jx", module,
			      member_address(place, "module_offset"));
	else if (member_text(place, "pc"))
		buffer_printf(&layout->label, "0x%jx", member_address(place, "pc"));
	else
		buffer_text(&layout->label, "??");
	return buffer_string(&layout->label);
}

static int width_of(const char *label, bool inlined)
{
	int width = inlined ? (int)strlen(INLINED) : 0;
	for (; *label; label++)
		width += (*label & 0xc0) != 0x80;
	return width;
}

// "src/load.c:31", or "". The text lasts until the next call.
static const char *source_of(struct layout *layout, const json_t *place)
{
	const char *file = member_text(place, "file") ?: "";
	size_t size = strlen(layout->here);
	if (size > 1 && strncmp(file, layout->here, size) == 0 && file[size] == '/')
		file += size + 1;
	layout->source.size = 0;
	buffer_text(&layout->source, file);
	if (*file && member_number(place, "line"))
		buffer_printf(&layout->source, ":%jd", member_number(place, "line"));
	return buffer_string(&layout->source);
}

static void widen(int *column, int width)
{
	if (width > *column && width <= MAX_COLUMN_WIDTH)
		*column = width;
}

static void widen_for(struct layout *layout, const json_t *place, bool inlined)
{
	widen(&layout->name_width, width_of(label_of(layout, place), inlined));
	widen(&layout->source_width, width_of(source_of(layout, place), false));
}

// Prints a function and where in it, without ending the line. `number` is negative for none.
static void print_place(struct layout *layout, intmax_t number, const json_t *place, bool inlined)
{
	if (number < 0)
		print(STYLE_PLAIN, "%*s  ", layout->number_width, "");
	else
		print(STYLE_FAINT, "%*jd  ", layout->number_width, number);
	const char *label = label_of(layout, place), *source = source_of(layout, place);
	bool named = member_text(place, "function");
	print(named ? STYLE_STRONG : STYLE_PLAIN, "%s", label);
	if (inlined)
		print(STYLE_FAINT, INLINED);

	const char *module = json_is_true(json_object_get(place, "generated")) ? "[jit]"
			     : named ? member_text(place, "module")
				     : NULL;
	if (!*source && !module)
		return;
	int gap = layout->name_width - width_of(label, inlined);
	if (gap < 0) {
		end_line();
		gap = layout->number_width + 2 + layout->name_width;
	}
	print(STYLE_PLACE, "%*s%s", gap + (layout->source_width || *source ? 2 : 0), "", source);
	gap = layout->source_width - width_of(source, false);
	if (module)
		print(STYLE_FAINT, "%*s  %s", gap > 0 ? gap : 0, "", module);
}

static void print_aside(const struct layout *layout, enum style style, const char *text)
{
	print(style, "%*s  %s", layout->number_width, "", text);
}

static void print_frame(struct layout *layout, const json_t *frame, intmax_t number)
{
	const char *method = member_text(frame, "unwound_by") ?: "",
		   *trust = member_text(frame, "trust") ?: "";
	if (strcmp(method, "signal_frame") == 0) {
		print_aside(layout, STYLE_CAUTION, "-- a signal arrived here --");
		end_line();
	}
	size_t i;
	const json_t *inlined;
	json_array_foreach(json_object_get(frame, "inlines"), i, inlined) {
		print_place(layout, number, inlined, true);
		end_line();
		number = -1;
	}
	print_place(layout, number, frame, false);
	if (strcmp(trust, "cfi") != 0 && strcmp(trust, "context") != 0)
		print(STYLE_CAUTION, "  (a guess, by %s)", method);
	end_line();
}

static bool same_pc(const json_t *frames, size_t a, size_t b)
{
	return json_equal(json_object_get(json_array_get(frames, a), "pc"),
			  json_object_get(json_array_get(frames, b), "pc"));
}

// If the frames just before `at` recur from there, says how many times and how long the cycle is.
static size_t repeats_at(const json_t *frames, size_t begin, size_t at, size_t end, size_t *cycle)
{
	for (*cycle = 1; *cycle <= MAX_CYCLE && *cycle <= at - begin; ++*cycle) {
		size_t run = 0;
		while (at + run < end && same_pc(frames, at + run, at + run - *cycle))
			run++;
		if (run / *cycle >= MIN_REPEATS)
			return run / *cycle;
	}
	return 0;
}

// `skipped` frames were left out before `begin`, and count towards the numbers.
static void print_frames(struct layout *layout, const json_t *frames, size_t begin, size_t end,
			 intmax_t skipped)
{
	for (size_t at = begin, cycle; at < end;) {
		size_t repeats = repeats_at(frames, begin, at, end, &cycle);
		if (repeats == 0) {
			print_frame(layout, json_array_get(frames, at), (intmax_t)at + skipped);
			at++;
			continue;
		}
		print_aside(layout, STYLE_CAUTION, "...");
		if (cycle == 1)
			print(STYLE_CAUTION, " the frame above, %zu more times", repeats);
		else
			print(STYLE_CAUTION, " the %zu frames above, %zu more times", cycle,
			      repeats);
		end_line();
		at += repeats * cycle;
		begin = at;
	}
}

static void print_stop(const struct layout *layout, const char *reason, const json_t *last)
{
	static const char *const explanations[][2] = {
		{ "memory_missing", "the snapshot lacks the memory that leads further" },
		{ "bad_unwind_info", "the tables lead to no caller; the stack may be damaged" },
		{ "no_progress", "the stack leads back on itself, so it is probably damaged" },
		{ "frame_limit", "there are too many frames to walk" },
	};
	if (strcmp(reason, "end_of_stack") == 0)
		return;
	const char *module = member_text(last, "module"), *explanation = reason;
	for (size_t i = 0; i < COUNT_OF(explanations); i++)
		if (strcmp(reason, explanations[i][0]) == 0)
			explanation = explanations[i][1];
	print_aside(layout, STYLE_CAUTION, "stopped: ");
	if (strcmp(reason, "no_unwind_info") != 0)
		print(STYLE_CAUTION, "%s", explanation);
	else if (module)
		print(STYLE_CAUTION, "no unwind tables for this part of %s", module);
	else
		print(STYLE_CAUTION, json_is_true(json_object_get(last, "generated"))
					     ? "no unwind tables for this generated code"
					     : "this address is in no module");
	end_line();
}

void print_stack(const json_t *thread)
{
	const json_t *frames = json_object_get(thread, "frames"), *frame, *inlined;
	size_t count = json_array_size(frames), i, j;
	intmax_t omitted = member_number(thread, "frames_omitted");
	struct layout layout = { .number_width = omitted ? 2 * NUMBER_WIDTH : NUMBER_WIDTH };
	if (!getcwd(layout.here, sizeof layout.here))
		layout.here[0] = '\0';
	json_array_foreach(frames, i, frame) {
		widen_for(&layout, frame, false);
		json_array_foreach(json_object_get(frame, "inlines"), j, inlined)
			widen_for(&layout, inlined, true);
	}

	size_t gap = omitted ? min_u64((uint64_t)member_number(thread, "frames_omitted_at"), count)
			     : count;
	print_frames(&layout, frames, 0, gap, 0);
	if (omitted) {
		print_aside(&layout, STYLE_CAUTION, "...");
		print(STYLE_CAUTION, " %jd frames left out", omitted);
		end_line();
	}
	print_frames(&layout, frames, gap, count, omitted);
	print_stop(&layout, member_text(thread, "stop_reason") ?: "end_of_stack",
		   json_array_get(frames, count - 1));
	buffer_deinit(&layout.label);
	buffer_deinit(&layout.source);
}
