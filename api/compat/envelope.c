// Sentry's envelopes. One holds a crash if it has a minidump or a native event, and may have held
// one if it cannot be read. All else is counted and let go.
#include "api/compat/compat.h"
#include "api/compat/dsn_mask.h"
#include "api/compat/envelope_reader.h"
#include "api/compat/event_outline.h"
#include "api/intake.h"
#include "base/file.h"
#include "store/unstored.h"

#define OPENING_SIZE 20 // enough to know a dump by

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

static const char *const header_members[] = { "dsn", "event_id", "sdk", "sent_at", "trace" };

struct envelope {
	struct intake intake;
	uint8_t opening[OPENING_SIZE]; // held back until it shows whether this is an envelope
	size_t opening_size;
	bool is_bare_dump;
	bool has_odd_header; // as an event would seem to, if it came with no envelope

	struct envelope_reader reader;
	enum {
		ITEM_COUNTED,
		ITEM_EVENT,
		ITEM_ATTACHMENT,
		ITEM_DUMP
	} item; // that is arriving
	bool has_items, has_event;
	struct event_outline event;
	int64_t attachment_count;
	struct unstored unstored[COUNT_OF(kinds)];

	// The body less its dump and its keys, since damage may show only at the end.
	struct spool copy;
	struct dsn_mask mask;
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
	size_t known = 0;
	for (size_t i = 0; i < COUNT_OF(header_members); i++)
		known += json_object_get(header, header_members[i]) != NULL;
	envelope->has_odd_header = known < json_object_size(header);
	crash_form_name_report(&envelope->intake.form, member(header, "event_id"));
}

static bool begin_item(void *context, const json_t *header, struct error *err)
{
	struct envelope *envelope = context;
	struct crash_form *form = &envelope->intake.form;
	size_t kind = kind_of(header);
	envelope->has_items = true;
	if (kind == KIND_EVENT && !envelope->has_event) {
		envelope->item = ITEM_EVENT;
		envelope->has_event = true;
		return crash_form_begin_attachment(form, bytes_of_string(UNSPOOL_SENTRY_EVENT),
						   err);
	}
	if (kind != KIND_ATTACHMENT) {
		envelope->item = ITEM_COUNTED;
		envelope->unstored[kind].count++;
		return true;
	}
	envelope->item = ITEM_ATTACHMENT;
	envelope->attachment_count++;
	if (form->has_snapshot ||
	    !bytes_equal(member(header, "attachment_type"), bytes_of_string("event.minidump")))
		return crash_form_begin_attachment(form, member(header, "filename"), err);
	envelope->item = ITEM_DUMP;
	crash_form_begin_snapshot(form);
	return true;
}

// The copy may become the snapshot, so it ends at a snapshot's limit.
static bool add_to_copy(void *context, struct bytes piece, struct error *err)
{
	struct envelope *envelope = context;
	uint64_t limit = envelope->intake.form.call->store->settings.max_crash_size;
	piece = bytes_clip(piece, 0, limit - spool_size(&envelope->copy));
	while (piece.size > 0) {
		uint8_t masked[64 * KIB];
		size_t size = min_u64(piece.size, sizeof masked);
		memcpy(masked, piece.data, size);
		dsn_mask_apply(&envelope->mask, masked, size);
		if (!spool_write(&envelope->copy, (struct bytes){ masked, size }, err))
			return false;
		piece = bytes_from(piece, size);
	}
	return true;
}

static bool take_content(void *context, struct bytes piece, struct error *err)
{
	struct envelope *envelope = context;
	if (envelope->item == ITEM_EVENT)
		event_outline_feed(&envelope->event, piece);
	return (envelope->item == ITEM_DUMP || add_to_copy(envelope, piece, err)) &&
	       (envelope->item == ITEM_COUNTED ||
		crash_form_write(&envelope->intake.form, piece, err));
}

static bool pass_on(struct envelope *envelope, struct bytes piece, struct error *err)
{
	return envelope->is_bare_dump ? crash_form_write(&envelope->intake.form, piece, err)
				      : envelope_feed(&envelope->reader, piece, err);
}

// The memory in a dump may well hold envelopes, so the reader must not see it.
static bool take_opening(struct envelope *envelope, struct error *err)
{
	struct bytes opening = { envelope->opening, envelope->opening_size };
	enum file_kind kind = unspool_file_type(opening).kind;
	envelope->is_bare_dump =
		kind == FILE_MINIDUMP || kind == FILE_CORE || kind == FILE_COMPRESSED;
	if (envelope->is_bare_dump)
		crash_form_begin_snapshot(&envelope->intake.form);
	return pass_on(envelope, opening, err);
}

