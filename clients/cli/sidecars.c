#include "clients/cli/sidecars.h"

#include "base/file.h"
#include "base/moment.h"
#include "base/text.h"
#include "base/trim.h"
#include "clients/cli/members.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>

#define EXTRA_SUFFIX ".extra"
#define MEMORY_SUFFIX ".memory.json.gz"
#define MAX_KEPT_NAME_SIZE 200
#define SECONDS_DIGITS 10
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

struct reading {
	struct sidecars *found;
	struct arena *arena;
	const char *folder; // empty, or ends in a slash
	const char *stem;
};

bool is_crash_id(struct bytes text)
{
	static const char shape[] = "00000000-0000-0000-0000-000000000000";
	if (text.size != strlen(shape))
		return false;
	for (size_t i = 0; i < text.size; i++)
		if (shape[i] == '-' ? text.data[i] != '-' : !isxdigit(text.data[i]))
			return false;
	return true;
}

static struct bytes without_any(struct bytes name, const char *const *suffixes)
{
	struct bytes shorter = name;
	for (; *suffixes && shorter.size == name.size; suffixes++)
		shorter = bytes_without_suffix(name, *suffixes);
	return shorter;
}

static struct bytes last_part(struct bytes path)
{
	const uint8_t *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
	return slash ? bytes_from(path, (size_t)(slash + 1 - path.data)) : path;
}

static struct bytes parent_of(struct bytes path)
{
	return bytes_without_suffix(bytes_clip(path, 0, path.size - last_part(path).size), "/");
}

struct bytes snapshot_stem(const char *path)
{
	static const char *const wrappings[] = { ".gz", ".zst", ".xz", ".lz4", ".bz2", NULL };
	static const char *const kinds[] = { ".dmp", ".core", ".json", NULL };
	return without_any(without_any(last_part(bytes_of_string(path)), wrappings), kinds);
}

struct bytes sidecar_owner(const char *path)
{
	static const char *const suffixes[] = { EXTRA_SUFFIX, MEMORY_SUFFIX, EXPORTED_REPORT_SUFFIX,
						".meta", NULL };
	struct bytes whole = bytes_of_string(path), folder = parent_of(whole);
	if (bytes_equal(last_part(parent_of(folder)), bytes_of_string(ATTACHMENTS_FOLDER)) &&
	    is_crash_id(last_part(folder)))
		return last_part(folder);
	struct bytes name = last_part(whole), stem = without_any(name, suffixes);
	return stem.size < name.size ? stem : (struct bytes){ 0 };
}

const char *attachment_file_name(struct arena *arena, const char *name, size_t number)
{
	size_t size = strlen(name);
	if (size > 0 && size <= MAX_KEPT_NAME_SIZE && strspn(name, PLAIN_CHARACTERS) == size &&
	    *name != '.' && *name != '-')
		return name;
	// No name that is kept has a plus in it.
	char plain[MAX_KEPT_NAME_SIZE + 1] = { 0 };
	for (size_t i = 0; i < min_u64(size, MAX_KEPT_NAME_SIZE); i++)
		plain[i] = (char)(strchr(PLAIN_CHARACTERS, name[i]) ? name[i] : '_');
	return arena_printf(arena, "%zu+%s", number + 1, plain);
}

// core.NAME.UID.BOOT_ID.PID.MICROSECONDS, to which some versions add six more zeros.
static int64_t systemd_time(const char *stem)
{
	if (fnmatch("core.*.[0-9]*.????????????????????????????????.[0-9]*.[0-9]*", stem, 0) != 0)
		return 0;
	const char *digits = strrchr(stem, '.') + 1;
	if (strspn(digits, "0123456789") < SECONDS_DIGITS + strlen("000000"))
		return 0;
	int64_t seconds = 0;
	for (size_t i = 0; i < SECONDS_DIGITS; i++)
		seconds = 10 * seconds + (digits[i] - '0');
	return seconds;
}

