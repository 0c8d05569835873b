// unspool tables: a binary's unwind rules, as the walker sees them.
#include "clients/cli/tables/tables.h"

#include "base/file.h"
#include "clients/cli/addresses.h"
#include "clients/cli/commands.h"
#include "clients/cli/terminal.h"
#include "packages/converter.h"
#include "packages/unpack.h"
#include "unwind/emit/emit.h"
#include "unwind/index/build.h"
#include "unwind/tables/tables.h"

#include <unistd.h>

#define DEFAULT_SFRAME_VERSION 2

struct arguments {
	const char *at, *only, *emit, *output, *sframe_version;
	bool json, missing, derived;
	string_list with;
};

// What the arguments ask for.
struct request {
	enum {
		LIST_RULES,
		SHOW_ONE_RULE,
		LIST_MISSING,
		EMIT
	} job;
	struct build_options build;
	bool json;
	uint64_t address;
	struct emit_request emit;
};

// ".debug_frame" and "debug-frame" are both debug_frame.
static bool names_table(const char *text, enum rule_source source)
{
	const char *name = rule_source_name(source);
	for (text += *text == '.'; *name && *name == (*text == '-' ? '_' : *text); text++)
		name++;
	return !*name && !*text;
}

static unsigned parse_source(const struct usage *usage, const char *text)
{
	for (unsigned source = 0; source < SOURCE_COUNT; source++)
		if ((ALL_SOURCES >> source & 1) && names_table(text, source))
			return 1u << source;
	usage_fail(usage,
		   "--only takes eh_frame, debug_frame, sframe, exidx, gopclntab or breakpad, not "
		   "'%s'",
		   text);
}

static struct emit_request parse_emit(const struct usage *usage, const struct arguments *given)
{
	struct emit_request request = { EMIT_SFRAME, DEFAULT_SFRAME_VERSION, given->derived,
					given->output };
	if (names_table(given->emit, SOURCE_DEBUG_FRAME))
		request.format = EMIT_DEBUG_FRAME;
	else if (strcmp(given->emit, "sym") == 0)
		request.format = EMIT_SYM;
	else if (!names_table(given->emit, SOURCE_SFRAME))
		usage_fail(usage, "--emit takes sframe, debug-frame or sym, not '%s'", given->emit);

	const char *version = given->sframe_version;
	if (version && request.format != EMIT_SFRAME)
		usage_fail(usage, "--sframe-version goes with --emit sframe");
	if (version && (version[0] < '1' || version[0] > '0' + LATEST_SFRAME_VERSION || version[1]))
		usage_fail(usage, "--sframe-version takes 1, 2 or 3, not '%s'", version);
	if (version)
		request.sframe_version = (unsigned)(version[0] - '0');

	if (request.output && strcmp(request.output, "-") == 0)
		request.output = NULL;
	if (!request.output && request.format != EMIT_SYM && isatty(STDOUT_FILENO))
		usage_fail(usage, "an ELF file is not for a terminal; name a file with --output");
	return request;
}

static struct request parse_request(const struct usage *usage, const struct arguments *given)
{
	if ((given->at != NULL) + given->missing + (given->emit != NULL) > 1)
		usage_fail(usage, "choose one of --at, --missing and --emit");
	if (!given->emit && (given->output || given->sframe_version))
		usage_fail(usage, "--output and --sframe-version go with --emit");
	if (given->emit && given->json)
		usage_fail(usage, "--emit writes a file, so it takes no --json");
	struct emit_request emit =
		given->emit ? parse_emit(usage, given) : (struct emit_request){ 0 };
	return (struct request){
		.job = given->emit	? EMIT
		       : given->at	? SHOW_ONE_RULE
		       : given->missing ? LIST_MISSING
					: LIST_RULES,
		.build = { .threads = 1,
			   .sources = given->only ? parse_source(usage, given->only) : ALL_SOURCES,
			   .skip_lines = emit.format != EMIT_SYM,
			   .read_code = given->derived },
		.json = given->json,
		.address = given->at ? address_parse(usage, given->at) : 0,
		.emit = emit,
	};
}

static bool serve(const struct binary *binary, const struct request *request)
{
	const struct index *index = binary->index;
	complain_of_damage(index, binary->path);
	if (index->arch && request->job == LIST_MISSING)
		return print_missing(binary, request->json, false);
	if (index->rows.count == 0 && request->build.sources != ALL_SOURCES) {
		complain("%s: there are no unwind tables of that kind", binary->path);
		return false;
	}
	if (index->arch && request->job == LIST_RULES) {
		print_rules(binary, request->json);
		if (!request->json && !print_missing(binary, false, true))
			return false;
	}
	if (index->rows.count == 0 && request->emit.format != EMIT_SYM) {
		complain("%s: there are no unwind tables to %s", binary->path,
			 request->job == EMIT ? "write" : "show");
		return false;
	}
	if (request->job == SHOW_ONE_RULE)
		return print_rule_at(binary, request->address, request->json);
	return request->job != EMIT || emit_table(binary, request->emit);
}

