// The whole way from a snapshot's bytes to its report.
#include "base/decompress.h"
#include "base/file.h"
#include "unwind/report/report.h"
#include "unwind/report/traits.h"
#include "unwind/walk/wanted.h"

#define ARENA_BUDGET GIB

// A device with no clock starts in 1970, and one with a wrong zone is ahead by under a day.
#define EARLIEST_PLAUSIBLE_TIME 946684800 // 2000
#define LATEST_PLAUSIBLE_TIME 4102444800  // 2100
#define CLOCK_TOLERANCE (INT64_C(24) * 60 * 60)

struct unspool {
	struct arena arena;
	struct image_cache images;
	struct grouping_rules *built_in_rules; // parsed when first needed
};

struct unspool *unspool_create(void)
{
	struct unspool *processor = calloc(1, sizeof *processor);
	if (processor)
		processor->arena.budget = ARENA_BUDGET;
	return processor;
}

void unspool_destroy(struct unspool *processor)
{
	if (!processor)
		return;
	arena_deinit(&processor->arena);
	image_cache_deinit(&processor->images);
	unspool_free_rules(processor->built_in_rules);
	free(processor);
}

static int64_t crash_time(int64_t claimed, int64_t received)
{
	int64_t latest = received ? received + CLOCK_TOLERANCE : LATEST_PLAUSIBLE_TIME;
	return claimed >= EARLIEST_PLAUSIBLE_TIME && claimed <= latest ? claimed : received;
}

static struct annotation_set summarize_annotations(struct snapshot *s,
						   const struct crash_input *input,
						   const struct metadata *metadata,
						   struct crash_summary *summary)
{
	struct annotation_set set = annotations_merge(s, input, metadata);
	summary->product = annotation_find(set.items, set.count, "product");
	summary->version = annotation_find(set.items, set.count, "version");
	summary->install_id = annotation_find(set.items, set.count, "install_id");
	summary->annotations = set.items;
	summary->annotation_count = set.count;
	return set;
}

static const struct grouping_rules *rules_for(struct unspool *processor,
					      const struct crash_input *input)
{
	if (!input->rules && !processor->built_in_rules)
		processor->built_in_rules =
			unspool_parse_rules((struct bytes){ 0 }, "", &(struct error){ 0 });
	return input->rules ?: processor->built_in_rules;
}

static bool walk_and_report(struct unspool *processor, const struct crash_input *input,
			    struct snapshot *s, const struct metadata *metadata,
			    struct json_writer *report, struct crash_summary *summary)
{
	struct binder binder;
	binder_init(&binder, s, input, &processor->images);
	const struct stack *stacks = walk_threads(&binder);
	binder_deinit(&binder);
	const struct grouping_rules *rules = rules_for(processor, input);
	if (!stacks || !rules)
		return false;
	struct annotation_set set = summarize_annotations(s, input, metadata, summary);
	struct findings findings;
	findings_make(&findings, s, stacks, rules, set);
	summary->signature = findings.signature.text;
	summary->message = findings.diagnosis.message;
	summary->report_id = s->report_id;
	summary->crashed_at = crash_time(s->time, input->received);
	summary->wanted = wanted_modules(s, stacks, &summary->wanted_count);
	report_write(report, s, stacks, set, metadata, &findings, summary->crashed_at);
	summary->traits = traits_of(s, &findings, &summary->trait_count);
	return !s->arena->failed && !report->out->failed;
}

static bool too_large(uint64_t limit, struct error *err)
{
	return error_set(
		err, ERR_LIMIT,
		"the snapshot is larger than %ju bytes, after any decompression (--max-crash-size)",
		(uintmax_t)limit);
}

// What was recovered of a damaged stream is a truncated snapshot like any other.
static bool unpack(const struct crash_input *input, uint64_t limit, struct bytes *unpacked,
		   struct warnings *warnings, struct error *err)
{
	uint8_t room[KIB];
	struct bytes head = decompress_head(input->snapshot, room, sizeof room);
	if (head.size > 0 && !snapshot_check_kind(head, err))
		return false;
	if (decompress_to_mapping(input->snapshot, limit, input->scratch_fd, unpacked, err))
		return true;
	if (err->code == ERR_LIMIT)
		return too_large(limit, err);
	if (unpacked->size == 0 || (err->code != ERR_TRUNCATED && err->code != ERR_MALFORMED))
		return false;
	warn(warnings, "%s", err->message);
	return true;
}

static bool read_snapshot(struct snapshot *s, const struct crash_input *input,
			  struct bytes *unpacked, struct error *err)
{
	uint64_t limit = input->max_size ?: UNSPOOL_MAX_SNAPSHOT_SIZE;
	if (input->snapshot.size > limit)
		return too_large(limit, err);
	bool packed = is_compressed(input->snapshot);
	return (!packed || unpack(input, limit, unpacked, s->warnings, err)) &&
	       snapshot_read(s, packed ? *unpacked : input->snapshot, s->arena, s->warnings, err);
}

// One of sentry-native's backends sends its own list of frames as well as a dump.
static bool fall_back_on_event(struct snapshot *s, const struct crash_input *input,
			       const struct error *cause)
{
	struct bytes event = metadata_file(input, UNSPOOL_SENTRY_EVENT);
	if (cause->code == ERR_NO_MEMORY || !unspool_is_native_event(event))
		return false;
	warn(s->warnings, "the frames are the Sentry event's, as the dump cannot be read: %s",
	     cause->message);
	snapshot_deinit(s);
	return snapshot_read(s, event, s->arena, s->warnings, &(struct error){ 0 });
}

// The caller's first warning is of what befell the snapshot on its way, and is often the cause.
static void add_cause(const struct crash_input *input, struct error *err)
{
	struct error own = *err;
	if (input->warning_count > 0)
		error_set(err, own.code, "%s; %s", own.message, input->warnings[0]);
}

bool unspool_process(struct unspool *processor, const struct crash_input *input,
		     struct json_writer *report, struct crash_summary *summary, struct error *err)
{
	arena_reset(&processor->arena);
	image_cache_trim(&processor->images);
	struct warnings warnings = { .arena = &processor->arena };
	struct snapshot snapshot = { .arena = &processor->arena, .warnings = &warnings };
	struct bytes unpacked = { 0 };
	bool ok = read_snapshot(&snapshot, input, &unpacked, err) ||
		  fall_back_on_event(&snapshot, input, err);
	*summary = (struct crash_summary){ .is_damaged = warnings.count > 0 };
	for (size_t i = 0; i < input->warning_count; i++)
		warn(&warnings, "%s", input->warnings[i]);

	struct metadata metadata;
	metadata_read(&metadata, &snapshot, input);
	if (ok) {
		ok = walk_and_report(processor, input, &snapshot, &metadata, report, summary) ||
		     error_no_memory(err);
	} else {
		summarize_annotations(&snapshot, input, &metadata, summary);
		add_cause(input, err);
	}
	metadata_deinit(&metadata);
	snapshot_deinit(&snapshot);
	file_unmap(&unpacked);
	return ok;
}
