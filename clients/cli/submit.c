// unspool submit: one crash, a backlog of them, or a spool.
#include "base/text.h"
#include "clients/cli/annotations.h"
#include "clients/cli/backlog.h"
#include "clients/cli/backtrace.h"
#include "clients/cli/commands.h"
#include "clients/cli/paths.h"
#include "clients/cli/remote.h"
#include "clients/cli/snapshot_file.h"
#include "clients/cli/submit_spool.h"
#include "clients/cli/terminal.h"
#include "clients/cli/uploads.h"

struct submission {
	struct remote remote;
	struct backlog backlog;
	form shared_parts;
	bool imports_all, imports_none;
	bool one_line_each;

	size_t done;
	size_t stored, queued, held, failed, unsent, passed_over; // the queued are among the stored
};

struct delivery {
	struct remote_reply reply;
	struct error err;
	bool is_accepted;
};

static void fill_form(form *parts, const struct submission *s, const char *path,
		      struct snapshot_file *file)
{
	// The server takes a name such as UUID.dmp for the reporter's own id.
	const char *id = file->sidecars.former_id;
	vector_push(parts, (struct http_form_part){
				   .name = SNAPSHOT_PART,
				   .path = strcmp(path, "-") == 0 ? "/dev/stdin" : file->path,
				   .filename = id ? arena_printf(&file->arena, "%s.dmp", id)
						  : text_base_name(path),
			   });
	vector_each(annotation, &file->sidecars.annotations)
		vector_push(parts,
			    (struct http_form_part){ annotation->key, .text = annotation->value });
	vector_each(attachment, &file->sidecars.attachments)
		vector_push(parts, (struct http_form_part){ "attachment", .path = attachment->path,
							    .filename = attachment->name });
	vector_each(part, &s->shared_parts) // of two annotations with one key, the later counts
		vector_push(parts, *part);
}

static bool post(struct submission *s, const struct backlog_entry *entry,
		 struct snapshot_file *file, unsigned worker, struct delivery *delivery)
{
	form parts = { 0 };
	fill_form(&parts, s, entry->path, file);
	struct http_call call = {
		.url = CRASHES_ROUTE,
		.form = parts.items,
		.form_size = parts.count,
	};
	if (s->imports_all || (!entry->is_named && !s->imports_none)) {
		char time[TEXT_TIME_SIZE];
		text_time(time, snapshot_file_time(file));
		call.headers[0] = arena_printf(&file->arena, "Unspool-Import: %s", time);
	}
	bool ok =
		parts.failed || file->arena.failed
			? error_no_memory(&delivery->err)
			: remote_try(&s->remote, worker, call, !file->is_stream && s->one_line_each,
				     &delivery->reply, &delivery->err);
	vector_deinit(&parts);
	return ok;
}

// A file that is named is always sent, for the server to judge. From a folder, only what looks like
// a snapshot leaves the machine.
static void deliver(void *context, size_t item, unsigned worker, void *result)
{
	struct submission *s = context;
	struct delivery *delivery = result;
	const struct backlog_entry *entry = &s->backlog.entries.items[item];
	if (s->remote.given_up)
		return;
	struct snapshot_file file;
	delivery->is_accepted =
		snapshot_file_open(&file, entry->path, !entry->is_named || s->imports_all,
				   &delivery->err) &&
		(entry->is_named || snapshot_file_check_kind(&file, &delivery->err)) &&
		post(s, entry, &file, worker, delivery);
	snapshot_file_close(&file);
}

static void print_accepted(struct submission *s, const char *path, const struct remote_reply *reply)
{
	bool was_held = reply->http.status == 200;
	s->held += was_held;
	s->stored += !was_held;
	s->queued += reply->http.status == 202;
	// A token that may only submit gets an id back, and no report.
	if (s->remote.json || s->one_line_each || !json_object_get(reply->json, "annotations")) {
		print_receipt(path, reply, s->remote.json);
		return;
	}
	if (was_held)
		complain("%s: the server holds this crash already, and keeps it as it was first "
			 "sent",
			 path);
	struct error err;
	if (!print_backtrace(buffer_bytes(&reply->http.body), &err)) {
		complain("%s", err.message);
		s->failed++;
	}
}

static void tell_progress(void *context)
{
	const struct submission *s = context;
	show_progress("[%zu/%zu] %s", s->done, s->backlog.entries.count,
		      s->remote.waiting > 0 ? "the server is busy; waiting" : "sending");
}

static void take_delivery(void *context, size_t item, void *result)
{
	struct submission *s = context;
	struct delivery *delivery = result;
	const struct backlog_entry *entry = &s->backlog.entries.items[item];
	if (delivery->is_accepted) {
		print_accepted(s, entry->path, &delivery->reply);
	} else if (delivery->err.code == ERR_WRONG_KIND) {
		backlog_pass_over(entry, delivery->err.message);
		s->passed_over++;
	} else {
		remote_complain(&s->remote, entry->path, &delivery->reply, &delivery->err);
		*(delivery->err.code && !delivery->reply.is_last ? &s->failed : &s->unsent) += 1;
	}
	remote_reply_deinit(&delivery->reply);
	s->done++;
	tell_progress(s);
}

