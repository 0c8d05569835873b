#include "api/native/crashes.h"

#include "api/native/groups.h"
#include "api/native/list.h"
#include "api/native/native.h"
#include "api/native/searching.h"
#include "base/log.h"
#include "store/clock.h"
#include "store/history.h"
#include "store/originals.h"
#include "store/quotas.h"
#include "store/search/crash_list.h"
#include "store/string_pack.h"
#include "store/uuid.h"
#include "unwind/include/engine.h"

static void write_identity(struct json_writer *w, const struct crash *crash)
{
	jw_string(w, "id", crash->id);
	jw_string(w, "state", crash->state);
	jw_time(w, "received", crash->received / SECOND);
}

static void write_attachments(struct json_writer *w, const struct crash_details *details)
{
	jw_array(w, "attachments");
	for (size_t i = 0; i < details->attachment_count; i++) {
		jw_object(w, NULL);
		jw_string(w, "name", details->attachments[i].name);
		jw_uint(w, "size", details->attachments[i].size);
		jw_end_object(w);
	}
	jw_end_array(w);
}

// One that was found in a file, such as a Sentry event, or that a pinned token gave.
static void write_label(struct json_writer *w, struct bytes sent, const char *key,
			const char *value)
{
	for (struct annotation each; (each.key = pack_next(&sent));) {
		each.value = pack_next(&sent) ?: "";
		if (strcmp(each.key, key) == 0 || unspool_standard_annotation(&each, 1, key))
			return;
	}
	if (value)
		jw_string(w, key, value);
}

static void write_submission(struct json_writer *w, const struct crash_details *details)
{
	if (details->crash.error)
		jw_string(w, "error", details->crash.error);
	jw_object(w, "annotations");
	write_label(w, details->annotations, "product", details->crash.product);
	write_label(w, details->annotations, "version", details->crash.version);
	write_label(w, details->annotations, "install_id", details->crash.install_id);
	for (struct cursor c = cursor_over(details->annotations, false); cursor_more(&c);) {
		jw_key(w, cursor_string(&c));
		jw_string(w, NULL, cursor_string(&c));
	}
	jw_end_object(w);
	write_strings(w, "warnings", details->warnings);
}

static void write_dropped(struct json_writer *w, const struct crash *crash)
{
	jw_string(w, "error", "it came over quota, so it was counted in its group and not kept");
	jw_string(w, "signature", crash->signature);
	jw_object(w, "annotations");
	if (crash->product)
		jw_string(w, "product", crash->product);
	if (crash->version)
		jw_string(w, "version", crash->version);
	jw_end_object(w);
	write_strings(w, "warnings", (struct bytes){ 0 });
}

static void write_caps(struct json_writer *w, unsigned capped)
{
	jw_array(w, "over_quota");
	for (enum novelty novelty = 0; novelty < NOVELTY_COUNT; novelty++)
		if (capped & 1u << novelty)
			jw_string(w, NULL, novelty_names[novelty]);
	jw_end_array(w);
}

static bool write_details(struct json_writer *w, const struct crash_details *details,
			  struct error *err)
{
	write_group(w, "group", &details->crash.group);
	write_attachments(w, details);
	if (details->is_dropped) {
		write_dropped(w, &details->crash);
		return true;
	}
	if (details->dump_has_expired)
		jw_bool(w, "dump_has_expired", true);
	if (details->capped)
		write_caps(w, details->capped);
	if (details->packed_report.size == 0) {
		write_submission(w, details);
		return true;
	}
	if (details->lost_modules.size > 0)
		write_strings(w, "lost_modules", details->lost_modules);
	buffer_byte(w->out, ',');
	return content_unpack(details->packed_report, w->out, err);
}

void respond_crash(struct call *call, int status, const struct crash_details *details)
{
	struct json_writer w = respond_json(call->response, status);
	struct error err;
	jw_object(&w, NULL);
	bool may_read = call->access.granted & MAY_READ;
	struct crash shown = details->crash;
	if (details->is_dropped && !may_read) // or a sender could learn which bugs are common
		shown.state = "processed";
	write_identity(&w, &shown);
	if (!may_read || write_details(&w, details, &err))
		jw_end_object(&w);
	else
		respond_error(call->response, &err);
}

static bool read_id(struct call *call, struct uuid *id)
{
	struct error err;
	return crash_resolve_id(call->store, call->captures[0], id, &err) ||
	       respond_error(call->response, &err);
}

void get_crash(struct call *call)
{
	struct uuid id;
	struct crash_details details;
	struct error err;
	if (!read_id(call, &id))
		return;
	if (crash_get(call->store, id.text, call->arena, &details, &err))
		respond_crash(call, 200, &details);
	else
		respond_error(call->response, &err);
}

void get_crash_file(struct call *call)
{
	struct uuid id;
	struct content file = { 0 };
	struct error err;
	if (!read_id(call, &id))
		return;
	// An attachment's name is its sender's text, and would outlast the crash.
	struct deed deed = {
		.actor = call->access.token.name,
		.action = "download",
		.crash_id = id.text,
		.detail = call->captures[1] ? "an attachment" : "the snapshot",
	};
	bool is_head = strcmp(call->request->method, "HEAD") == 0;
	if (!crash_open_file(call->store, id.text, call->captures[1], &file, &err)) {
		respond_error(call->response, &err);
	} else {
		// A disk that is failing is a reason to get the dumps off it.
		if (!is_head && !history_record(call->store, &deed, &err))
			log_warning(
				"%s downloads %s of crash %s, which the history cannot record: %s",
				deed.actor ?: "someone", deed.detail, id.text, err.message);
		respond_file(call->response, "application/octet-stream", &file);
	}
	content_deinit(&file);
}

static void write_item(struct json_writer *w, const struct crash *crash)
{
	jw_object(w, NULL);
	write_identity(w, crash);
	jw_time(w, "crashed_at", (crash->crashed_at ?: crash->received) / SECOND);
	jw_string(w, "signature", crash->signature);
	jw_string(w, "product", crash->product);
	jw_string(w, "version", crash->version);
	jw_string(w, "install_id", crash->install_id);
	write_group(w, "group", &crash->group);
	if (crash->error)
		jw_string(w, "error", crash->error);
	jw_end_object(w);
}

void list_crashes(struct call *call)
{
	struct query query;
	struct crash_list list = { .query = &query };
	if (!list_read_paging(call, &list.page) || !search_read_query(call, NULL, &query) ||
	    !search_run(call, &query, crash_list_read, &list))
		return;
	struct json_writer w = list_begin(call, 200);
	for (size_t i = 0; i < list.page.count; i++)
		write_item(&w, &list.crashes[i]);
	list_end_items(&w, &list.page);
	search_end(&w, &query);
}
