#include "server/commands.h"

#include "base/json_writer.h"
#include "base/log.h"
#include "base/text.h"
#include "store/backup/backup.h"
#include "store/check/check.h"
#include "store/cluster/migration.h"

#include <inttypes.h>
#include <stdio.h>

// Returns whether all that has been printed so far got out.
static bool print_line(struct buffer *line)
{
	static bool has_failed;
	buffer_byte(line, '\n');
	bool ok = !line->failed && fwrite(line->data, line->size, 1, stdout) == 1 &&
		  fflush(stdout) == 0;
	if (!ok && !has_failed)
		log_error("cannot write to standard output");
	has_failed |= !ok;
	buffer_deinit(line);
	return !has_failed;
}

static void append_count(struct buffer *line, uint64_t count, const char *one, const char *many)
{
	buffer_printf(line, "%" PRIu64 " %s", count, count == 1 ? one : many);
}

static void append_size(struct buffer *line, uint64_t size)
{
	bool is_large = size >= GIB;
	buffer_printf(line, "%.1f %s", (double)size / (double)(is_large ? GIB : MIB),
		      is_large ? "GiB" : "MiB");
}

static int fail(const struct error *err)
{
	log_error("%s", err->message);
	return EXIT_FAILED;
}

// Backups

static void write_transfer(struct buffer *line, const struct backup_summary *summary)
{
	struct json_writer w = { .out = line };
	jw_object(&w, NULL);
	jw_uint(&w, "crashes", (uint64_t)summary->crashes);
	jw_uint(&w, "symbol_files", (uint64_t)summary->symbol_files);
	jw_uint(&w, "catalog_size", summary->catalog_size);
	jw_uint(&w, "copied_files", summary->copied_files);
	jw_uint(&w, "copied_size", summary->copied_size);
	jw_uint(&w, "removed_files", summary->removed_files);
	jw_uint(&w, "lost_files", summary->lost_files);
	jw_end_object(&w);
}

static void describe_transfer(struct buffer *line, const char *destination,
			      const struct backup_summary *summary)
{
	text_append_printable(line, bytes_of_string(destination));
	buffer_text(line, " holds ");
	append_count(line, (uint64_t)summary->crashes, "crash and ", "crashes and ");
	append_count(line, (uint64_t)summary->symbol_files, "symbol file", "symbol files");
	buffer_text(line, ": copied the catalog (");
	append_size(line, summary->catalog_size);
	buffer_text(line, ") and ");
	append_count(line, summary->copied_files, "file (", "files (");
	append_size(line, summary->copied_size);
	buffer_byte(line, ')');
	if (summary->removed_files > 0)
		buffer_printf(line, ", and removed %" PRIu64, summary->removed_files);
	if (summary->lost_files > 0)
		buffer_printf(line, "; it LACKS %" PRIu64 " that the source has lost",
			      summary->lost_files);
}

static int end_transfer(const struct command_request *request, const char *destination,
			const struct backup_summary *summary)
{
	struct buffer line = { 0 };
	if (request->json)
		write_transfer(&line, summary);
	else
		describe_transfer(&line, destination, summary);
	return print_line(&line) && summary->lost_files == 0 ? EXIT_DONE : EXIT_FAILED;
}

static int run_backup(const struct command_request *request)
{
	// A folder that has been moved is still whole, and its backup would seem to be the store's.
	if (*(getenv("UNSPOOL_DATABASE") ?: ""))
		usage_fail(
			&(struct usage){ .command = "unspoold backup" },
			"UNSPOOL_DATABASE is set, and this copies only a folder; back up a shared "
			"store with the tools of PostgreSQL and S3");
	const struct store_settings *store = &request->settings.store;
	struct backup_summary summary;
	struct error err;
	if (!backup_make(store->folder, request->operand, store->disk_reserve, &summary, &err))
		return fail(&err);
	return end_transfer(request, request->operand, &summary);
}

static int run_restore(const struct command_request *request)
{
	const char *data = request->settings.store.folder;
	struct backup_summary summary;
	struct error err;
	if (!backup_restore(request->operand, data, &summary, &err))
		return fail(&err);
	return end_transfer(request, data, &summary);
}