static void print_summary(const struct submission *s)
{
	end_line();
	print(STYLE_STRONG, "%zu new", s->stored);
	if (s->queued)
		print(STYLE_PLAIN, " (%zu yet to be processed)", s->queued);
	print(STYLE_PLAIN, ", %zu already held", s->held);
	if (s->failed)
		print(STYLE_ALARM, ", %zu failed", s->failed);
	if (s->passed_over)
		print(STYLE_PLAIN, ", %zu other file%s passed over", s->passed_over,
		      s->passed_over == 1 ? "" : "s");
	if (s->unsent)
		print(STYLE_ALARM, ", %zu not sent; the same command will send what is missing",
		      s->unsent);
	end_line();
}

static bool submit_all(struct submission *s, char **operands, unsigned jobs)
{
	bool ok = backlog_list(&s->backlog, operands);
	s->one_line_each = operands[1] || s->backlog.has_folder;
	if (!pipeline_run(&(struct pipeline){ s->backlog.entries.count, jobs,
					      sizeof(struct delivery), deliver, take_delivery,
					      tell_progress, s })) {
		complain("out of memory");
		return false;
	}
	end_progress();
	ok &= s->failed + s->unsent == 0;
	bool has_sent = s->stored + s->held > 0;
	if (has_sent && s->one_line_each && !s->remote.json)
		print_summary(s);
	if (ok && !has_sent)
		complain("found no snapshots in %s%s", operands[0],
			 operands[1] ? " or the other folders" : "");
	return ok && has_sent;
}

static bool share_parts(struct submission *s, const string_list *annotations,
			const string_list *attachments)
{
	vector_each(annotation, annotations) {
		const char *key = arena_string(&s->remote.arena, annotation_key(*annotation));
		vector_push(&s->shared_parts,
			    (struct http_form_part){ key, .text = annotation_value(*annotation) });
	}
	vector_each(path, attachments) {
		if (!upload_is_readable(*path))
			return false;
		if (is_folder(*path)) {
			complain("%s: this is a folder; --attach takes a file", *path);
			return false;
		}
		vector_push(&s->shared_parts,
			    (struct http_form_part){ text_base_name(*path), .path = *path });
	}
	if (s->shared_parts.failed)
		complain("out of memory");
	return !s->shared_parts.failed;
}

int command_submit(int argc, char **argv)
{
	struct submission s = { 0 };
	string_list annotations = { 0 }, attachments = { 0 };
	struct spool_sender sender = { .post.remote = &s.remote };
	const char *jobs = NULL, *retry_for = NULL;
	const struct option_spec options[] = {
		{ "annotate", "KEY=VALUE", "record this with each crash; may be repeated",
		  .list = &annotations },
		{ "attach", "FILE", "store this with each crash; may be repeated",
		  .list = &attachments },
		{ "import", NULL, "import the files that are named, as a folder's are",
		  .flag = &s.imports_all },
		{ "live", NULL, "send a folder's crashes as new ones, which may fire alerts",
		  .flag = &s.imports_none },
		{ "jobs", "N", "how many to send at once (default " DEFAULT_JOBS ")",
		  .text = &jobs },
		{ "spool", "DIR", "send this spool's dumps, and delete those that arrive",
		  .text = &sender.folder },
		{ "retry-for", "TIME",
		  "with --spool: 0, 30s, 2h or forever (default " DEFAULT_RETRY_FOR ")",
		  .text = &retry_for },
		{ "watch", NULL, "with --spool: keep running, and send dumps as they come",
		  .flag = &sender.watches },
		REMOTE_OPTIONS(&s.remote),
		{ 0 },
	};
	const struct usage usage = {
		.command = "unspool submit",
		.operands = "PATH... | --spool DIR",
		.about =
			"Sends minidumps, cores and JSON snapshots to the server. It prints the "
			"backtrace\n"
			"of a single file, and a line for each of several. A folder is imported: "
			"its\n"
			"crashes keep their dates and fire no alerts, and it is safe to send it "
			"again.\n"
			"A spool's dumps are live crashes, and are deleted once they have arrived.",
		.options = options,
		.max_operands = SIZE_MAX,
	};
	char **operands = argv + options_parse(&usage, argc, argv);
	annotations_check(&usage, &annotations);
	if (s.imports_all && s.imports_none)
		usage_fail(&usage, "choose one of --import and --live");
	if (sender.folder && (*operands || s.imports_all || jobs))
		usage_fail(&usage, "--spool takes no PATH, --import or --jobs");
	if (!sender.folder && (retry_for || sender.watches))
		usage_fail(&usage, "--retry-for and --watch need --spool");
	if (!sender.folder && !*operands)
		usage_fail(&usage, "expected %s", usage.operands);
	sender.patience = parse_patience(&usage, retry_for
							 ?: sender.watches ? "forever"
									   : DEFAULT_RETRY_FOR);
	unsigned threads = (unsigned)options_count(&usage, "--jobs", jobs ?: DEFAULT_JOBS,
						   MAX_PARALLEL_THREADS);
	remote_init(&s.remote, &usage);
	bool ok = share_parts(&s, &annotations, &attachments);
	sender.post.extra_parts = s.shared_parts;
	ok = ok && (sender.folder ? submit_spool(sender) : submit_all(&s, operands, threads));
	backlog_deinit(&s.backlog);
	vector_deinit(&s.shared_parts);
	vector_deinit(&annotations);
	vector_deinit(&attachments);
	remote_deinit(&s.remote);
	return ok ? EXIT_DONE : EXIT_FAILED;
}
