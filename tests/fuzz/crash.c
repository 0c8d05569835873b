// From a snapshot, and whatever came with it, to a report.
#include "tests/fuzz/shelf.h"

#define RECEIVED 1800000000

struct crash {
	struct crash_input input;
	struct annotation annotations[MAX_MEMBERS];
	struct metadata_file attachments[MAX_MEMBERS];
	struct grouping_rules *rules;
	struct arena arena;
};

// Parsing them takes longer than most crashes do.
static const struct grouping_rules *built_in_rules(void)
{
	static struct grouping_rules *rules;
	return rules
		       ?: (rules = unspool_parse_rules((struct bytes){ 0 }, "",
						       &(struct error){ 0 }));
}

static void add_member(struct crash *crash, const struct input_member *member)
{
	const char *name = member->name;
	if (strcmp(name, "rules") == 0 && !crash->rules)
		crash->rules = unspool_parse_rules(member->contents, name, &(struct error){ 0 });
	else if (name[0] == '=' && name[1])
		crash->annotations[crash->input.annotation_count++] =
			(struct annotation){ name + 1,
					     arena_string(&crash->arena, member->contents) };
	else if (unspool_reads_attachment(name))
		crash->attachments[crash->input.metadata_count++] =
			(struct metadata_file){ .name = name, .contents = member->contents };
}

static void check_pairs(const struct annotation *pairs, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		require(pairs[i].key && pairs[i].value);
		require_utf8(pairs[i].key);
		require_utf8(pairs[i].value);
	}
}

static void check_summary(const struct crash_summary *summary)
{
	const char *texts[] = { summary->signature,  summary->product,	 summary->version,
				summary->install_id, summary->report_id, summary->message };
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		require_utf8(texts[i]);
	check_pairs(summary->annotations, summary->annotation_count);
	check_pairs(summary->traits, summary->trait_count);
	require(summary->wanted_count <= UNSPOOL_MAX_WANTED);
	for (size_t i = 0; i < summary->wanted_count; i++)
		require(strlen(summary->wanted[i].debug_id) > 0);
}

// Empty if the crash is refused.
static struct buffer report_on(struct unspool *processor, const struct crash_input *input)
{
	struct buffer report = { 0 };
	struct json_writer w = { .out = &report };
	struct crash_summary summary;
	struct error err;
	jw_object(&w, NULL);
	if (unspool_process(processor, input, &w, &summary, &err)) {
		jw_end_object(&w);
		require(summary.signature && report.size <= UNSPOOL_MAX_REPORT_SIZE);
		require_json(buffer_bytes(&report));
	} else {
		require_fair_refusal(&err);
		buffer_deinit(&report);
	}
	check_summary(&summary);
	return report;
}

void unwind_crash(const struct input *input, struct shelf *shelf)
{
	struct crash crash = { .input = {
				       .snapshot = input->members[0].contents,
				       .max_size = MIB,
				       .symbols = shelf_source(shelf),
				       .received = RECEIVED,
				       .annotations = crash.annotations,
				       .metadata = crash.attachments,
			       } };
	for (size_t i = 1; i < input->count; i++)
		add_member(&crash, &input->members[i]);
	crash.input.rules = crash.rules ?: built_in_rules();

	struct unspool *processor = unspool_create();
	struct buffer report = report_on(processor, &crash.input);
	if (is_turn(input, 0)) {
		// What a processor has cached must make no difference.
		struct buffer again = report_on(processor, &crash.input);
		require(bytes_equal(buffer_bytes(&report), buffer_bytes(&again)));
		buffer_deinit(&again);
	}
	buffer_deinit(&report);
	unspool_destroy(processor);
	unspool_free_rules(crash.rules);
	arena_deinit(&crash.arena);
}

void fuzz_crash(const struct input *input)
{
	struct shelf shelf = { 0 };
	shelf_fill(&shelf, input);
	unwind_crash(input, &shelf);
	shelf_deinit(&shelf);
}