// Migrations

static void write_migration(struct buffer *line, const struct migration_summary *summary)
{
	struct json_writer w = { .out = line };
	jw_object(&w, NULL);
	jw_uint(&w, "crashes", (uint64_t)summary->crashes);
	jw_uint(&w, "symbol_files", (uint64_t)summary->symbol_files);
	jw_bool(&w, "was_done", summary->was_done);
	jw_bool(&w, "was_resumed", summary->was_resumed);
	jw_uint(&w, "copied_files", summary->copied_files);
	jw_uint(&w, "copied_size", summary->copied_size);
	jw_uint(&w, "lost_files", summary->lost_files);
	jw_end_object(&w);
}

static void describe_migration(struct buffer *line, const struct migration_summary *summary)
{
	buffer_text(line, summary->was_done ? "already moved " : "moved ");
	append_count(line, (uint64_t)summary->crashes, "crash and ", "crashes and ");
	append_count(line, (uint64_t)summary->symbol_files, "symbol file", "symbol files");
	if (summary->was_done)
		return;
	buffer_text(line, summary->was_resumed ? ": resumed, and copied " : ": copied ");
	append_count(line, summary->copied_files, "file (", "files (");
	append_size(line, summary->copied_size);
	buffer_text(line, ") to the bucket");
	if (summary->lost_files > 0)
		buffer_printf(line, "; it LACKS %" PRIu64 " that the folder has lost",
			      (uint64_t)summary->lost_files);
}

static int run_migrate(const struct command_request *request)
{
	if (!request->settings.store.sharing.database)
		usage_fail(&(struct usage){ .command = "unspoold migrate" },
			   "name the store to move into, with --database and --blobs");
	struct migration_summary summary;
	struct error err;
	if (!migration_run(&request->settings.store, &summary, &err))
		return fail(&err);
	struct buffer line = { 0 };
	(request->json ? write_migration : describe_migration)(&line, &summary);
	return print_line(&line) && summary.lost_files == 0 ? EXIT_DONE : EXIT_FAILED;
}

// Checks

static const char *const verdicts[VERDICT_COUNT] = {
	[VERDICT_NOTE] = "note",
	[VERDICT_MENDED] = "mended",
	[VERDICT_MENDABLE] = "mendable",
	[VERDICT_LOST] = "lost",
};

static void print_finding(void *context, const struct finding *finding)
{
	const struct command_request *request = context;
	struct buffer line = { 0 };
	if (request->json) {
		struct json_writer w = { .out = &line };
		jw_object(&w, NULL);
		jw_string(&w, "verdict", verdicts[finding->verdict]);
		jw_string(&w, "part", finding->part);
		jw_string(&w, "detail", finding->text);
		jw_end_object(&w);
	} else {
		buffer_printf(&line, "%-8s  %-9s  ", verdicts[finding->verdict], finding->part);
		text_append_printable(&line, bytes_of_string(finding->text));
	}
	print_line(&line);
}

static void write_check(struct buffer *line, const struct check *check)
{
	struct json_writer w = { .out = line };
	jw_object(&w, NULL);
	jw_uint(&w, "crashes", (uint64_t)check->crashes);
	jw_uint(&w, "reports", (uint64_t)check->reports);
	jw_uint(&w, "symbol_files", (uint64_t)check->symbol_files);
	jw_uint(&w, "indexes", (uint64_t)check->indexes);
	for (enum verdict verdict = VERDICT_MENDED; verdict < VERDICT_COUNT; verdict++)
		jw_uint(&w, verdicts[verdict], (uint64_t)check->findings[verdict]);
	jw_end_object(&w);
}

