// Drawn from the JSON, so that a crash reads the same from a server as from `unspool walk`.
#include "clients/cli/backtrace.h"

#include "base/arena.h"
#include "base/interner.h"
#include "clients/cli/cells.h"
#include "clients/cli/explanation.h"
#include "clients/cli/members.h"
#include "clients/cli/stack_text.h"
#include "clients/cli/terminal.h"

#define MAX_BREADCRUMBS_SHOWN 10

// Worker pools have many threads in one place, and each such stack is printed once.
struct seen_stacks {
	struct interner stacks;
	VECTOR(intmax_t) first_thread; // in the same order
};

static void print_group(const json_t *group)
{
	if (!member_number(group, "id"))
		return;
	struct buffer status = { 0 };
	append_status(&status, group);
	print(STYLE_FAINT, ", group %jd, %s", member_number(group, "id"), buffer_string(&status));
	buffer_deinit(&status);
}

static void print_headline(const json_t *report)
{
	const json_t *crash = json_object_get(report, "crash_info");
	print(STYLE_ALARM, "%s", member_text(crash, "type") ?: "Snapshot");
	if (member_text(crash, "address"))
		print(STYLE_PLAIN, " at 0x%jx", member_address(crash, "address"));
	print(STYLE_PLAIN, " in ");
	print(STYLE_STRONG, "%s", member_text(report, "signature") ?: "");
	end_line();

	const json_t *system = json_object_get(report, "system_info");
	const json_t *annotations = json_object_get(report, "annotations");
	const char *product = member_text(annotations, "product"),
		   *version = member_text(annotations, "version");
	if (product)
		print(STYLE_FAINT, "%s%s%s, ", product, version ? " " : "", version ?: "");
	if (member_number(report, "pid"))
		print(STYLE_FAINT, "pid %jd, ", member_number(report, "pid"));
	print(STYLE_FAINT, "%s on %s", member_text(system, "os") ?: "?",
	      member_text(system, "cpu_arch") ?: "?");
	if (member_text(report, "crashed_at"))
		print(STYLE_FAINT, ", %s", member_text(report, "crashed_at"));
	end_line();
	if (member_text(report, "id")) {
		print(STYLE_FAINT, "id %s", member_text(report, "id"));
		print_group(json_object_get(report, "group"));
		end_line();
	}
}

static void print_diagnosis(const json_t *diagnosis)
{
	const char *summary = member_text(diagnosis, "summary");
	if (!summary)
		return;
	end_line();
	struct bytes message = bytes_of_string(member_text(diagnosis, "message") ?: "");
	print(STYLE_CAUTION, "%s%s", summary, message.size > 0 ? ":" : ".");
	end_line();
	while (message.size > 0) {
		struct bytes line = bytes_take_until(&message, '\n');
		print(STYLE_PLAIN, "  %.*s", (int)line.size,
		      line.size ? (const char *)line.data : "");
		end_line();
	}
}

// Returns the id of an earlier thread with the same stack, or -1.
static intmax_t earlier_twin(struct seen_stacks *seen, const json_t *thread)
{
	struct buffer key = { 0 };
	size_t i;
	const json_t *frame;
	json_array_foreach(json_object_get(thread, "frames"), i, frame)
		buffer_text(&key, member_text(frame, "pc") ?: "");
	buffer_printf(&key, " %s %jd", member_text(thread, "stop_reason") ?: "",
		      member_number(thread, "frames_omitted"));
	uint32_t number = intern(&seen->stacks, buffer_bytes(&key));
	bool reliable = i > 0 && !key.failed && !seen->stacks.failed && !seen->first_thread.failed;
	buffer_deinit(&key);
	if (number < seen->first_thread.count)
		return reliable ? seen->first_thread.items[number] : -1;
	vector_push(&seen->first_thread, member_number(thread, "thread_id"));
	return -1;
}

static void print_thread(struct seen_stacks *seen, const json_t *thread, const char *role,
			 bool *after_twin)
{
	intmax_t twin = earlier_twin(seen, thread);
	if (twin < 0 || !*after_twin)
		end_line();
	*after_twin = twin >= 0;
	print(STYLE_STRONG, "Thread %jd", member_number(thread, "thread_id"));
	if (member_text(thread, "thread_name"))
		print(STYLE_STRONG, " \"%s\"", member_text(thread, "thread_name"));
	if (role)
		print(STYLE_ALARM, " %s", role);
	if (twin >= 0)
		print(STYLE_FAINT, ": the same stack as thread %jd", twin);
	end_line();
	if (twin < 0)
		print_stack(thread);
}

