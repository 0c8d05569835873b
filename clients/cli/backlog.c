#include "clients/cli/backlog.h"

#include "base/interner.h"
#include "base/text.h"
#include "clients/cli/paths.h"
#include "clients/cli/sidecars.h"
#include "clients/cli/terminal.h"

#include <fnmatch.h>

// Part of a dump, as an export that was interrupted leaves it: ".ID.dmp.XXXXXX".
static bool is_draft(const char *path)
{
	return fnmatch(".*-*-*-*-*.dmp.??????", text_base_name(path), 0) == 0;
}

static bool add_entry(void *context, const char *path, bool named)
{
	struct backlog *backlog = context;
	if (!named && is_draft(path))
		return true;
	vector_push(&backlog->entries,
		    (struct backlog_entry){ arena_string(&backlog->arena, bytes_of_string(path)),
					    named });
	return true;
}

static void remove_sidecars(struct backlog *backlog)
{
	struct interner stems = { 0 };
	vector_each(entry, &backlog->entries)
		if (sidecar_owner(entry->path).size == 0)
			intern(&stems, snapshot_stem(entry->path));
	size_t snapshots = interned_count(&stems), kept = 0;
	vector_each(entry, &backlog->entries) {
		struct bytes owner = sidecar_owner(entry->path);
		if (entry->is_named || owner.size == 0 || intern(&stems, owner) >= snapshots)
			backlog->entries.items[kept++] = *entry;
	}
	backlog->entries.count = kept;
	backlog->entries.failed |= stems.failed;
	interner_deinit(&stems);
}

bool backlog_list(struct backlog *backlog, char *const *operands)
{
	*backlog = (struct backlog){ 0 };
	bool ok = true;
	for (char *const *operand = operands; *operand; operand++) {
		backlog->has_folder |= is_folder(*operand);
		ok &= visit_files(*operand, add_entry, backlog);
	}
	if (backlog->has_folder)
		remove_sidecars(backlog);
	if (!backlog->entries.failed && !backlog->arena.failed)
		return ok;
	complain("out of memory");
	backlog->entries.count = 0;
	return false;
}

void backlog_deinit(struct backlog *backlog)
{
	vector_deinit(&backlog->entries);
	arena_deinit(&backlog->arena);
}

void backlog_pass_over(const struct backlog_entry *entry, const char *reason)
{
	if (fnmatch("*.dmp", entry->path, FNM_CASEFOLD) == 0)
		complain("%s: passed over: %s", entry->path, reason);
}
