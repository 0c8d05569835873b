// The two routes that take a snapshot and answer with its report.
#include "api/intake.h"
#include "api/native/crashes.h"
#include "api/native/native.h"
#include "base/moment.h"
#include "store/clock.h"
#include "store/jobs/unwinding.h"
#include "unwind/include/engine.h"

#define REPORT_PATIENCE (5 * SECOND)
// An import still waits a little, as that keeps a backlog from filling the queue of live crashes.
#define IMPORT_PATIENCE (2 * SECOND)
#define IMPORT_HEADER "Unspool-Import"

// Most wrong files are plain from their first bytes, and need neither the disk nor a worker.
static bool finish_snapshot(struct crash_form *form, struct submission *submission)
{
	if (!crash_form_finish(form, submission))
		return false;
	struct bytes head = spool_head(&submission->files[0].spool);
	struct file_type type = unspool_file_type(head);
	if (type.kind == FILE_MINIDUMP || type.kind == FILE_CORE || type.kind == FILE_JSON ||
	    type.kind == FILE_COMPRESSED)
		return true;
	struct response *response = form->call->response;
	if (form->is_multipart && head.size == 0)
		return respond_problem(response, 400,
				       "the form holds no snapshot; send one as a file named "
				       "upload_file_minidump");
	return respond_problem(
		response, 415, "this looks like %s, not a snapshot; %s", type.description,
		type.kind == FILE_ELF ? "binaries go to /api/v1/symbols"
				      : "send a minidump, an ELF core or a JSON snapshot");
}

void prepare_crash(struct call *call)
{
	intake_prepare(call, false);
}

static void answer_crash(struct call *call)
{
	const struct filing *filing = &((struct intake *)call->state)->filing;
	struct crash_details details;
	struct error err;
	if (filing->watch.verdict.code) {
		if (crash_withdraw(call->store, filing->id.text, filing->sender, &err))
			respond_error(call->response, &filing->watch.verdict);
		else
			respond_error(call->response, &err);
		return;
	}
	if (!crash_get(call->store, filing->id.text, call->arena, &details, &err)) {
		respond_error(call->response, &err);
		return;
	}
	bool is_queued = strcmp(details.crash.state, "queued") == 0;
	response_header(call->response, "Location", "/api/v1/crashes/%s", filing->id.text);
	if (details.crash.error)
		respond_problem(call->response, 422,
				"the crash is stored as %s, but %s; send it again for another try",
				filing->id.text, details.crash.error);
	else
		respond_crash(call, filing->is_resend ? 200 : is_queued ? 202 : 201, &details);
}

static bool read_import(struct call *call, struct filing *filing)
{
	const char *header = request_header(call->request, IMPORT_HEADER);
	int64_t written = 0;
	if (header && !moment_parse(header, &written))
		return respond_problem(call->response, 400,
				       IMPORT_HEADER " takes the time at which the snapshot was "
						     "written, such as 2026-01-31T12:00:00Z");
	filing->is_imported = header != NULL;
	filing->received =
		moment_is_plausible(written, clock_now() / SECOND) ? written * SECOND : 0;
	filing->patience = header ? IMPORT_PATIENCE : REPORT_PATIENCE;
	return true;
}

void post_crash(struct call *call)
{
	struct intake *intake = call->state;
	if (read_import(call, &intake->filing) &&
	    finish_snapshot(&intake->form, &intake->filing.submission))
		intake_file(call, &intake->filing, answer_crash);
}

struct unwind_call {
	struct crash_form form;
	struct original original;
	struct unwinding unwinding;
};

static void release_unwind(void *context)
{
	struct unwind_call *state = context;
	unwinding_deinit(&state->unwinding);
	crash_form_deinit(&state->form);
}

// For a plain body these steps must not block: see api/brisk.c.
void prepare_unwind(struct call *call)
{
	if (!call_is_in_time(call))
		return;
	struct unwind_call *state = call_make_state(call, sizeof *state, release_unwind);
	if (state && crash_form_open(&state->form, call, false))
		state->form.is_unhashed = true;
}

static void answer_unwind(struct call *call)
{
	struct unwind_call *state = call->state;
	*respond_json(call->response, 200).out = unwinding_take_json(&state->unwinding);
}

void post_unwind(struct call *call)
{
	struct unwind_call *state = call->state;
	struct submission submission;
	if (!finish_snapshot(&state->form, &submission))
		return;
	struct original *original = &state->original;
	*original = (struct original){
		.received = clock_now(),
		.snapshot = submission.files[0].spool.content,
		.annotations = submission.annotations,
		.warnings = submission.warnings,
	};
	state->unwinding.original = original;
	for (size_t i = 1; i < submission.file_count; i++)
		if (unspool_reads_attachment(submission.files[i].name) &&
		    original->attachment_count < MAX_ORIGINAL_ATTACHMENTS)
			original->attachments[original->attachment_count++] =
				(struct original_attachment){ submission.files[i].name,
							      submission.files[i].spool.content };
	call->ends_briskly = true;
	unwinding_start(call->store, &state->unwinding, call_await(call, answer_unwind));
}
