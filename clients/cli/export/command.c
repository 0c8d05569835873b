// unspool export: the crashes that match a query, as JSON Lines, CSV or their own files.
#include "base/file.h"
#include "clients/cli/commands.h"
#include "clients/cli/export/csv.h"
#include "clients/cli/export/dumps.h"
#include "clients/cli/listing.h"
#include "clients/cli/members.h"
#include "clients/cli/paths.h"
#include "clients/cli/sidecars.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum format {
	FORMAT_JSON_LINES,
	FORMAT_CSV,
	FORMAT_DUMPS,
};

struct export
{
	struct remote remote;
	enum format format;
	const char *output; // NULL for standard output
	struct csv csv;
	uint64_t limit;
	unsigned jobs;

	const json_t *items; // of the page in hand
	size_t expected, done;
	size_t written, were_there, gone, failed; // those that were there are among the written
};

struct exported {
	struct buffer text;
	struct saving saving;
	struct remote_reply reply;
	struct error err;
	bool ok;
};

static bool fetch_report(struct export *e, unsigned worker, const char *id, struct exported *out)
{
	char route[sizeof CRASHES_ROUTE + 40];
	snprintf(route, sizeof route, CRASHES_ROUTE "/%s", id);
	return remote_try(&e->remote, worker, (struct http_call){ .url = route }, true, &out->reply,
			  &out->err);
}

static void export_crash(void *context, size_t number, unsigned worker, void *result)
{
	struct export *e = context;
	struct exported *out = result;
	const json_t *item = json_array_get(e->items, number);
	const char *id = member_text(item, "id") ?: "";
	if (!is_crash_id(bytes_of_string(id))) {
		error_set(&out->err, ERR_MALFORMED, "the server gave an id that is no UUID");
		return;
	}
	if ((e->format != FORMAT_CSV || e->csv.needs_reports) && !fetch_report(e, worker, id, out))
		return;
	json_t *report = json_incref(out->reply.json);
	remote_reply_deinit(&out->reply);
	out->saving = (struct saving){ .remote = &e->remote,
				       .worker = worker,
				       .folder = e->output,
				       .id = id,
				       .report = report,
				       .reply = &out->reply,
				       .err = &out->err };
	if (e->format == FORMAT_JSON_LINES)
		append_json_line(&out->text, report);
	else if (e->format == FORMAT_CSV)
		csv_write_row(&e->csv, item, report, &out->text);
	out->ok = e->format == FORMAT_DUMPS ? save_dump(&out->saving)
					    : !out->text.failed || error_no_memory(&out->err);
	json_decref(report);
}

static void print_saved(const struct export *e, const struct saving *saving)
{
	struct buffer line = { 0 };
	struct json_writer w = { .out = &line };
	jw_object(&w, NULL);
	jw_string(&w, "id", saving->id);
	jw_string(&w, "path", saving->path);
	jw_bool(&w, "already_there", saving->was_there);
	jw_end_object(&w);
	if (e->remote.json)
		puts(buffer_string(&line));
	buffer_deinit(&line);
}

static void tell_progress(void *context)
{
	const struct export *e = context;
	show_progress("[%zu/%zu] %s", e->done, max_u64(e->expected, e->done),
		      e->remote.waiting > 0 ? "the server is busy; waiting" : "exporting");
}

static void take_exported(void *context, size_t number, void *result)
{
	struct export *e = context;
	struct exported *out = result;
	if (out->ok) {
		if (!e->output || e->remote.json)
			end_progress();
		if (e->format == FORMAT_DUMPS)
			print_saved(e, &out->saving);
		else
			fwrite(out->text.data, 1, out->text.size, stdout);
		e->written++;
		e->were_there += out->saving.was_there;
	} else if (out->reply.http.status == 404 && out->reply.json) {
		e->gone++;
	} else {
		remote_complain(&e->remote, member_text(json_array_get(e->items, number), "id"),
				&out->reply, &out->err);
		e->failed++;
	}
	buffer_deinit(&out->text);
	free(out->saving.path);
	remote_reply_deinit(&out->reply);
	e->done++;
	tell_progress(e);
}

static bool take_page(void *context, json_t *page)
{
	struct export *e = context;
	if (e->format == FORMAT_CSV && !e->items) {
		struct buffer heading = { 0 };
		csv_write_heading(&e->csv, &heading);
		fputs(buffer_string(&heading), stdout);
		buffer_deinit(&heading);
	}
	e->items = json_object_get(page, "items");
	e->expected = min_u64((uint64_t)member_number(page, "total"), e->limit);
	bool asks_more = e->format != FORMAT_CSV || e->csv.needs_reports;
	if (pipeline_run(&(struct pipeline){ json_array_size(e->items), asks_more ? e->jobs : 1,
					     sizeof(struct exported), export_crash, take_exported,
					     tell_progress, e }))
		return !e->remote.given_up && !ferror(stdout);
	complain("out of memory");
	return false;
}

static bool export_all(struct export *e)
{
	bool ok = remote_pages(&e->remote, CRASHES_ROUTE, query_parameter(&e->remote), e->limit,
			       take_page, e);
	end_progress();
	if (ok && e->done == 0)
		complain_of_no_match(&e->remote);
	if (e->gone > 0)
		complain("left out %zu crash%s, whose %s expired or been deleted", e->gone,
			 plural((intmax_t)e->gone, "es"),
			 e->format == FORMAT_DUMPS ? "files have" : "report has");
	if (ok && e->written > 0)
		csv_check_use(&e->csv);
	return ok && e->failed == 0;
}

