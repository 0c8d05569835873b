#include "clients/capture/labels.h"

#include "clients/capture/machine.h"
#include "clients/capture/numerals.h"

#define UUID_TEXT_SIZE 37

struct labeller {
	struct output *out;
	struct md_annotation *items;
	size_t count;
};

static void add(struct labeller *l, struct bytes key, struct bytes value)
{
	l->items[l->count].key = output_utf8(l->out, key);
	l->items[l->count++].value = output_utf8(l->out, value);
}

static void add_default(struct labeller *l, const char *key, const char *value)
{
	if (*value)
		add(l, bytes_of_string(key), bytes_of_string(value));
}

static void add_installation(struct labeller *l)
{
	uint8_t uuid[16];
	char text[UUID_TEXT_SIZE], *end = text;
	if (!machine_installation_id(uuid))
		return;
	for (size_t i = 0; i < sizeof uuid; i++)
		end = numeral_put(stpcpy(end, i >= 4 && i <= 10 && i % 2 == 0 ? "-" : ""), uuid[i],
				  16, 2);
	add_default(l, "default_install_id", text);
}

static bool is_given(const struct capture_process *process, const char *key)
{
	for (size_t i = 0; i < process->annotation_count; i++)
		if (bytes_equal(process->annotations[i].key, bytes_of_string(key)))
			return true;
	return false;
}

static struct md_guid guid_of(const uint8_t uuid[16])
{
	struct cursor c = cursor_over((struct bytes){ uuid, 16 }, true);
	struct md_guid guid;
	guid.first = cursor_u32(&c);
	guid.second = cursor_u16(&c);
	guid.third = cursor_u16(&c);
	memcpy(guid.rest, uuid + c.pos, sizeof guid.rest);
	return guid;
}

struct md_location labels_write(struct output *out, const struct capture_process *process,
				const struct module_list *modules, struct md_annotation *room)
{
	struct labeller l = { out, room, 0 };
	for (size_t i = 0; i < process->annotation_count; i++)
		add(&l, process->annotations[i].key, process->annotations[i].value);
	// A report takes these two only if nothing else gives it one, in the dump or with it.
	add_default(&l, "default_version", modules->version);
	if (process->ran_here)
		add_installation(&l);
	char seconds[NUMERAL_SIZE] = "";
	if (process->uptime_ms && !is_given(process, "uptime"))
		numeral_put(seconds, process->uptime_ms / 1000, 10, 1);
	add_default(&l, "uptime", seconds);

	struct md_crashpad_info info = {
		.version = 1,
		.report_id = guid_of(process->report_id),
		.annotations = output_list(out, room, l.count, MD_ANNOTATION_SHAPE),
	};
	return output_record(out, &info, MD_CRASHPAD_INFO_SHAPE);
}