static bool take_body(void *context, struct bytes piece, struct error *err)
{
	struct envelope *envelope = context;
	size_t held = min_u64(piece.size, OPENING_SIZE - envelope->opening_size);
	if (held > 0) {
		memcpy(envelope->opening + envelope->opening_size, piece.data, held);
		envelope->opening_size += held;
		if (envelope->opening_size == OPENING_SIZE && !take_opening(envelope, err))
			return false;
	}
	return pass_on(envelope, bytes_from(piece, held), err);
}

static void release_envelope(void *state)
{
	struct envelope *envelope = state;
	envelope_deinit(&envelope->reader);
	spool_deinit(&envelope->copy);
	intake_deinit(&envelope->intake);
}

void prepare_envelope(struct call *call)
{
	struct envelope *envelope = call_make_state(call, sizeof *envelope, release_envelope);
	if (!envelope)
		return;
	envelope->copy = spool_in(&call->store->folder, SNAPSHOT_MEMORY);
	envelope->reader.handler = (struct envelope_handler){ take_head, begin_item, take_content,
							      add_to_copy, envelope };
	crash_form_open_for(&envelope->intake.form, call, take_body, envelope);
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

// Of a finished spool, or NULL. One that is too large to read may be native, so it passes for that.
static bool check_event(const struct spool *event, bool *is_native, struct error *err)
{
	struct bytes mapping = { 0 };
	if (event && event->content.in_file && !file_map_fd(event->content.fd, &mapping, err))
		return false;
	struct bytes text = event && !mapping.data ? buffer_bytes(&event->content.memory) : mapping;
	*is_native = text.size > UNSPOOL_MAX_JSON_SNAPSHOT_SIZE || unspool_is_native_event(text);
	file_unmap(&mapping);
	return true;
}

// Gives the form whatever damage there is.
static bool finish_reading(struct envelope *envelope, struct error *err)
{
	struct crash_form *form = &envelope->intake.form;
	if ((envelope->opening_size < OPENING_SIZE && !take_opening(envelope, err)) ||
	    !envelope_finish(&envelope->reader, err) || !spool_finish(&envelope->copy, err))
		return false;
	form->damage = envelope->reader.damage;
	if (form->has_snapshot)
		return true;
	if (envelope->has_event && !event_outline_is_whole(&envelope->event))
		form->damage = form->damage ?: "the envelope's event is not a whole JSON object";
	bool is_bare_event = false;
	if (!envelope->has_items && !check_event(&envelope->copy, &is_bare_event, err))
		return false;
	if (is_bare_event)
		form->damage = NULL; // it may be long, or have many lines
	envelope->has_odd_header |= is_bare_event;
	return true;
}

// Sets `is_crash` unless all of it was read, and is something else.
static bool choose_snapshot(struct envelope *envelope, bool *is_crash, struct error *err)
{
	struct crash_form *form = &envelope->intake.form;
	struct submission *submission = &envelope->intake.filing.submission;
	bool is_native = false;
	submission->lacks_dump =
		!form->has_snapshot || spool_size(&form->files.items[0].spool) == 0;
	if (!form->has_snapshot &&
	    !check_event(crash_form_attachment(form, UNSPOOL_SENTRY_EVENT), &is_native, err))
		return false;
	if (is_native && !crash_form_promote(form, UNSPOOL_SENTRY_EVENT, submission, err))
		return false;
	*is_crash = form->has_snapshot || is_native;
	if (*is_crash)
		return !envelope->reader.damage ||
		       crash_form_adopt_unparsed(form, &envelope->copy, submission, err);
	*is_crash = form->damage || form->call->body.damage ||
		    (envelope->has_odd_header && !envelope->has_items);
	if (*is_crash)
		crash_form_adopt_snapshot(form, &envelope->copy);
	return true;
}

static void let_go(struct call *call)
{
	struct envelope *envelope = call->state;
	envelope->unstored[KIND_EVENT].count += envelope->has_event;
	envelope->unstored[KIND_ATTACHMENT].count += envelope->attachment_count;
	envelope->unstored[KIND_UNREADABLE].count += call->body.wire_size == 0;
	acknowledge(call);
}

void post_envelope(struct call *call)
{
	struct envelope *envelope = call->state;
	struct intake *intake = &envelope->intake;
	struct submission *submission = &intake->filing.submission;
	struct error err;
	bool is_crash;
	if (!finish_reading(envelope, &err)) {
		respond_error(call->response, &err);
		return;
	}
	if (!crash_form_finish(&intake->form, submission))
		return;
	// An event's id is its own only within its product.
	submission->product =
		submission->product ?: event_outline_product(&envelope->event, call->arena);
	if (!choose_snapshot(envelope, &is_crash, &err))
		respond_error(call->response, &err);
	else if (is_crash)
		intake_file(call, &intake->filing, acknowledge);
	else
		let_go(call);
}
