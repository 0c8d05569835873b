// unspool walk: the server's processing, here and now.
#include "base/file.h"
#include "base/pages.h"
#include "clients/cli/backtrace.h"
#include "clients/cli/commands.h"
#include "clients/cli/tally.h"
#include "clients/cli/terminal.h"
#include "clients/cli/walker.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>

struct batch {
	struct walker walker;
	struct backlog backlog;
	bool json, prints_backtraces, explains;
	// print_backtrace swaps jansson's allocator, so no walk may run meanwhile.
	pthread_rwlock_t jansson;

	struct tally tally;
	size_t done, walked, failed, lacking_symbols;
};

static void walk_entry(void *context, size_t item, unsigned worker, void *walk)
{
	struct batch *batch = context;
	pthread_rwlock_rdlock(&batch->jansson);
	walker_run(&batch->walker, worker, &batch->backlog.entries.items[item], walk);
	pthread_rwlock_unlock(&batch->jansson);
}

static bool print_in_full(struct batch *batch, const char *path, struct walk *walk)
{
	pthread_rwlock_wrlock(&batch->jansson);
	if (batch->walked > 0)
		end_line();
	if (batch->walker.is_batch) {
		print(STYLE_STRONG, "==> %s", path);
		end_line();
	}
	bool ok = (batch->explains ? print_explained_backtrace
				   : print_backtrace)(buffer_bytes(&walk->report), &walk->err);
	pthread_rwlock_unlock(&batch->jansson);
	return ok;
}

static bool print_walk(struct batch *batch, const char *path, struct walk *walk)
{
	if (batch->prints_backtraces && !batch->json)
		return print_in_full(batch, path, walk);
	hold_terminal();
	if (batch->json) {
		fwrite(walk->report.data, 1, walk->report.size, stdout);
	} else {
		print(STYLE_PLACE, "%s  ", path);
		if (*walk->product)
			print(STYLE_FAINT, "%s%s%s  ", walk->product, *walk->version ? " " : "",
			      walk->version);
		print(STYLE_STRONG, "%s", walk->signature);
	}
	end_line();
	release_terminal();
	return true;
}

static void tell_progress(void *context)
{
	const struct batch *batch = context;
	if (batch->walker.is_batch)
		show_progress("[%zu/%zu] walking", batch->done, batch->backlog.entries.count);
}

static void take_walk(void *context, size_t item, void *result)
{
	struct batch *batch = context;
	struct walk *walk = result;
	const struct backlog_entry *entry = &batch->backlog.entries.items[item];
	if (walk->err.code == ERR_NONE && print_walk(batch, entry->path, walk)) {
		tally_add(&batch->tally, walk->product, walk->signature, entry->path);
		batch->walked++;
		batch->lacking_symbols += walk->lacks_symbols;
	} else if (!entry->is_named && walk->err.code == ERR_WRONG_KIND) {
		backlog_pass_over(entry, walk->err.message);
	} else {
		complain("%s: %s", entry->path, walk->err.message);
		batch->failed++;
	}
	walk_deinit(walk);
	batch->done++;
	tell_progress(batch);
}

static void print_summary(struct batch *batch)
{
	end_line();
	tally_print(&batch->tally);
	end_line();
	size_t groups = batch->tally.groups.count;
	print(STYLE_STRONG, "%zu crash%s in %zu group%s", batch->walked,
	      batch->walked == 1 ? "" : "es", groups, groups == 1 ? "" : "s");
	if (batch->failed)
		print(STYLE_ALARM, ", %zu failed", batch->failed);
	if (batch->lacking_symbols)
		print(STYLE_CAUTION, "; symbols are missing for %zu (give them with --symbols)",
		      batch->lacking_symbols);
	end_line();
}

// A crash takes about this much of the heap, whose pages would otherwise come a fault at a time.
// Over a batch, malloc's own thresholds do better.
static void prepare_heap(void)
{
	const size_t usual_size = 256 * KIB;
	mallopt(M_MMAP_THRESHOLD, (int)HUGE_PAGE_SIZE);
	mallopt(M_TRIM_THRESHOLD, (int)HUGE_PAGE_SIZE);
	void *heap = malloc(usual_size);
	if (heap)
		pages_prepare(heap, usual_size);
	free(heap);
}