static void complain_of_refusal(struct bytes file, const char *path, struct arena *arena,
				const struct error *err)
{
	struct file_type type = unspool_file_type(file);
	if (type.kind == FILE_FOREIGN)
		complain("%s: this is %s; give what this makes of it: %s", path, type.description,
			 converter_command(arena, path));
	else if (needs_unpacking(type.kind))
		complain("%s: this looks like %s; unpack it first", path, type.description);
	else
		complain("%s: %s", path, err->message);
}

// The first file is the module. Each of the others must be of the same build, or a companion.
static bool map_files(const string_list *paths, struct bytes *files, struct arena *arena)
{
	const char *family = NULL;
	for (size_t i = 0; i < paths->count; i++) {
		const char *path = paths->items[i];
		struct object_summary summary;
		struct error err;
		if (!file_map(path, &files[i], &err) ||
		    !unspool_describe(files[i], path, arena, &summary, &err)) {
			complain_of_refusal(files[i], path, arena, &err);
			return false;
		}
		if (i == 0) {
			family = summary.family;
		} else if (family && summary.family && !form_is_companion(summary.form) &&
			   strcmp(family, summary.family) != 0) {
			complain("%s: this is of another build than %s", path, paths->items[0]);
			return false;
		}
	}
	return true;
}

// A Breakpad file leaves the object empty.
static bool read_object(struct binary *binary, struct bytes file, const struct request *request,
			struct arena *arena, struct error *err)
{
	if (unspool_file_type(file).kind != FILE_BREAKPAD)
		return object_read(&binary->object, file, arena, err);
	return request->job != EMIT ||
	       error_set(err, ERR_WRONG_KIND,
			 "--emit needs an ELF file; name the binary, and add this with --with");
}

static bool serve_files(const string_list *paths, const struct request *request)
{
	struct binary binary = { .path = paths->items[0], .inputs = paths };
	struct arena arena = { 0 };
	struct buffer compiled = { 0 };
	struct bytes *files = arena_array(&arena, paths->count, sizeof *files);
	if (files && map_files(paths, files, &arena)) {
		struct error err;
		if (read_object(&binary, files[0], request, &arena, &err) &&
		    index_build(files, paths->count, request->build, &compiled, &err))
			binary.index = unspool_open_index(buffer_bytes(&compiled), &err);
		if (!binary.index)
			complain("%s: %s", binary.path, err.message);
	}
	bool ok = binary.index && serve(&binary, request);
	unspool_close_index(binary.index);
	buffer_deinit(&compiled);
	for (size_t i = 0; files && i < paths->count; i++)
		file_unmap(&files[i]);
	arena_deinit(&arena);
	return ok;
}

int command_tables(int argc, char **argv)
{
	struct arguments given = { 0 };
	const struct usage usage = {
		.command = "unspool tables",
		.operands = "FILE",
		.about = "Prints a binary's unwind rules: how to find the canonical frame address "
			 "(cfa), and\n"
			 "from it the caller's registers. [x] is the word at x. The functions that "
			 "have no\n"
			 "rules come last.",
		.options =
			(const struct option_spec[]){
				{ "at", "ADDRESS", "print just the rule at this address, in hex",
				  .text = &given.at },
				{ "missing", NULL, "print just the functions that have no rules",
				  .flag = &given.missing },
				{ "only", "TABLE",
				  "read just eh_frame, debug_frame, sframe, exidx, gopclntab or "
				  "breakpad",
				  .text = &given.only },
				{ "derived", NULL,
				  "add rules guessed from the code, where tables have none",
				  .flag = &given.derived },
				{ "with", "FILE",
				  "also read its debug file, or a dwz, .dwo or .dwp file",
				  .list = &given.with },
				{ "json", NULL, "print a line of JSON for each rule",
				  .flag = &given.json },
				{ "emit", "FORMAT",
				  "write the rules as sframe, debug-frame or Breakpad's sym",
				  .text = &given.emit },
				{ "output", "FILE",
				  "where --emit writes (default: standard output)",
				  .text = &given.output },
				{ "sframe-version", "N", "1, 2 or 3 (default: 2)",
				  .text = &given.sframe_version },
				{ 0 },
			},
		.min_operands = 1,
		.max_operands = 1,
	};
	int first = options_parse(&usage, argc, argv);
	struct request request = parse_request(&usage, &given);
	string_list paths = { 0 };
	vector_push(&paths, argv[first]);
	vector_each(path, &given.with)
		vector_push(&paths, *path);
	bool ok = !paths.failed && serve_files(&paths, &request);
	vector_deinit(&paths);
	vector_deinit(&given.with);
	return ok ? EXIT_DONE : EXIT_FAILED;
}
