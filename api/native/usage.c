// How near the server is to its quotas, and what it has let go.
#include "api/native/native.h"
#include "store/clock.h"
#include "store/quotas.h"
#include "store/unstored.h"

static void write_limits(struct json_writer *w, const struct store *store)
{
	const struct quota_settings *quota = &store->settings.quota;
	jw_object(w, "disk");
	jw_uint(w, "room", folder_room(&store->folder));
	jw_uint(w, "reserve", store->folder.reserve);
	jw_end_object(w);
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
	struct hour *hours;
	struct unstored *items;
	size_t hour_count, item_count;
	struct error err;
	if (!hours_list(call->store, call->arena, &hours, &hour_count, &err) ||
	    !unstored_list(call->store, call->arena, &items, &item_count, &err)) {
		respond_error(call->response, &err);
		return;
	}
	struct json_writer w = respond_json(call->response, 200);
	jw_object(&w, NULL);
	write_limits(&w, call->store);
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
