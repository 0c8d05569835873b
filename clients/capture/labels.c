#include "clients/capture/labels.h"

#include "clients/capture/digits.h"
#include "clients/capture/machine.h"

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

// All that a report knows each by. A default goes under the first, which is Crashpad's, and which
// yields to the others if they come with the upload.
#define PRODUCT NAMES("prod", "product", "_productName", "ProductName")
#define VERSION NAMES("ver", "version", "_version", "Version")
#define INSTALLATION NAMES("guid", "install_id", "TelemetryClientId", "user.id")
#define UPTIME NAMES("uptime")

struct labeller {
	struct output *out;
	const struct capture_process *process;
	struct md_annotation *items;
	size_t count;
};

static bool is_given(const struct capture_process *process, const char *const *names)
{
	for (; *names; names++)
		for (size_t i = 0; i < process->annotation_count; i++)
			if (bytes_equal(process->annotations[i].key, bytes_of_string(*names)))
				return true;
	return false;
}

static void add(struct labeller *l, struct bytes key, struct bytes value)
{
	l->items[l->count].key = output_utf8(l->out, key);
	l->items[l->count++].value = output_utf8(l->out, value);
}

static void add_default(struct labeller *l, const char *const *names, const char *value)
{
	if (*value && !is_given(l->process, names))
		add(l, bytes_of_string(names[0]), bytes_of_string(value));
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
	struct labeller l = { out, process, room, 0 };
	for (size_t i = 0; i < process->annotation_count; i++)
		add(&l, process->annotations[i].key, process->annotations[i].value);
	add_default(&l, PRODUCT, modules->program);
	add_default(&l, VERSION, modules->version);
	char seconds[MAX_DIGITS + 1] = "";
	if (process->uptime_ms)
		*digits_append(seconds, process->uptime_ms / 1000) = '\0';
	add_default(&l, UPTIME, seconds);

	struct md_crashpad_info info = {
		.version = 1,
		.report_id = guid_of(process->report_id),
		.annotations = output_list(out, room, l.count, MD_ANNOTATION_SHAPE),
	};
	uint8_t installation[16];
	if (process->ran_here && !is_given(process, INSTALLATION) &&
	    machine_installation_id(installation))
		info.client_id = guid_of(installation);
	return output_record(out, &info, MD_CRASHPAD_INFO_SHAPE);
}
