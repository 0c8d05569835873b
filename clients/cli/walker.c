#include "clients/cli/walker.h"

#include "base/decompress.h"
#include "base/file.h"
#include "base/moment.h"
#include "base/text.h"
#include "clients/cli/paths.h"
#include "clients/cli/snapshot_file.h"

#include <time.h>
#include <unistd.h>

#define MAX_METADATA_FILES 64

void walker_deinit(struct walker *walker)
{
	for (size_t i = 0; i < COUNT_OF(walker->processors); i++)
		unspool_destroy(walker->processors[i]);
	local_symbols_deinit(&walker->symbols);
	for (size_t i = 0; i < walker->attached_count; i++)
		file_unmap(&walker->attached[i].contents);
}

bool walker_attach(struct walker *walker, const char *path, struct error *err)
{
	if (walker->attached_count == MAX_ATTACHED)
		return error_set(err, ERR_LIMIT, "at most %d files may be attached", MAX_ATTACHED);
	struct metadata_file *file = &walker->attached[walker->attached_count++];
	file->name = text_base_name(path);
	file->is_perf_file = !unspool_is_metadata(file->name);
	return file_map(path, &file->contents, err);
}

void walk_deinit(struct walk *walk)
{
	buffer_deinit(&walk->report);
	arena_deinit(&walk->arena);
}

static const char *keep(struct walk *walk, const char *text)
{
	return arena_string(&walk->arena, bytes_of_string(text ?: ""));
}

static bool has_trait(const struct crash_summary *summary, const char *key, const char *value)
{
	for (size_t i = 0; i < summary->trait_count; i++)
		if (strcmp(summary->traits[i].key, key) == 0 &&
		    strcmp(summary->traits[i].value, value) == 0)
			return true;
	return false;
}

static bool process(struct unspool *processor, const struct crash_input *input, const char *path,
		    struct walk *walk)
{
	struct json_writer w = { .out = &walk->report };
	struct crash_summary summary;
	jw_object(&w, NULL);
	if (path)
		jw_string(&w, "path", path);
	if (!unspool_process(processor, input, &w, &summary, &walk->err))
		return false;
	jw_end_object(&w);
	walk->signature = keep(walk, summary.signature);
	walk->product = keep(walk, summary.product);
	walk->version = keep(walk, summary.version);
	walk->lacks_symbols = has_trait(&summary, "missing_symbols", "true");
	return !(walk->report.failed || walk->arena.failed) || error_no_memory(&walk->err);
}

// The caller unmaps the files that this adds to the input, even if it fails.
static bool take_sidecars(const struct sidecars *sidecars, struct crash_input *input,
			  struct metadata_file files[MAX_METADATA_FILES], struct error *err)
{
	input->annotations = sidecars->annotations.items;
	input->annotation_count = sidecars->annotations.count;
	input->received = moment_is_plausible(sidecars->time, time(NULL)) ? sidecars->time : 0;
	input->metadata = files;
	vector_each(attachment, &sidecars->attachments) {
		if (!unspool_reads_attachment(attachment->name) ||
		    input->metadata_count == MAX_METADATA_FILES)
			continue;
		struct metadata_file *file = &files[input->metadata_count++];
		struct error cause;
		*file = (struct metadata_file){ .name = attachment->name };
		if (!file_map(attachment->path, &file->contents, &cause))
			return error_set(err, ERR_IO, "%s: %s", attachment->path, cause.message);
	}
	return true;
}

// In memory, even a small compressed file could take gigabytes, and on each of many threads.
static int scratch_for(struct bytes snapshot)
{
	int fd = is_compressed(snapshot) ? open_scratch(&(struct error){ 0 }) : -1;
	return fd < 0 ? 0 : fd;
}

static bool walk_file(struct walker *walker, struct unspool *processor, const char *path,
		      const struct snapshot_file *file, struct walk *walk)
{
	struct crash_input input = {
		.snapshot = file->contents,
		.scratch_fd = scratch_for(file->contents),
		.symbols = local_symbols_source(&walker->symbols),
		.rules = walker->rules,
	};
	struct metadata_file metadata[MAX_METADATA_FILES + MAX_ATTACHED];
	bool ok = take_sidecars(&file->sidecars, &input, metadata, &walk->err);
	size_t own_count = input.metadata_count;
	for (size_t i = 0; i < walker->attached_count; i++)
		metadata[input.metadata_count++] = walker->attached[i];
	ok = ok && process(processor, &input, walker->is_batch ? path : NULL, walk);
	for (size_t i = 0; i < own_count; i++)
		file_unmap(&metadata[i].contents);
	if (input.scratch_fd)
		close(input.scratch_fd);
	return ok;
}

void walker_run(struct walker *walker, unsigned worker, const struct backlog_entry *entry,
		struct walk *walk)
{
	struct unspool **processor = &walker->processors[worker];
	if (!(*processor = *processor ?: unspool_create())) {
		error_no_memory(&walk->err);
		return;
	}
	struct snapshot_file file;
	if (snapshot_file_open(&file, entry->path, !entry->is_named, &walk->err) &&
	    (!file.is_stream || file_map(entry->path, &file.contents, &walk->err)) &&
	    walk_file(walker, *processor, entry->path, &file, walk))
		walk->err.code = ERR_NONE;
	snapshot_file_close(&file);
}
