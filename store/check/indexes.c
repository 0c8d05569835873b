#include "base/interner.h"
#include "store/check/inspection.h"
#include "store/jobs/index.h"
#include "store/jobs/index_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

static void check_index(struct inspection *in, const struct module *module)
{
	struct error err = { .code = ERR_NOT_FOUND };
	struct content file = { 0 };
	struct path path = index_path(&in->store, module->files_hash);
	bool is_open = index_is_usable(&in->store, module) && content_open(&file, path.text, &err);
	bool is_whole = is_open && index_file_is_whole(file.fd, file.file_size);
	content_deinit(&file);
	in->check->indexes += is_open;
	if (!is_open && err.code != ERR_NOT_FOUND)
		db_fail(in->db, &err);
	else if (module->error && !in->mends)
		tell(in, VERDICT_LOST, "module %s has no index: %s", module->id, module->error);
	else if (!is_whole)
		note_number(in, is_open ? &in->bad_indexes : &in->absent_indexes, module->number);
	if (is_open && !is_whole && in->mends)
		unlink(path.text);
}

// A node checks its copy whenever it opens one, and has a bad one built again.
static void look_in_bucket(struct inspection *in, const struct module *module)
{
	if (module->error)
		tell(in, VERDICT_LOST, "module %s has no index: %s", module->id, module->error);
	else if (index_is_usable(&in->store, module))
		in->check->indexes++;
	else
		note_number(in, &in->absent_indexes, module->number);
}

bool check_indexes(struct inspection *in)
{
	struct module module;
	in->passed = db_int(
		in->db, "SELECT min(number) FROM modules WHERE number > $1 AND is_companion = 0",
		sql_int(in->passed));
	module_read(in->db, in->passed, &in->arena, &module);
	if (!module.number || db_has_failed(in->db))
		return false;
	(in->store.bucket ? look_in_bucket : check_index)(in, &module);
	if (!db_int(in->db, "SELECT 1 FROM symbol_keys WHERE module = $1", sql_int(module.number)))
		note_number(in, &in->keyless, module.number);
	return true;
}

// A kill can leave one behind, which takes room and does no other harm.
bool check_spare_indexes(struct inspection *in)
{
	DIR *listing =
		in->mends ? opendir(folder_path(&in->store.folder, INDEX_FOLDER).text) : NULL;
	if (!listing)
		return false;
	struct interner used = { 0 };
	for (struct rows rows = db_query(in->db, "SELECT files_hash FROM modules");
	     rows_next(&rows);)
		intern(&used, column_bytes(&rows, 0));
	size_t used_count = interned_count(&used), removed = 0;
	for (const struct dirent *entry; !db_has_failed(in->db) && (entry = readdir(listing));) {
		struct bytes name = bytes_of_string(entry->d_name);
		if (fnmatch(INDEX_PATTERN, entry->d_name, FNM_EXTMATCH) == 0 &&
		    intern(&used, bytes_take_until(&name, '.')) >= used_count && !used.failed)
			removed += unlinkat(dirfd(listing), entry->d_name, 0) == 0;
	}
	if (used.failed)
		db_fail_for_memory(in->db);
	if (removed > 0)
		tell(in, VERDICT_NOTE, "indexes of no module, now removed: %zu", removed);
	interner_deinit(&used);
	closedir(listing);
	return false;
}
