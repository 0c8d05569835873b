// Makes a report from a crash's files with one of them cut at every length in turn, and prints a
// line of JSON whenever the outcome changes. Each cut is a heap block of just its size, so that a
// sanitizer sees any read past it.
//
// Usage: cuts snapshot|symbols|index|attachment FIRST_LENGTH SNAPSHOT SYMBOLS [ATTACHMENT]
#include "base/file.h"
#include "base/text.h"
#include "packages/unpack.h"

#include <err.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum role {
	SNAPSHOT,
	SYMBOLS,
	ATTACHMENT,
	INDEX,
	ROLE_COUNT
};

static const char *const role_names[] = { "snapshot", "symbols", "attachment", "index" };

struct crash {
	struct bytes files[ROLE_COUNT];
	const char *attachment_name;
	struct unspool *processor;
	struct buffer built; // what the index is, unless that has been cut
};

static bool index_file(struct bytes file, struct arena *arena, struct buffer *out,
		       struct error *err)
{
	struct object_summary summary;
	return unspool_describe(file, "app", arena, &summary, err) &&
	       unspool_inspect(file, arena, &summary, err) &&
	       unspool_build_index(&file, 1, 1, out, err);
}

static bool index_package(struct bytes package, struct arena *arena, struct buffer *out,
			  struct error *err)
{
	struct unpack_options options = { memfd_create("bundle", 0), .max_size = GIB };
	member_list members = { 0 };
	struct bytes bundle = { 0 };
	bool ok = unpack_symbols(package, "app", &options, arena, &members, err) &&
		  file_map_fd(options.bundle_fd, &bundle, err);
	const struct member *first = members.items;
	if (ok && (!first || first->failure))
		ok = error_set(err, ERR_MALFORMED, "%s", first ? first->reason : "it is empty");
	else if (ok)
		ok = index_file(bytes_clip(bundle, first->offset, first->size), arena, out, err);
	file_unmap(&bundle);
	vector_deinit(&members);
	close(options.bundle_fd);
	return ok;
}

static bool build_index(struct crash *crash, struct error *err)
{
	struct arena arena = { 0 };
	struct bytes file = crash->files[SYMBOLS];
	bool is_package = needs_unpacking(unspool_file_type(file).kind);
	crash->built.size = 0;
	bool ok = (is_package ? index_package : index_file)(file, &arena, &crash->built, err);
	crash->files[INDEX] = buffer_bytes(&crash->built);
	arena_deinit(&arena);
	return ok;
}

static size_t offer(void *index, const struct symbol_query *query,
		    const struct index *candidates[UNSPOOL_MAX_CANDIDATES])
{
	candidates[0] = index;
	return bytes_start_with(bytes_of_string(query->key), "id:");
}

static bool report(const struct crash *crash, struct json_writer *w, struct error *err)
{
	struct index *index = unspool_open_index(crash->files[INDEX], err);
	struct metadata_file attachment = { crash->attachment_name,
					    .contents = crash->files[ATTACHMENT] };
	struct crash_input input = { .snapshot = crash->files[SNAPSHOT],
				     .symbols = { offer, .context = index },
				     .metadata = &attachment,
				     .metadata_count = attachment.name != NULL };
	struct crash_summary summary;
	bool ok = index && unspool_process(crash->processor, &input, w, &summary, err);
	unspool_close_index(index);
	return ok;
}

// Warnings and errors often give the length, so only whether there are any is compared.
static struct bytes gist_of(struct bytes outcome)
{
	static const char warnings[] = "\"warnings\":[";
	const uint8_t *last = memmem(outcome.data, outcome.size, warnings, strlen(warnings));
	return bytes_clip(outcome, 0, last ? (size_t)(last - outcome.data) + sizeof warnings : 1);
}

static void try_cut(struct crash *crash, enum role role, struct bytes cut, struct buffer *outcome)
{
	uint8_t *copy = malloc(cut.size ?: 1);
	if (!copy)
		errx(1, "out of memory");
	if (cut.size > 0)
		memcpy(copy, cut.data, cut.size);
	crash->files[role] = (struct bytes){ copy, cut.size };
	struct json_writer w = { .out = outcome };
	struct error err;
	outcome->size = 0;
	jw_object(&w, NULL);
	if ((role != SYMBOLS || build_index(crash, &err)) && report(crash, &w, &err)) {
		jw_end_object(&w);
	} else {
		outcome->size = 0;
		jw_put_text(outcome, bytes_of_string(err.message));
	}
	free(copy);
}

static void try_cuts(struct crash *crash, enum role role, size_t first)
{
	struct bytes whole = crash->files[role];
	struct buffer outcome = { 0 }, last = { 0 };
	for (size_t size = first; size <= whole.size; size++) {
		try_cut(crash, role, bytes_clip(whole, 0, size), &outcome);
		struct bytes gist = gist_of(buffer_bytes(&outcome));
		if (last.data && bytes_equal(gist, buffer_bytes(&last)))
			continue;
		printf("[%zu,%s]\n", size, buffer_string(&outcome));
		last.size = 0;
		buffer_append(&last, outcome.data, gist.size);
	}
	buffer_deinit(&outcome);
	buffer_deinit(&last);
}

int main(int argc, char **argv)
{
	if (argc != 5 && argc != 6)
		errx(2, "expected what to cut, the first length, and two or three files");
	enum role role = SNAPSHOT;
	while (strcmp(argv[1], role_names[role]) != 0)
		if (++role == ROLE_COUNT)
			errx(2, "no file is called %s", argv[1]);

	struct crash crash = { .attachment_name = argv[5] ? text_base_name(argv[5]) : NULL,
			       .processor = unspool_create() };
	struct error err;
	for (int i = 3; i < argc; i++)
		if (!file_map(argv[i], &crash.files[i - 3], &err))
			errx(1, "%s: %s", argv[i], err.message);
	if (!build_index(&crash, &err))
		errx(1, "%s", err.message);
	try_cuts(&crash, role, strtoul(argv[2], NULL, 10));
	buffer_deinit(&crash.built);
	unspool_destroy(crash.processor);
	return 0;
}