static void print_threads(const json_t *report)
{
	struct seen_stacks seen = { 0 };
	bool after_twin = false;
	const json_t *crashing = json_object_get(report, "crashing_thread"), *thread;
	const char *type = member_text(json_object_get(report, "crash_info"), "type") ?: "";
	if (json_is_object(crashing))
		print_thread(&seen, crashing,
			     strcmp(type, "DUMP_REQUESTED") == 0 ? "asked for the dump" : "crashed",
			     &after_twin);
	size_t i;
	json_array_foreach(json_object_get(report, "threads"), i, thread)
		if (!json_is_object(crashing) ||
		    (intmax_t)i != member_number(crashing, "threads_index"))
			print_thread(&seen, thread, NULL, &after_twin);
	interner_deinit(&seen.stacks);
	vector_deinit(&seen.first_thread);
}

// Starts an item of a list, and the list itself before its first.
static void begin_item(const char **heading)
{
	if (*heading) {
		end_line();
		print(STYLE_STRONG, "%s", *heading);
		end_line();
	}
	*heading = NULL;
	print(STYLE_PLAIN, "  ");
}

static void print_annotations(const json_t *report)
{
	const char *heading = "Annotations", *key;
	json_t *value;
	json_object_foreach(json_object_get(report, "annotations"), key, value) {
		if (strcmp(key, "product") == 0 || strcmp(key, "version") == 0)
			continue;
		begin_item(&heading);
		const char *text = json_string_value(value) ?: "";
		print(STYLE_FAINT, "%s: ", key);
		print(STYLE_PLAIN, "%.200s%s", text, strlen(text) > 200 ? "..." : "");
		end_line();
	}
}

static void print_breadcrumbs(const json_t *report)
{
	const json_t *crumbs = json_object_get(report, "breadcrumbs");
	size_t count = json_array_size(crumbs), shown = min_u64(count, MAX_BREADCRUMBS_SHOWN);
	const char *heading = shown < count ? "The last breadcrumbs" : "Breadcrumbs";
	for (size_t i = count - shown; i < count; i++) {
		const json_t *crumb = json_array_get(crumbs, i);
		begin_item(&heading);
		print(STYLE_FAINT, "%-19.19s  %.40s  ", member_text(crumb, "timestamp") ?: "",
		      member_text(crumb, "category") ?: member_text(crumb, "type") ?: "-");
		print(STYLE_PLAIN, "%.200s", member_text(crumb, "message") ?: "");
		end_line();
	}
}

// A stripped binary gives tables but few names, and is worth mentioning just like an absent one.
static void list_nameless_modules(const json_t *report, struct interner *modules)
{
	size_t i, j;
	const json_t *thread, *frame;
	json_array_foreach(json_object_get(report, "threads"), i, thread)
		json_array_foreach(json_object_get(thread, "frames"), j, frame)
			if (!member_text(frame, "function") && member_text(frame, "module"))
				intern(modules, bytes_of_string(member_text(frame, "module")));
}

// Elsewhere a code id names only the executable, and symbols go by the debug id.
static bool has_build_ids(const json_t *report)
{
	const char *os = member_text(json_object_get(report, "system_info"), "os") ?: "";
	return strcmp(os, "Linux") == 0 || strcmp(os, "Android") == 0;
}

static void print_wanted_module(const json_t *module, bool by_build_id, bool is_stripped)
{
	const char *name = member_text(module, "filename") ?: "",
		   *debug_file = member_text(module, "debug_file") ?: name,
		   *code_id = member_text(module, "code_id"),
		   *debug_id = member_text(module, "debug_id"),
		   *other_build = member_text(module, "other_build_id");
	print(STYLE_PLAIN, "%s", name);
	if (strcmp(debug_file, name) != 0)
		print(STYLE_PLAIN, "  %s", debug_file);
	if (code_id && (by_build_id || !debug_id))
		print(STYLE_FAINT, "  %s id %s", by_build_id ? "build" : "code", code_id);
	else if (debug_id)
		print(STYLE_FAINT, "  debug id %s", debug_id);
	if (other_build)
		print(STYLE_CAUTION, "  (the %s of that name is of another build, %s)",
		      is_stripped ? "debug file" : "file", other_build);
	else if (is_stripped)
		print(STYLE_PLAIN, "  (its debug file)");
	end_line();
}

