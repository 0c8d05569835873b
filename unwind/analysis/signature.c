// A bug is named after one function, because any more would split it by its callers.
#include "unwind/analysis/signature.h"

#include "base/interner.h"
#include "base/text.h"
#include "unwind/analysis/crash_reason.h"
#include "unwind/analysis/traces.h"

#include <inttypes.h>

#define MAX_PARTS 6
#define MAX_PART_SIZE 200
#define MAX_PATH_FRAMES 16
#define MIN_RECURRENCES 3
#define RAREST_IN_CYCLE 8 // a cycle's member is called at least an eighth as often as any other

struct signer {
	const struct snapshot *snapshot;
	const struct calls *calls;
	const struct delivery *delivery;
	struct signature *signature;
	const char *parts[MAX_PARTS];
	size_t part_count;
	const char *suffix;
};

const char *reason_name(enum verdict_reason reason)
{
	static const char *const names[] = {
		[REASON_MACHINERY] = "machinery",
		[REASON_CALLED_BY_MACHINERY] = "called_by_machinery",
		[REASON_SIGNAL_HANDLER] = "signal_handler",
		[REASON_HELPER] = "helper",
		[REASON_NO_MODULE] = "no_module",
		[REASON_OUTSIDE_RECURSION] = "outside_recursion",
		[REASON_CULPRIT] = "culprit",
		[REASON_PREFIX] = "prefix",
		[REASON_RECURSION] = "recursion",
		[REASON_PATH] = "path",
		[REASON_LAST_RESORT] = "last_resort",
	};
	return names[reason];
}

static uint64_t offset_of(const struct frame *frame)
{
	return frame_address(frame) - frame->module->base;
}

static const char *label_of(struct arena *arena, const struct call *call)
{
	const struct module *module = call->frame->module;
	if (!call_is_known(call)) // its address would differ from run to run
		return "(unknown)";
	struct buffer label = { 0 };
	const char *name = call->callee->name ?: text_base_name(module->path);
	text_append_repaired(&label, utf8_prefix(bytes_of_string(name), MAX_PART_SIZE));
	if (!call->callee->name)
		buffer_printf(&label, "+0x%" PRIx64, offset_of(call->frame));
	const char *kept = arena_string(arena, buffer_bytes(&label));
	arena->failed |= label.failed;
	buffer_deinit(&label);
	return kept;
}

// Returns whether the function is new. Room is kept for those that are used.
static bool judge(struct signer *s, const struct call *call, enum verdict_reason reason)
{
	struct signature *signature = s->signature;
	bool is_use = reason_is_use(reason);
	for (size_t i = 0; i < signature->verdict_count; i++)
		if (signature->verdicts[i].call->callee == call->callee &&
		    reason_is_use(signature->verdicts[i].reason) == is_use)
			return false;
	if (signature->verdict_count >= MAX_VERDICTS - (is_use ? 0 : MAX_PARTS + MAX_PATH_FRAMES))
		return false;
	signature->verdicts[signature->verdict_count++] =
		(struct call_verdict){ call, label_of(s->snapshot->arena, call), reason };
	return true;
}

static void use(struct signer *s, const struct call *call, enum verdict_reason reason)
{
	if (s->part_count < MAX_PARTS && judge(s, call, reason))
		s->parts[s->part_count++] =
			s->signature->verdicts[s->signature->verdict_count - 1].name;
}

static void pass_over(struct signer *s, const struct call *call)
{
	size_t position = (size_t)(call - s->calls->items);
	enum verdict_reason reason = REASON_OUTSIDE_RECURSION;
	if (!call_is_known(call))
		reason = REASON_NO_MODULE;
	else if (call_action(call) == ACTION_MACHINERY)
		reason = REASON_MACHINERY;
	else if (call_action(call) == ACTION_HELPER)
		reason = REASON_HELPER;
	else if (position < s->delivery->handler_end)
		reason = REASON_SIGNAL_HANDLER;
	else if (position < s->delivery->machinery_end)
		reason = REASON_CALLED_BY_MACHINERY;
	judge(s, call, reason);
}

// Returns the last call that was used, or NULL.
static const struct call *blame_from(struct signer *s, size_t first)
{
	const struct call *last = NULL;
	for (size_t i = 0; i < s->calls->count; i++) {
		const struct call *call = &s->calls->items[i];
		if (i < first || !call_is_suspect(call)) {
			pass_over(s, call);
			continue;
		}
		bool goes_on = call_action(call) == ACTION_PREFIX;
		use(s, last = call, goes_on ? REASON_PREFIX : REASON_CULPRIT);
		if (!goes_on || s->part_count == MAX_PARTS)
			break;
	}
	return last;
}

