#include "store/jobs/answers.h"

#include "store/jobs/index.h"
#include "store/jobs/index_file.h"

#define LOOK_LIFE 10 // milliseconds

struct kept_index {
	const char *name; // in the data folder
	struct stat file;
};

struct kept_answer {
	struct lookup lookup;
	struct kept_index *indexes;
	size_t index_count;
	int64_t looked; // at them, last
};

void answers_forget(struct answers *answers)
{
	vector_deinit(&answers->kept);
	arena_deinit(&answers->arena);
	*answers = (struct answers){ 0 };
}

bool answers_begin(struct answers *answers, struct catalog *catalog, struct window *window)
{
	if (!catalog_is_at(catalog, answers->edition) || answers->kept.count == MAX_KEPT_ANSWERS) {
		answers_forget(answers);
		answers->edition = catalog_edition(catalog);
	}
	answers->old_count = answers->kept.count;
	window->recall_count = 0;
	return answers->old_count > 0;
}

size_t answers_keep(struct answers *answers, struct bytes key, const struct answer *answer,
		    const int *fds)
{
	struct arena *arena = &answers->arena;
	if (answers->kept.count == MAX_KEPT_ANSWERS)
		return 0;
	struct kept_answer kept = {
		.lookup = { { arena_copy(arena, key.data, key.size), key.size }, answer->hash },
		.indexes = arena_array(arena, answer->count, sizeof *kept.indexes),
		.index_count = answer->count,
	};
	for (size_t i = 0; kept.indexes && i < kept.index_count; i++) {
		struct index_place name = index_place(answer->candidates[i].files_hash);
		kept.indexes[i].name = arena_string(arena, bytes_of_string(name.text));
		if (fstat(fds[i], &kept.indexes[i].file) != 0)
			return 0;
	}
	return !arena->failed && vector_push(&answers->kept, kept) ? answers->kept.count : 0;
}

static bool are_untouched(struct kept_answer *kept, const struct store *store, int64_t since)
{
	int64_t now = clock_now();
	if (kept->looked > latest(since, now - LOOK_LIFE))
		return true;
	kept->looked = now;
	for (size_t i = 0; i < kept->index_count; i++) {
		struct stat file;
		if (fstatat(store->folder.fd, kept->indexes[i].name, &file, 0) != 0 ||
		    !is_same_file(&file, &kept->indexes[i].file))
			return false;
	}
	return true;
}

bool answers_collect(struct answers *answers, const struct store *store,
		     const struct window *window, int64_t since, struct arena *arena,
		     lookup_list *lookups)
{
	for (size_t i = answers->old_count; since == NEVER && i < answers->kept.count; i++)
		if (!are_untouched(&answers->kept.items[i], store, since))
			return false;
	size_t count = min_u64(window->recall_count, MAX_KEPT_ANSWERS);
	for (size_t i = 0; i < count; i++) {
		size_t number = window->recalls[i];
		if (number == 0 || number > answers->old_count) // it was asked for in this crash
			continue;
		struct kept_answer *kept = &answers->kept.items[number - 1];
		struct lookup lookup = kept->lookup;
		lookup.key.data = arena_copy(arena, lookup.key.data, lookup.key.size);
		if (!lookup.key.data || !vector_push(lookups, lookup) ||
		    !are_untouched(kept, store, since))
			return false;
	}
	return true;
}