static void print_missing_symbols(const json_t *report)
{
	const char *heading = member_text(report, "id")
				      ? "Missing symbols (send them with `unspool symbols upload`)"
				      : "Missing symbols (give them with --symbols)";
	if (json_is_true(json_object_get(report, "dump_has_expired")))
		heading = "Missing symbols (too late for this crash, whose dump has expired)";
	struct interner nameless = { 0 };
	list_nameless_modules(report, &nameless);
	size_t nameless_count = interned_count(&nameless), i;
	const json_t *module;
	json_array_foreach(json_object_get(report, "modules"), i, module) {
		const char *name = member_text(module, "filename") ?: "";
		bool is_absent = json_is_true(json_object_get(module, "missing_symbols"));
		bool is_stripped = json_is_true(json_object_get(module, "loaded_symbols")) &&
				   intern(&nameless, bytes_of_string(name)) < nameless_count;
		if (!is_absent && !is_stripped)
			continue;
		begin_item(&heading);
		print_wanted_module(module, has_build_ids(report), is_stripped);
	}
	interner_deinit(&nameless);
}

static const char *module_called(const json_t *report, const char *debug_id)
{
	size_t i;
	const json_t *module;
	json_array_foreach(json_object_get(report, "modules"), i, module)
		if (strcmp(member_text(module, "debug_id") ?: "", debug_id) == 0)
			return member_text(module, "filename");
	return NULL;
}

static void print_lost_modules(const json_t *report)
{
	const char *heading = "Kept as it was, until these are uploaded again";
	size_t i;
	const json_t *lost;
	json_array_foreach(json_object_get(report, "lost_modules"), i, lost) {
		const char *id = json_string_value(lost) ?: "", *name = module_called(report, id);
		begin_item(&heading);
		print(STYLE_PLAIN, "%s", name ?: id);
		if (name)
			print(STYLE_FAINT, "  debug id %s", id);
		end_line();
	}
}

static void print_notes(const json_t *report)
{
	const char *heading = "Attachments";
	size_t i;
	const json_t *item;
	json_array_foreach(json_object_get(report, "attachments"), i, item) {
		begin_item(&heading);
		print(STYLE_PLAIN, "%s", member_text(item, "name") ?: "");
		print(STYLE_FAINT, "  %jd bytes", member_number(item, "size"));
		end_line();
	}

	print_missing_symbols(report);
	print_lost_modules(report);

	heading = "Warnings";
	json_array_foreach(json_object_get(report, "warnings"), i, item) {
		begin_item(&heading);
		print(STYLE_CAUTION, "%s", json_string_value(item) ?: "");
		end_line();
	}
}

static void print_unprocessed(const json_t *crash)
{
	const char *why = member_text(crash, "error");
	print(STYLE_STRONG, "Crash %s", member_text(crash, "id") ?: "");
	if (strcmp(member_text(crash, "state") ?: "", "dropped") == 0)
		print(STYLE_CAUTION, " came over quota, and was only counted, in %s",
		      member_text(crash, "signature") ?: "its group");
	else if (why)
		print(STYLE_CAUTION, " is stored, but could not be processed: %s", why);
	else
		print(STYLE_PLAIN, " is stored, and is waiting to be processed");
	end_line();
}

// A report is thousands of small values that are all dropped at once, and with malloc that takes
// longer than the walk did.
static struct arena parsed;

static void *allocate_parsed(size_t size)
{
	return arena_array(&parsed, size, 1);
}

static void keep_parsed(void *memory)
{
	(void)memory;
}

static bool print_report(struct bytes text, bool explains, struct error *err)
{
	json_set_alloc_funcs(allocate_parsed, keep_parsed);
	json_t *report = json_loadb((const char *)text.data, text.size, JSON_ALLOW_NUL, NULL);
	json_set_alloc_funcs(malloc, free);
	bool has_threads = json_object_get(report, "threads"),
	     has_state = json_object_get(report, "state");
	if (has_threads) {
		print_headline(report);
		print_diagnosis(json_object_get(report, "diagnosis"));
		if (explains)
			print_explanation(report);
		print_threads(report);
		print_annotations(report);
		print_breadcrumbs(report);
		print_notes(report);
	} else if (has_state) {
		print_unprocessed(report);
	}
	arena_deinit(&parsed);
	return has_threads || has_state ||
	       error_set(err, ERR_MALFORMED, "the answer is not a crash report");
}

bool print_backtrace(struct bytes report, struct error *err)
{
	return print_report(report, false, err);
}

bool print_explained_backtrace(struct bytes report, struct error *err)
{
	return print_report(report, true, err);
}
