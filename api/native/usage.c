// How near the server is to its limits, what it has yet to do, and what it has let go.
#include "store/usage.h"
#include "api/native/native.h"
#include "store/clock.h"
#include "store/quotas.h"
#include "store/unstored.h"

static void write_disk(struct json_writer *w, const struct folder *folder,
		       const struct usage *usage)
{
	jw_object(w, "disk");
	jw_uint(w, "size", folder_disk_size(folder));
	jw_uint(w, "catalog", usage->catalog);
	jw_uint(w, "dumps", usage->dumps);
	jw_uint(w, "symbols", usage->symbols);
	jw_uint(w, "room", folder_room(folder));
	jw_uint(w, "reserve", folder->reserve);
	jw_end_object(w);
}

static void write_queue(struct json_writer *w, const struct usage *usage)
{
	jw_array(w, "queue");
	for (enum lane_id lane = 0; lane < LANE_COUNT; lane++) {
		const struct backlog *backlog = &usage->backlogs[lane];
		if (!backlog_names[lane])
			continue;
		jw_object(w, NULL);
		jw_string(w, "work", backlog_names[lane]);
		jw_uint(w, "waiting", (uint64_t)backlog->count);
		if (backlog->count > 0)
			jw_time(w, "oldest", backlog->oldest / SECOND);
		else
			jw_null(w, "oldest");
		jw_end_object(w);
	}
	jw_end_array(w);
}

static void write_quota(struct json_writer *w, const struct quota_settings *quota)
{
	jw_object(w, "quota");
	jw_uint(w, "crashes", (uint64_t)quota->crashes);
	jw_uint(w, "size", (uint64_t)quota->bytes);
	for (enum novelty novelty = 0; novelty < NOVELTY_COUNT; novelty++)
		jw_uint(w, novelty_names[novelty], (uint64_t)quota_cap(quota, novelty));
	jw_end_object(w);
}

static void write_hour(struct json_writer *w, const struct hour *hour)
{
	jw_object(w, NULL);
	jw_string(w, "token", strcmp(hour->sender, OPEN_SENDER) == 0 ? NULL : hour->sender);
	jw_time(w, "since", hour->started / SECOND);
	jw_uint(w, "crashes", (uint64_t)hour->kept.crashes);
	jw_uint(w, "size", (uint64_t)hour->kept.size);
	for (enum novelty novelty = 0; novelty < NOVELTY_COUNT; novelty++)
		jw_uint(w, novelty_names[novelty], (uint64_t)hour->novelties[novelty]);
	jw_uint(w, "dropped", (uint64_t)hour->dropped);
	jw_uint(w, "capped", (uint64_t)hour->capped);
	jw_end_object(w);
}

void get_usage(struct call *call)
{
	struct usage usage;
	struct hour *hours;
	struct unstored *items;
	size_t hour_count, item_count;
	struct error err;
	if (!usage_read(call->store, &usage, &err) ||
	    !hours_list(call->store, call->arena, &hours, &hour_count, &err) ||
	    !unstored_list(call->store, call->arena, &items, &item_count, &err)) {
		respond_error(call->response, &err);
		return;
	}
	struct json_writer w = respond_json(call->response, 200);
	jw_object(&w, NULL);
	write_disk(&w, &call->store->folder, &usage);
	write_queue(&w, &usage);
	write_quota(&w, &call->store->settings.quota);
	jw_array(&w, "senders");
	for (size_t i = 0; i < hour_count; i++)
		write_hour(&w, &hours[i]);
	jw_end_array(&w);
	jw_object(&w, "not_stored");
	for (size_t i = 0; i < item_count; i++) {
		jw_key(&w, items[i].kind);
		jw_uint(&w, NULL, (uint64_t)items[i].count);
	}
	jw_end_object(&w);
	jw_end_object(&w);
}