// A stripped program that has its runtime linked in raises every crash from the same address. The
// way there is all that tells its bugs apart.
static void add_path(struct signer *s, const struct call *from)
{
	const struct call *end = s->calls->items + s->calls->count;
	uint64_t hash = 0;
	size_t left = MAX_PATH_FRAMES;
	for (const struct call *call = from + 1; call < end && left > 0; call++) {
		if (call->frame->module != from->frame->module || !judge(s, call, REASON_PATH))
			continue;
		// Only this much is the same in every run, if the word is partly overwritten.
		hash = (hash ^ offset_of(call->frame) % SMALLEST_PAGE) *
		       UINT64_C(0x9e3779b97f4a7c15);
		left--;
	}
	if (hash)
		s->suffix = arena_printf(s->snapshot->arena, " (path %08" PRIx64 ")", hash >> 32);
}

static int by_text(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static size_t recurrence_threshold(const struct calls *calls)
{
	size_t most = 0;
	for (size_t i = 0; i < calls->count; i++)
		most = max_u64(most, calls->items[i].callee->call_count);
	return max_u64(MIN_RECURRENCES, most / RAREST_IN_CYCLE);
}

// Where a stack gives out is chance, so the cycle's members go in the order of their names, and of
// a long cycle the first few of those.
static void use_cycle(struct signer *s, size_t threshold)
{
	struct member {
		const char *label;
		const struct callee *callee;
	};
	VECTOR(struct member) members = { 0 };
	struct interner seen = { 0 };
	const struct call *calls = s->calls->items, *end = calls + s->calls->count;
	for (const struct call *call = calls; call < end; call++)
		if (call->callee->call_count >= threshold && call_is_suspect(call) &&
		    intern_u64_is_new(&seen, (uintptr_t)call->callee))
			vector_push(&members, (struct member){ label_of(s->snapshot->arena, call),
							       call->callee });
	vector_sort(&members, by_text);
	size_t count = min_u64(members.count, MAX_PARTS);
	for (const struct call *call = calls; call < end && s->part_count < count; call++) {
		size_t place = 0;
		while (place < count && members.items[place].callee != call->callee)
			place++;
		if (place < count)
			use(s, call, REASON_RECURSION);
		else if (call->callee->call_count < threshold || !call_is_suspect(call))
			pass_over(s, call);
	}
	qsort(s->parts, s->part_count, sizeof *s->parts, by_text);
	s->snapshot->arena->failed |= members.failed || seen.failed;
	vector_deinit(&members);
	interner_deinit(&seen);
}

// If only helpers recur, as in a regular expression's matcher, their caller is to blame.
static void sign_overflow(struct signer *s)
{
	size_t threshold = recurrence_threshold(s->calls), first = s->delivery->culprit;
	s->suffix = " (stack overflow)";
	use_cycle(s, threshold);
	if (s->part_count > 0)
		return;
	for (size_t i = first; i < s->calls->count; i++)
		if (s->calls->items[i].callee->call_count >= threshold)
			first = i + 1;
	blame_from(s, first);
}

// With no suspect, a helper is better than machinery, and a name better than none.
static void use_last_resort(struct signer *s)
{
	const struct call *best = NULL;
	int best_worth = -1;
	for (size_t i = 0; i < s->calls->count; i++) {
		const struct call *call = &s->calls->items[i];
		int worth = 4 * call_is_known(call) + 2 * (i >= s->delivery->machinery_end) +
			    (call->callee->name != NULL);
		if (worth > best_worth) {
			best = call;
			best_worth = worth;
		}
	}
	s->signature->verdict_count = 0;
	for (const struct call *call = s->calls->items; best && call < best; call++)
		pass_over(s, call);
	if (best)
		use(s, best, REASON_LAST_RESORT);
}

static bool may_be_runtime(const struct signer *s, const struct call *call, enum cause cause)
{
	bool raised_it = crash_was_raised(s->snapshot) &&
			 call->frame->module == s->calls->items->frame->module;
	return !call->callee->name &&
	       (cause == CAUSE_PANIC || (cause != CAUSE_SIGNAL && raised_it));
}

void signature_make(struct signature *signature, const struct snapshot *snapshot,
		    const struct calls *calls, const struct delivery *delivery, enum cause cause)
{
	struct signer s = { snapshot, calls, delivery, signature, .suffix = "" };
	signature->verdict_count = 0;
	if (cause == CAUSE_STACK_OVERFLOW) {
		sign_overflow(&s);
	} else {
		const struct call *culprit = blame_from(&s, delivery->culprit);
		if (culprit && may_be_runtime(&s, culprit, cause))
			add_path(&s, culprit);
	}
	if (s.part_count == 0)
		use_last_resort(&s);

	const char *text = s.part_count > 0 ? s.parts[0] : "(no frames)";
	for (size_t i = 1; i < s.part_count; i++)
		text = arena_printf(snapshot->arena, "%s | %s", text, s.parts[i]);
	signature->text = arena_printf(snapshot->arena, "%s%s", text, s.suffix);
}