static void describe_check(struct buffer *line, const struct check *check, bool can_mend)
{
	buffer_text(line, "read ");
	append_count(line, (uint64_t)check->crashes, "crash, ", "crashes, ");
	append_count(line, (uint64_t)check->reports, "report, ", "reports, ");
	append_count(line, (uint64_t)check->symbol_files, "symbol file and ", "symbol files and ");
	append_count(line, (uint64_t)check->indexes, "index", "indexes");
	const char *separator = ":";
	for (enum verdict verdict = VERDICT_MENDED; verdict < VERDICT_COUNT; verdict++) {
		if (check->findings[verdict] == 0)
			continue;
		buffer_printf(line, "%s %" PRId64 " %s", separator, check->findings[verdict],
			      verdicts[verdict]);
		separator = ",";
	}
	if (*separator == ':')
		buffer_text(line, ": all is sound");
	else if (check->findings[VERDICT_MENDABLE] > 0 && can_mend)
		buffer_text(line, "; to mend, stop the server and run this without --dry-run");
}

static int run_check(const struct command_request *request)
{
	struct check check = { .mends = !request->dry_run,
			       .tell = print_finding,
			       .context = (void *)request };
	struct error err;
	if (!check_run(&check, &request->settings.store, &err))
		return fail(&err);
	struct buffer line = { 0 };
	if (request->json)
		write_check(&line, &check);
	else
		describe_check(&line, &check, !request->settings.store.sharing.database);
	bool is_sound = check.findings[VERDICT_MENDABLE] + check.findings[VERDICT_LOST] == 0;
	return print_line(&line) && is_sound ? EXIT_DONE : EXIT_FAILED;
}

#define COMMON_OPTIONS "data", "log-format"
#define SHARING_OPTIONS "database", "blobs", "s3-endpoint"

static const struct command {
	const char *name;
	command_function *run;
	struct usage usage;
	const char *shared[MAX_SHARED_OPTIONS];
} commands[] = {
	{ "backup",
	  run_backup,
	  { "unspoold backup", "DIR",
	    "Copies the data folder into DIR, whether or not a server is using it. DIR is new, "
	    "empty,\n"
	    "or an earlier backup, which is brought up to date and is whole at every moment.",
	    .min_operands = 1, .max_operands = 1 },
	  { COMMON_OPTIONS, "disk-reserve" } },
	{ "restore",
	  run_restore,
	  { "unspoold restore", "DIR",
	    "Makes a data folder from the backup in DIR. The folder that --data names must be new "
	    "or\n"
	    "empty. Run it as the server's user.",
	    .min_operands = 1, .max_operands = 1 },
	  { COMMON_OPTIONS } },
	{ "check",
	  run_check,
	  { "unspoold check", "",
	    "Verifies the data folder, and rebuilds whatever can be made again from its "
	    "originals.\n"
	    "Stop the server first, and give this the same grouping rules and limits. With "
	    "--dry-run\n"
	    "the server may be running, the folder be a backup, or the store a shared one. Exits\n"
	    "with 1 if a fault is left.",
	    .max_operands = 0 },
	  { COMMON_OPTIONS, "grouping-rules", "max-crash-size", "workers", "worker-memory",
	    "worker-timeout", SHARING_OPTIONS } },
	{ "migrate",
	  run_migrate,
	  { "unspoold migrate", "",
	    "Copies the data folder into a new database and a bucket, for several nodes to share.\n"
	    "Stop the server first. Ids, tokens and links stay as they are, and so does the "
	    "folder.\n"
	    "If this is interrupted, run it again.",
	    .max_operands = 0 },
	  { COMMON_OPTIONS, SHARING_OPTIONS } },
};

command_function *command_read(struct command_request *request, int argc, char **argv)
{
	*request = (struct command_request){ 0 };
	const struct option_spec options[] = {
		{ "dry-run", NULL, "only look, and change nothing", NULL,
		  .flag = &request->dry_run },
		{ "json", NULL, "print one JSON document a line", NULL, .flag = &request->json },
		{ 0 },
	};
	for (const struct command *c = commands; argc > 1 && c < commands + COUNT_OF(commands);
	     c++) {
		if (strcmp(argv[1], c->name) != 0)
			continue;
		struct usage usage = c->usage;
		usage.options = c->run == run_check ? options : options + 1;
		int operand = settings_read_some(&request->settings, &usage, c->shared, argc - 1,
						 argv + 1);
		request->operand = argv[1 + operand];
		return c->run;
	}
	settings_read(&request->settings, argc, argv);
	return NULL;
}