static bool walk_all(struct batch *batch, char **operands, unsigned jobs)
{
	bool ok = backlog_list(&batch->backlog, operands);
	batch->walker.is_batch = operands[1] || batch->backlog.has_folder;
	if (!batch->walker.is_batch)
		prepare_heap();
	batch->prints_backtraces |= batch->explains || !batch->backlog.has_folder;
	if (!pipeline_run(&(struct pipeline){ batch->backlog.entries.count, jobs,
					      sizeof(struct walk), walk_entry, take_walk,
					      tell_progress, batch })) {
		complain("out of memory");
		return false;
	}
	end_progress();
	ok &= batch->failed == 0;
	if (batch->walked > 0 && batch->backlog.has_folder && !batch->json)
		print_summary(batch);
	if (ok && batch->walked == 0)
		complain("found no minidump, core file or JSON snapshot there");
	return ok && batch->walked > 0;
}

// Complains and returns NULL on failure.
static struct grouping_rules *read_rules(const char *path)
{
	struct bytes text;
	struct error err;
	if (!file_map(path, &text, &err)) {
		complain("%s: %s", path, err.message);
		return NULL;
	}
	struct grouping_rules *rules = unspool_parse_rules(text, path, &err);
	if (!rules)
		complain("%s", err.message);
	file_unmap(&text);
	return rules;
}

static bool attach_all(struct walker *walker, const string_list *paths)
{
	struct error err;
	vector_each(path, paths) {
		if (!walker_attach(walker, *path, &err)) {
			complain("%s: %s", *path, err.message);
			return false;
		}
	}
	return true;
}

int command_walk(int argc, char **argv)
{
	struct batch batch = { .jansson = PTHREAD_RWLOCK_INITIALIZER };
	const char *jobs = NULL, *rules_path = NULL;
	string_list attachments = { 0 };
	const struct option_spec options[] = {
		LOCAL_SYMBOLS_OPTIONS(&batch.walker.symbols),
		{ "attach", "FILE",
		  "a perf map or a jitdump, to name generated code; may be repeated",
		  .list = &attachments },
		{ "grouping-rules", "FILE", "rules for signatures, to add to the built-in ones",
		  "UNSPOOL_GROUPING_RULES", .text = &rules_path },
		{ "explain", NULL, "say why each frame is in the signature, or is not",
		  .flag = &batch.explains },
		{ "full", NULL, "print the backtrace of each crash in a folder",
		  .flag = &batch.prints_backtraces },
		{ "jobs", "N", "how many to walk at once (default: one for each CPU)",
		  .text = &jobs },
		{ "json", NULL, "print each report as a line of JSON", .flag = &batch.json },
		{ 0 },
	};
	const struct usage usage = {
		.command = "unspool walk",
		.operands = "PATH...",
		.about = "Prints the backtrace of each minidump, core file or JSON snapshot. For a "
			 "folder\n"
			 "it prints a line for each, and then their groups. This machine's own "
			 "binaries\n"
			 "and debug files are found by build id.",
		.options = options,
		.min_operands = 1,
		.max_operands = SIZE_MAX,
	};
	char **operands = argv + options_parse(&usage, argc, argv);
	unsigned threads =
		jobs ? (unsigned)options_count(&usage, "--jobs", jobs, MAX_PARALLEL_THREADS)
		     : parallel_width();
	struct grouping_rules *rules = rules_path ? read_rules(rules_path) : NULL;
	batch.walker.rules = rules;
	bool ok = (rules || !rules_path) && attach_all(&batch.walker, &attachments) &&
		  local_symbols_start(&batch.walker.symbols, &usage) &&
		  walk_all(&batch, operands, threads);

	vector_deinit(&attachments);
	tally_deinit(&batch.tally);
	backlog_deinit(&batch.backlog);
	walker_deinit(&batch.walker);
	unspool_free_rules(rules);
	return ok ? EXIT_DONE : EXIT_FAILED;
}
