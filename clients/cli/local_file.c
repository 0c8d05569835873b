#include "clients/cli/local_file.h"

#include "base/file.h"
#include "base/interner.h"
#include "clients/cli/file_note.h"
#include "clients/cli/terminal.h"
#include "unwind/objects/companion.h"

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

static const char *debug_link_in(struct bytes contents, struct arena *arena)
{
	struct arena scratch = { 0 };
	struct object object;
	const char *name = object_read(&object, contents, &scratch, &(struct error){ 0 })
				   ? debug_link_of(&object).name
				   : NULL;
	arena_deinit(&scratch);
	return name && *name ? arena_string(arena, bytes_of_string(name)) : NULL;
}

void local_file_inspect(struct local_file *file, const char *cache_folder, struct arena *arena)
{
	if (file->is_inspected || (file->is_member && file_note_recall(file, cache_folder, arena)))
		return;
	file->is_inspected = true;
	struct bytes mapping, contents;
	struct object_summary inspected = file->summary;
	struct error err;
	bool ok = local_file_map(file, &mapping, &contents, &err);
	file->debug_link = debug_link_in(contents, arena);
	if (ok && unspool_inspect(contents, arena, &inspected, &err)) {
		// Just these, so that the file looks the same whether or not it has been inspected.
		file->summary.needs = inspected.needs;
		file->summary.offers = sorted(inspected.offers, arena);
		if (!arena->failed)
			file_note_save(file, cache_folder);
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
