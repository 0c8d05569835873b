#include "clients/cli/index_cache.h"

#include "base/parallel.h"
#include "clients/cli/cache.h"
#include "clients/cli/terminal.h"

#include <unistd.h>

#define SLOW_TO_INDEX (64 * MIB)

static bool build(struct buffer *out, struct local_file *const *files, size_t count,
		  struct arena *arena, struct error *err)
{
	struct bytes *mappings = arena_array(arena, count, sizeof *mappings);
	struct bytes *contents = arena_array(arena, count, sizeof *contents);
	if (!mappings || !contents)
		return error_no_memory(err);
	bool ok = true;
	for (size_t i = 0; i < count && ok; i++) {
		ok = local_file_map(files[i], &mappings[i], &contents[i], err);
		if (contents[i].size > SLOW_TO_INDEX && isatty(STDERR_FILENO))
			complain("indexing %s, this once", files[i]->path);
	}
	ok = ok && unspool_build_index(contents, count, parallel_width(), out, err);
	for (size_t i = 0; i < count; i++)
		file_unmap(&mappings[i]);
	return ok;
}

uint64_t cached_index_name(struct local_file *const *files, size_t count)
{
	uint64_t name = UNSPOOL_INDEX_VERSION;
	for (size_t i = 0; i < count; i++)
		name += files[i]->stamp; // a sum, since their order makes no difference
	return name;
}

static bool open_saved(struct cached_index *out, const char *path, struct error *err)
{
	file_unmap(&out->mapped);
	return path && file_map(path, &out->mapped, err) &&
	       (out->index = unspool_open_index(out->mapped, err));
}

bool cached_index_open(struct cached_index *out, const char *folder,
		       struct local_file *const *files, size_t count, struct error *err)
{
	*out = (struct cached_index){ 0 };
	struct arena arena = { 0 };
	const char *path = cache_path(&arena, folder, CACHE_INDEX, cached_index_name(files, count));
	if (!open_saved(out, path, err) && build(&out->built, files, count, &arena, err)) {
		bool is_saved = path && cache_save(path, buffer_bytes(&out->built), err);
		if (path && !is_saved && folder)
			complain("%s; the index will be built again next time", err->message);
		// A batch may meet hundreds of builds, and the kernel can drop what is mapped.
		if (is_saved && open_saved(out, path, err))
			buffer_deinit(&out->built);
		else
			out->index = unspool_open_index(buffer_bytes(&out->built), err);
	}
	arena_deinit(&arena);
	if (!out->index)
		cached_index_close(out);
	return out->index != NULL;
}

void cached_index_close(struct cached_index *cached)
{
	unspool_close_index(cached->index);
	cached->index = NULL;
	file_unmap(&cached->mapped);
	buffer_deinit(&cached->built);
}
