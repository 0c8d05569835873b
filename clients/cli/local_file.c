#include "clients/cli/local_file.h"

#include "base/cursor.h"
#include "base/interner.h"
#include "clients/cli/cache.h"
#include "clients/cli/terminal.h"

#include <sys/stat.h>

bool local_file_find(struct local_file *file, const char *path, struct arena *arena,
		     struct error *err)
{
	if (strcmp(path, "-") == 0)
		return error_set(err, ERR_WRONG_KIND, "symbols cannot come from standard input");
	// A snapshot can name any path, and merely opening a device or a pipe may block or act.
	struct stat status;
	if (stat(path, &status) != 0)
		return error_from_errno(err, "cannot open the file");
	if (!S_ISREG(status.st_mode))
		return error_set(err, ERR_WRONG_KIND, "this is not a regular file");
	uint64_t facts[] = {
		status.st_dev,
		status.st_ino,
		(uint64_t)status.st_size,
		(uint64_t)status.st_ctim.tv_sec,
		(uint64_t)status.st_ctim.tv_nsec,
	};
	*file = (struct local_file){
		.path = arena_string(arena, bytes_of_string(path)),
		.stamp = hash_bytes((struct bytes){ (const uint8_t *)facts, sizeof facts }, 0),
	};
	return true;
}

bool local_file_map(const struct local_file *file, struct bytes *mapping, struct bytes *contents,
		    struct error *err)
{
	*mapping = (struct bytes){ 0 };
	bool ok = file->is_member || file_map(file->path, mapping, err);
	*contents = file->is_member ? file->member : *mapping;
	return ok;
}

// The cache holds the needs and then the offers: a count, and an id and a path for each.

static void write_links(struct buffer *out, struct symbol_links links)
{
	buffer_uleb(out, links.count);
	for (size_t i = 0; i < links.count; i++)
		buffer_printf(out, "%s%c%s%c", links.items[i].id, 0, links.items[i].path ?: "", 0);
}

static struct symbol_links read_links(struct cursor *c, struct arena *arena)
{
	uint64_t count = cursor_uleb(c);
	struct symbol_link *items =
		count && cursor_has(c, count) ? arena_array(arena, count, sizeof *items) : NULL;
	for (size_t i = 0; items && i < count; i++) {
		items[i].id = arena_string(arena, bytes_of_string(cursor_string(c)));
		const char *path = cursor_string(c);
		items[i].path = *path ? arena_string(arena, bytes_of_string(path)) : NULL;
	}
	return (struct symbol_links){ items, items ? count : 0 };
}

static bool recall_links(struct local_file *file, const char *path, struct arena *arena)
{
	struct bytes note;
	if (!path || !file_map(path, &note, &(struct error){ 0 }))
		return false;
	struct cursor c = cursor_over(note, false);
	bool ok = cursor_u64(&c) == hash_bytes(bytes_from(note, 8), file->stamp) && !c.failed;
	if (ok) {
		file->summary.needs = read_links(&c, arena);
		file->summary.offers = read_links(&c, arena);
	}
	file_unmap(&note);
	return ok;
}

static void remember_links(const struct local_file *file, const char *path)
{
	struct buffer links = { 0 }, note = { 0 };
	write_links(&links, file->summary.needs);
	write_links(&links, file->summary.offers);
	buffer_uint(&note, hash_bytes(buffer_bytes(&links), file->stamp), 8, false);
	buffer_append(&note, links.data, links.size);
	if (!links.failed && !note.failed)
		cache_save(path, buffer_bytes(&note), &(struct error){ 0 });
	buffer_deinit(&links);
	buffer_deinit(&note);
}

static int by_id(const void *a, const void *b)
{
	return strcmp(((const struct symbol_link *)a)->id, ((const struct symbol_link *)b)->id);
}

// A .dwp is asked about each of its thousands of units.
static struct symbol_links sorted(struct symbol_links links, struct arena *arena)
{
	struct symbol_link *items =
		links.count ? arena_copy(arena, links.items, links.count * sizeof *items) : NULL;
	if (items)
		qsort(items, links.count, sizeof *items, by_id);
	return (struct symbol_links){ items, items ? links.count : 0 };
}

void local_file_inspect(struct local_file *file, const char *cache_folder, struct arena *arena)
{
	if (file->is_inspected)
		return;
	file->is_inspected = true;
	const char *path =
		cache_path(arena, cache_folder, CACHE_LINKS, file->stamp + UNSPOOL_INDEX_VERSION);
	if (recall_links(file, path, arena))
		return;
	struct bytes mapping, contents;
	struct object_summary inspected = file->summary;
	struct error err;
	if (local_file_map(file, &mapping, &contents, &err) &&
	    unspool_inspect(contents, arena, &inspected, &err)) {
		// Just these, so that the file looks the same on the run that recalls them.
		file->summary.needs = inspected.needs;
		file->summary.offers = sorted(inspected.offers, arena);
		remember_links(file, path);
	} else {
		complain("%s: %s", file->path, err.message);
	}
	file_unmap(&mapping);
}

bool local_file_may_offer(const struct local_file *file, const char *link)
{
	const struct object_summary *summary = &file->summary;
	struct bytes id = bytes_of_string(link);
	switch (summary->form) {
	case FORM_ELF:
		return bytes_start_with(id, "crc:") && !summary->code_id;
	case FORM_BREAKPAD:
		return bytes_start_with(id, "sym:") && summary->debug_id &&
		       strcmp(link + strlen("sym:"), summary->debug_id) == 0;
	case FORM_DWZ:
		return bytes_start_with(id, "dwz:");
	case FORM_DWO:
	case FORM_DWP:
		return bytes_start_with(id, "dwo:");
	}
	return false;
}

bool local_file_offers(const struct local_file *file, const char *link)
{
	struct symbol_links offers = file->summary.offers;
	return offers.count > 0 && bsearch(&(struct symbol_link){ .id = link }, offers.items,
					   offers.count, sizeof *offers.items, by_id);
}