// A backlog may be a stranger's archive, whose links must not lead to this machine's own files.
static bool is_plainly(const char *path, mode_t type)
{
	struct stat status;
	return lstat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

// Or NULL.
static const char *file_beside(const struct reading *r, const char *suffix)
{
	const char *path = arena_printf(r->arena, "%s%s%s", r->folder, r->stem, suffix);
	return is_plainly(path, S_IFREG) ? path : NULL;
}

static bool map_text(const char *path, struct bytes *mapping, struct bytes *text, struct error *err)
{
	struct error cause;
	if (!file_map(path, mapping, &cause))
		return error_set(err, ERR_IO, "%s: %s", path, cause.message);
	*text = text_unmarked(*mapping);
	if (!text_is_utf16(*text))
		return true;
	file_unmap(mapping);
	return error_set(err, ERR_MALFORMED, "%s is in UTF-16; save it as UTF-8", path);
}

static void annotate(const struct reading *r, struct bytes key, struct bytes value)
{
	if (key.size > 0 && r->found->annotations.count < UNSPOOL_MAX_ANNOTATIONS)
		vector_push(&r->found->annotations,
			    (struct annotation){ arena_string(r->arena, key),
						 arena_string(r->arena, value) });
}

static void attach(const struct reading *r, const char *name, const char *path)
{
	vector_push(&r->found->attachments, (struct sidecar_file){ name, path });
}

static bool list_attachments(const struct reading *r, const char *way_up, struct error *err)
{
	const char *parent = arena_printf(r->arena, "%s%s" ATTACHMENTS_FOLDER, r->folder, way_up);
	const char *folder = arena_printf(r->arena, "%s/%s", parent, r->stem);
	if (!is_plainly(parent, S_IFDIR) || !is_plainly(folder, S_IFDIR))
		return true;
	struct dirent **entries;
	int count = scandir(folder, &entries, NULL, alphasort);
	if (count < 0) {
		error_from_errno(err, "cannot read %s", folder);
		return false;
	}
	for (int i = 0; i < count; i++) {
		const char *path = arena_printf(r->arena, "%s/%s", folder, entries[i]->d_name);
		if (*entries[i]->d_name != '.' && is_plainly(path, S_IFREG))
			attach(r, text_base_name(path), path);
		free(entries[i]);
	}
	free((void *)entries);
	return true;
}

// Firefox sends the file as it is. Its older releases wrote lines of KEY=VALUE, and sent fields.
static bool read_extra(const struct reading *r, const char *path, struct error *err)
{
	struct bytes mapping, text = { 0 };
	if (!map_text(path, &mapping, &text, err))
		return false;
	if (unspool_file_type(text).kind == FILE_JSON) {
		attach(r, UNSPOOL_FIREFOX_EXTRA, path);
		text.size = 0;
	}
	for (text = bytes_clip(text, 0, UNSPOOL_MAX_METADATA_SIZE); text.size > 0;) {
		struct bytes line = bytes_trim(bytes_take_until(&text, '\n'));
		struct bytes value = line, key = bytes_take_until(&value, '=');
		bool may_hold_a_key = bytes_equal(key, bytes_of_string("ServerURL"));
		if (key.size < line.size && !may_hold_a_key)
			annotate(r, key, value);
	}
	file_unmap(&mapping);
	return true;
}

static void restore_attachment_names(const struct reading *r, const json_t *listed)
{
	vector_each(file, &r->found->attachments) {
		// A name that had to be changed starts with its number.
		size_t number = strtoul(file->name, NULL, 10) - 1;
		const char *name = member_text(json_array_get(listed, number), "name");
		if (name && strcmp(attachment_file_name(r->arena, name, number), file->name) == 0)
			file->name = arena_string(r->arena, bytes_of_string(name));
	}
}

static bool read_report(const struct reading *r, const char *path, struct error *err)
{
	struct bytes mapping, text = { 0 };
	if (!map_text(path, &mapping, &text, err))
		return false;
	json_error_t mistake;
	json_t *value, *report = json_loadb((const char *)text.data ?: "", text.size,
					    JSON_ALLOW_NUL, &mistake);
	file_unmap(&mapping);
	if (!report)
		return error_set(err, ERR_MALFORMED,
				 "%s is no JSON (line %d: %s); export it again, or remove it", path,
				 mistake.line, mistake.text);
	const char *key;
	json_object_foreach(json_object_get(report, "annotations"), key, value)
		annotate(r, bytes_of_string(key), bytes_of_string(json_string_value(value) ?: ""));
	restore_attachment_names(r, json_object_get(report, "attachments"));
	if (!moment_parse(member_text(report, "received") ?: "", &r->found->time))
		r->found->time = 0;
	struct bytes id = bytes_of_string(member_text(report, "id") ?: "");
	r->found->former_id = is_crash_id(id) ? arena_string(r->arena, id) : NULL;
	json_decref(report);
	return true;
}

bool sidecars_read(struct sidecars *sidecars, const char *snapshot_path, struct arena *arena,
		   struct error *err)
{
	struct bytes path = bytes_of_string(snapshot_path);
	const struct reading r = {
		.found = sidecars,
		.arena = arena,
		.folder =
			arena_string(arena, bytes_clip(path, 0, path.size - last_part(path).size)),
		.stem = arena_string(arena, snapshot_stem(snapshot_path)),
	};
	*sidecars = (struct sidecars){ .time = systemd_time(r.stem) };
	if (is_crash_id(bytes_of_string(r.stem)) &&
	    !(list_attachments(&r, "", err) && list_attachments(&r, "../", err)))
		return false;
	const char *extra = file_beside(&r, EXTRA_SUFFIX);
	const char *memory = file_beside(&r, MEMORY_SUFFIX);
	const char *report = file_beside(&r, EXPORTED_REPORT_SUFFIX);
	if (memory)
		attach(&r, "memory.json.gz", memory);
	if ((extra && !read_extra(&r, extra, err)) || (report && !read_report(&r, report, err)))
		return false;
	return !(arena->failed || sidecars->annotations.failed || sidecars->attachments.failed) ||
	       error_no_memory(err);
}

void sidecars_deinit(struct sidecars *sidecars)
{
	vector_deinit(&sidecars->annotations);
	vector_deinit(&sidecars->attachments);
}
