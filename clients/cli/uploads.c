#include "clients/cli/uploads.h"

#include "base/decompress.h"
#include "base/file.h"
#include "base/text.h"
#include "clients/cli/paths.h"
#include "clients/cli/terminal.h"
#include "unwind/include/unspool.h"

#include <errno.h>
#include <unistd.h>

struct batch {
	upload_sender *send;
	void *context;
	size_t found;
};

static bool mentions(struct bytes json, const char *key)
{
	return memmem(json.data, json.size, key, strlen(key)) != NULL;
}

static bool is_snapshot(struct bytes start)
{
	enum file_kind found = unspool_file_type(start).kind;
	if (found == FILE_JSON)
		return mentions(start, "\"arch\"") &&
		       (mentions(start, "\"threads\"") || mentions(start, "\"memory\""));
	return found == FILE_MINIDUMP || found == FILE_CORE;
}

static bool look_at(const char *path, bool *wanted)
{
	struct bytes file;
	struct error err;
	if (!file_map(path, &file, &err)) {
		complain("%s: %s", path, err.message);
		return false;
	}
	uint8_t head[64 * KIB];
	*wanted =
		is_snapshot(is_compressed(file) ? decompress_head(file, head, sizeof head) : file);
	file_unmap(&file);
	return true;
}

void note_upload(json_t *answer, const char *path, bool was_held)
{
	struct buffer text = { 0 };
	text_append_repaired(&text, bytes_of_string(path));
	json_object_set_new(answer, "path", json_string(buffer_string(&text)));
	json_object_set_new(answer, "already_held", json_boolean(was_held));
	buffer_deinit(&text);
}

bool upload_is_readable(const char *path)
{
	bool readable = access(path, R_OK) == 0;
	if (!readable)
		complain("%s: %s", path, strerror(errno));
	return readable;
}

static bool visit(void *context, const char *path, bool named)
{
	struct batch *batch = context;
	if (named && strcmp(path, "-") == 0)
		path = "/dev/stdin";
	bool wanted = true;
	if (!(named ? upload_is_readable(path) : look_at(path, &wanted)))
		return false;
	if (!wanted)
		return true;
	batch->found++;
	return batch->send(batch->context, path);
}

bool upload_snapshots(char **operands, upload_sender *send, void *context)
{
	struct batch batch = { .send = send, .context = context };
	bool ok = true;
	for (char **operand = operands; *operand; operand++)
		ok &= visit_files(*operand, visit, &batch);
	if (ok && batch.found == 0)
		complain("found no snapshots in %s%s", operands[0],
			 operands[1] ? " or the other folders" : "");
	return ok && batch.found > 0;
}
