// Sentry's envelopes. One holds a crash if it has a minidump, or a native event; all else is
// counted and let go. Its header holds the DSN, so nothing is kept of that but the event's id.
#include "api/compat/compat.h"
#include "api/compat/envelope_reader.h"
#include "api/intake.h"
#include "base/file.h"
#include "store/unstored.h"

enum kind {
	KIND_OTHER,
	KIND_UNREADABLE,
	KIND_EVENT,
	KIND_ATTACHMENT,
};

// From KIND_EVENT on, these are the types of Sentry's items.
// clang-format off
static const char *const kinds[] = {
	[KIND_OTHER] = "other", [KIND_UNREADABLE] = "unreadable",
	[KIND_EVENT] = "event", [KIND_ATTACHMENT] = "attachment",
	"check_in", "client_report", "feedback", "log", "profile", "profile_chunk", "replay_event",
	"replay_recording", "replay_video", "session", "sessions", "span", "statsd", "trace_metric",
	"transaction", "user_report",
};
// clang-format on

struct envelope {
	struct intake intake;
	struct envelope_reader reader;
	bool has_event;
	bool is_keeping; // the item that is arriving
	int64_t attachment_count;
	struct unstored unstored[COUNT_OF(kinds)];
};

static struct bytes member(const json_t *header, const char *key)
{
	return bytes_of_string(json_string_value(json_object_get(header, key)) ?: "");
}

static size_t kind_of(const json_t *header)
{
	for (size_t kind = KIND_EVENT; kind < COUNT_OF(kinds); kind++)
		if (bytes_equal(member(header, "type"), bytes_of_string(kinds[kind])))
			return kind;
	return KIND_OTHER;
}

static void take_head(void *context, const json_t *header)
{
	struct envelope *envelope = context;
	crash_form_name_report(&envelope->intake.form, member(header, "event_id"));
}

static bool begin_item(void *context, const json_t *header, struct error *err)
{
	struct envelope *envelope = context;
	struct crash_form *form = &envelope->intake.form;
	size_t kind = kind_of(header);
	envelope->is_keeping =
		kind == KIND_ATTACHMENT || (kind == KIND_EVENT && !envelope->has_event);
	if (!envelope->is_keeping) {
		envelope->unstored[kind].count++;
		return true;
	}
	if (kind == KIND_EVENT) {
		envelope->has_event = true;
		return crash_form_begin_attachment(form, bytes_of_string(UNSPOOL_SENTRY_EVENT),
						   err);
	}
	envelope->attachment_count++;
	if (form->has_snapshot ||
	    !bytes_equal(member(header, "attachment_type"), bytes_of_string("event.minidump")))
		return crash_form_begin_attachment(form, member(header, "filename"), err);
	crash_form_begin_snapshot(form);
	return true;
}

static bool take_content(void *context, struct bytes piece, struct error *err)
{
	struct envelope *envelope = context;
	return !envelope->is_keeping || crash_form_write(&envelope->intake.form, piece, err);
}

static bool take_body(void *reader, struct bytes piece, struct error *err)
{
	return envelope_feed(reader, piece, err);
}

static void release_envelope(void *state)
{
	struct envelope *envelope = state;
	envelope_deinit(&envelope->reader);
	intake_deinit(&envelope->intake);
}

void prepare_envelope(struct call *call)
{
	struct envelope *envelope = call_make_state(call, sizeof *envelope, release_envelope);
	if (!envelope)
		return;
	envelope->reader.handler =
		(struct envelope_handler){ take_head, begin_item, take_content, envelope };
	crash_form_open_for(&envelope->intake.form, call, take_body, &envelope->reader);
}

// Like Sentry's, the reply has an id only if there is something to go by it.
static void acknowledge(struct call *call)
{
	struct envelope *envelope = call->state;
	int64_t total = 0;
	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
		envelope->unstored[kind].kind = kinds[kind];
		total += envelope->unstored[kind].count;
	}
	if (total > 0)
		unstored_add(call->store, envelope->unstored, COUNT_OF(kinds));
	struct json_writer w = respond_json(call->response, 200);
	jw_object(&w, NULL);
	if (envelope->intake.filing.id.text[0])
		jw_string(&w, "id", envelope->intake.filing.id.text);
	jw_end_object(&w);
}

static bool check_event(const struct crash_form *form, bool *is_native, struct error *err)
{
	const struct spool *event = crash_form_attachment(form, UNSPOOL_SENTRY_EVENT);
	struct bytes mapping = { 0 };
	if (event && event->content.in_file && !file_map_fd(event->content.fd, &mapping, err))
		return false;
	struct bytes text = event && !mapping.data ? buffer_bytes(&event->content.memory) : mapping;
	*is_native = unspool_is_native_event(bytes_clip(text, 0, UNSPOOL_MAX_JSON_SNAPSHOT_SIZE));
	file_unmap(&mapping);
	return true;
}

static void let_go(struct call *call)
{
	struct envelope *envelope = call->state;
	envelope->unstored[KIND_EVENT].count += envelope->has_event;
	envelope->unstored[KIND_ATTACHMENT].count += envelope->attachment_count;
	envelope->unstored[KIND_UNREADABLE].count += envelope->reader.damage || call->body.damage;
	acknowledge(call);
}

static void file_event(struct call *call)
{
	struct intake *intake = &((struct envelope *)call->state)->intake;
	struct submission *submission = &intake->filing.submission;
	struct error err;
	bool is_native;
	if (!check_event(&intake->form, &is_native, &err)) {
		respond_error(call->response, &err);
		return;
	}
	if (!is_native) {
		let_go(call);
		return;
	}
	if (crash_form_promote(&intake->form, UNSPOOL_SENTRY_EVENT, submission))
		intake_file(call, &intake->filing, acknowledge);
}

void post_envelope(struct call *call)
{
	struct envelope *envelope = call->state;
	struct intake *intake = &envelope->intake;
	struct error err;
	if (!envelope_finish(&envelope->reader, &err)) {
		respond_error(call->response, &err);
		return;
	}
	intake->form.damage = envelope->reader.damage;
	if (!crash_form_finish(&intake->form, &intake->filing.submission))
		return;
	if (intake->form.has_snapshot)
		intake_file(call, &intake->filing, acknowledge);
	else
		file_event(call);
}