// Standard output is the file for the while. It appears whole or not at all, unless it is a pipe
// or a device, or a link, which may lead to one.
static bool export_to_file(struct export *e)
{
	struct stat status;
	bool is_special = lstat(e->output, &status) == 0 && !S_ISREG(status.st_mode);
	struct file_draft draft = { .fd = -1 };
	if (is_special)
		draft.fd = open(e->output, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY);
	int usual = dup(STDOUT_FILENO);
	bool is_written = (is_special ? draft.fd >= 0 : file_draft_open(&draft, e->output)) &&
			  dup2(draft.fd, STDOUT_FILENO) >= 0;
	bool ok = is_written && export_all(e);
	is_written = is_written && fflush(stdout) == 0 && !ferror(stdout);
	if (draft.fd >= 0 && is_special)
		close(draft.fd);
	else if (draft.fd >= 0 && !file_draft_finish(&draft, ok && is_written) && ok)
		is_written = false;
	if (!is_written)
		complain("cannot write %s: %s", e->output, strerror(errno));
	clearerr(stdout);
	dup2(usual, STDOUT_FILENO);
	close(usual);
	return ok && is_written;
}

static bool export_to_folder(struct export *e)
{
	struct error err;
	if (!file_make_folders(e->output, &err)) {
		complain("%s", err.message);
		return false;
	}
	if (!is_folder(e->output)) {
		complain("%s is a file; the dumps need a folder", e->output);
		return false;
	}
	bool ok = export_all(e);
	if (e->written == 0 || e->remote.json)
		return ok;
	print(STYLE_STRONG, "%zu crash%s", e->written, plural((intmax_t)e->written, "es"));
	print(STYLE_PLAIN, " in %s", e->output);
	if (e->were_there)
		print(STYLE_PLAIN, ", of which %zu already there", e->were_there);
	if (!ok)
		print(STYLE_ALARM, "; the same command will fetch what is missing");
	end_line();
	return ok;
}

static enum format choose_format(const struct usage *usage, const char *name, const char *output,
				 bool has_columns)
{
	if (!name && output && (is_folder(output) || fnmatch("*/", output, 0) == 0))
		return FORMAT_DUMPS;
	if (!name)
		return has_columns || (output && fnmatch("*.csv", output, FNM_CASEFOLD) == 0)
			       ? FORMAT_CSV
			       : FORMAT_JSON_LINES;
	if (strcmp(name, "jsonl") == 0 || strcmp(name, "json") == 0)
		return FORMAT_JSON_LINES;
	if (strcmp(name, "csv") == 0)
		return FORMAT_CSV;
	if (strcmp(name, "dumps") == 0 || strcmp(name, "raw") == 0)
		return FORMAT_DUMPS;
	usage_fail(usage, "--format takes jsonl, csv or dumps, not '%s'", name);
}

static void settle_format(struct export *e, const struct usage *usage, const char *name,
			  const string_list *columns)
{
	if (e->output && !*e->output)
		usage_fail(usage, "--output is empty");
	if (e->output && strcmp(e->output, "-") == 0)
		e->output = NULL;
	e->format = choose_format(usage, name, e->output, columns->count > 0);
	if (e->format == FORMAT_DUMPS && !e->output)
		usage_fail(usage, "name a folder for the dumps with --output");
	if (e->format != FORMAT_CSV && columns->count > 0)
		usage_fail(usage, "--columns is for CSV");
	if (e->format == FORMAT_CSV && e->remote.json)
		usage_fail(usage, "choose one of CSV and --json");
	vector_each(names, columns)
		csv_choose(&e->csv, usage, *names);
	if (columns->count == 0)
		csv_choose(&e->csv, usage, DEFAULT_COLUMNS);
	e->csv.is_for_terminal = !e->output && isatty(STDOUT_FILENO);
}

int command_export(int argc, char **argv)
{
	struct export e = { 0 };
	const char *format = NULL, *jobs = DEFAULT_JOBS, *limit = "all";
	string_list columns = { 0 };
	const struct option_spec options[] = {
		{ "format", "FORMAT",
		  "jsonl, csv or dumps (default: as --output suggests, or jsonl)",
		  .text = &format },
		{ "output", "PATH", "a file, or for dumps a folder (default: standard output)",
		  .text = &e.output },
		{ "columns", "NAME,...", "for CSV: fields and annotations", .list = &columns },
		{ "limit", "N", "only the last N to arrive", .text = &limit },
		{ "jobs", "N", "how many to fetch at once (default " DEFAULT_JOBS ")",
		  .text = &jobs },
		REMOTE_OPTIONS(&e.remote),
		{ 0 },
	};
	const struct usage usage = {
		.command = "unspool export",
		.operands = "[QUERY]",
		.about = "Writes the crashes that match: whole reports as JSON Lines, chosen "
			 "columns as CSV,\n"
			 "or the dumps and attachments into a folder that `unspool submit` can "
			 "import.\n\n"
			 "  unspool export group:12 > reports.jsonl\n"
			 "  unspool export since:7d --columns id,version,os,user.email --output "
			 "week.csv\n"
			 "  unspool export group:12 --output dumps/",
		.options = options,
		.max_operands = SIZE_MAX,
		.takes_negations = true,
	};
	char **operands = argv + options_parse(&usage, argc, argv);
	e.jobs = (unsigned)options_count(&usage, "--jobs", jobs, MAX_PARALLEL_THREADS);
	e.limit = read_limit(&usage, limit);
	settle_format(&e, &usage, format, &columns);
	remote_init(&e.remote, &usage);
	query_from_operands(&e.remote, operands);
	bool ok = e.format == FORMAT_DUMPS ? export_to_folder(&e)
		  : e.output		   ? export_to_file(&e)
					   : export_all(&e);
	int status = remote_exit_status(&e.remote, ok);
	csv_deinit(&e.csv);
	vector_deinit(&columns);
	remote_deinit(&e.remote);
	return status;
}
