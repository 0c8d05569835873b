#include "packages/reader.h"

#include "base/library.h"
#include "base/shortage.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#define LIBRARY "libarchive.so.13"
#define MAX_ZIP_ENDING (22 + UINT16_MAX) // the record and its comment

// clang-format off
#define FUNCTIONS(X) \
	X(read_new) X(read_free) X(read_open) X(read_open_memory2) X(read_append_filter) \
	X(read_support_filter_by_code) X(read_support_format_by_code) X(read_support_format_raw) \
	X(read_next_header) X(read_data_block) X(error_string) \
	X(entry_pathname) X(entry_filetype) X(entry_is_encrypted) X(entry_size) X(entry_size_is_set)
// clang-format on

// Written once, by load_library.
static struct {
#define DECLARE(name) __typeof__(archive_##name) *name;
	FUNCTIONS(DECLARE)
	struct error failure;
} libarchive;

// A filter's code for a container with no members, and otherwise a format's.
static const int codes[] = {
	[CONTAINER_XZ] = ARCHIVE_FILTER_XZ,	  [CONTAINER_LZMA] = ARCHIVE_FILTER_LZMA,
	[CONTAINER_BZIP2] = ARCHIVE_FILTER_BZIP2, [CONTAINER_LZ4] = ARCHIVE_FILTER_LZ4,
	[CONTAINER_RPM] = ARCHIVE_FILTER_RPM,	  [CONTAINER_TAR] = ARCHIVE_FORMAT_TAR,
	[CONTAINER_CPIO] = ARCHIVE_FORMAT_CPIO,	  [CONTAINER_DEB] = ARCHIVE_FORMAT_AR,
	[CONTAINER_CAB] = ARCHIVE_FORMAT_CAB,	  [CONTAINER_ZIP] = ARCHIVE_FORMAT_ZIP,
	[CONTAINER_7Z] = ARCHIVE_FORMAT_7ZIP,
};

struct reader {
	struct stream contents; // of the current entry
	struct archive *archive;
	enum container container;
	struct stream *input;
	bool is_open, ran_dry, is_cut_short;

	// A sparse member comes as blocks with holes between them.
	uint64_t position, block_offset;
	struct bytes block;
	bool is_last_block;
};

static void load_library(void)
{
#define WANT(name) { "archive_" #name, &libarchive.name },
	const struct library_function wanted[] = { FUNCTIONS(WANT) };
	library_load(LIBRARY, wanted, COUNT_OF(wanted), &libarchive.failure);
}

void reader_preload(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load_library);
}

static la_ssize_t feed(struct archive *archive, void *context, const void **data)
{
	(void)archive;
	struct reader *r = context;
	struct bytes piece = stream_next(r->input);
	*data = piece.data;
	r->ran_dry = piece.size == 0;
	return (la_ssize_t)piece.size;
}

// If the input gave out, its own trouble is the cause of the reader's.
static void explain(const struct reader *r, struct error *damage)
{
	shortage_note_if(errno == ENOMEM); // which not every part of libarchive passes on
	if (r->ran_dry && stream_failed(r->input)) {
		*damage = r->input->failure;
		return;
	}
	const char *what = container_description(r->container);
	const char *cause = libarchive.error_string(r->archive) ?: "no cause is given";
	if (strcasestr(cause, "encrypted"))
		error_set(damage, ERR_UNSUPPORTED,
			  "this is %s that is encrypted; pack it again with no password", what);
	else if (r->ran_dry || r->is_cut_short || strcasestr(cause, "truncated"))
		error_set(damage, ERR_TRUNCATED,
			  "%s ends early here; check that it was copied whole", what);
	else if (strcasestr(cause, "unrecognized archive")) // it says so of any damage at the start
		error_set(damage, ERR_MALFORMED, "%s is damaged here; make it again", what);
	else
		error_set(damage, ERR_MALFORMED, "%s cannot be read here (%.*s)", what,
			  (int)strcspn(cause, "\n"), cause);
}

static bool read_block(struct reader *r)
{
	const void *data = NULL;
	size_t size = 0;
	la_int64_t offset = 0;
	int status = libarchive.read_data_block(r->archive, &data, &size, &offset);
	// A wrong checksum is only a warning to libarchive.
	if (status != ARCHIVE_OK && status != ARCHIVE_EOF) {
		explain(r, &r->contents.failure);
		return false;
	}
	r->is_last_block = status == ARCHIVE_EOF;
	r->block = (struct bytes){ data, r->is_last_block ? 0 : size };
	r->block_offset = r->container == CONTAINER_TAR && offset > 0 ? (uint64_t)offset : 0;
	// A filter may take the end of its input for the end of its data.
	if (r->is_last_block && !container_has_members(r->container) && r->ran_dry)
		r->contents.failure = r->input->failure;
	return true;
}

static struct bytes produce(struct stream *contents)
{
	static const uint8_t hole[16 * KIB];
	struct reader *r = (struct reader *)contents;
	while (r->block.size == 0 && r->position >= r->block_offset)
		if (r->is_last_block || !read_block(r))
			return (struct bytes){ 0 };
	struct bytes piece = r->block;
	if (r->position < r->block_offset)
		piece = (struct bytes){ hole, min_u64(sizeof hole, r->block_offset - r->position) };
	else
		r->block.size = 0;
	r->position += piece.size;
	return piece;
}

// Left to bid, a filter would undo itself again and again, beyond the reach of any limit. A warning
// from it means that this build of libarchive would run a program.
static bool choose_format(struct archive *archive, enum container container)
{
	int code = codes[container];
	if (container_has_members(container))
		return libarchive.read_support_format_by_code(archive, code) == ARCHIVE_OK;
	return libarchive.read_support_filter_by_code(archive, code) == ARCHIVE_OK &&
	       libarchive.read_append_filter(archive, code) == ARCHIVE_OK &&
	       libarchive.read_support_format_raw(archive) == ARCHIVE_OK;
}

// libarchive reads a zip archive that lacks its last record, and blames what it then trips on.
static bool has_zip_ending(struct bytes zip)
{
	struct bytes tail = bytes_from(zip, zip.size - min_u64(zip.size, MAX_ZIP_ENDING));
	return tail.size > 0 && memmem(tail.data, tail.size, "PK\5\6", 4) != NULL;
}

struct reader *reader_open(enum container container, struct stream *input, struct bytes whole,
			   struct error *err)
{
	reader_preload();
	if (libarchive.failure.code != ERR_NONE) {
		*err = libarchive.failure;
		return NULL;
	}
	struct reader *r = calloc(1, sizeof *r);
	if (!r || !(r->archive = libarchive.read_new())) {
		free(r);
		error_no_memory(err);
		return NULL;
	}
	r->container = container;
	r->input = input;
	r->is_cut_short = container == CONTAINER_ZIP && !has_zip_ending(whole);
	errno = 0;
	if (!choose_format(r->archive, container)) {
		shortage_note_if(errno == ENOMEM);
		reader_close(r);
		error_set(err, ERR_UNSUPPORTED, "this machine's libarchive cannot read %s",
			  container_description(container));
		return NULL;
	}
	int status = container_needs_seeking(container)
			     ? libarchive.read_open_memory2(r->archive, whole.data, whole.size, MIB)
			     : libarchive.read_open(r->archive, r, NULL, feed, NULL);
	r->is_open = status == ARCHIVE_OK;
	return r;
}

void reader_close(struct reader *r)
{
	libarchive.read_free(r->archive);
	free(r);
}

enum reader_step reader_next(struct reader *r, struct reader_entry *entry, struct error *damage)
{
	struct archive_entry *header = NULL;
	int status = r->is_open ? libarchive.read_next_header(r->archive, &header) : ARCHIVE_FATAL;
	if (status == ARCHIVE_EOF)
		return READER_END;
	// A warning is about a name or an attribute, and leaves the contents sound.
	if (status != ARCHIVE_OK && status != ARCHIVE_WARN) {
		explain(r, damage);
		bool can_go_on = status == ARCHIVE_RETRY && r->container == CONTAINER_TAR;
		return can_go_on && !r->ran_dry ? READER_SKIPPED : READER_FAILED;
	}
	r->contents = (struct stream){ .produce = produce };
	r->position = r->block_offset = r->block.size = 0;
	r->is_last_block = false;
	*entry = (struct reader_entry){
		.path = libarchive.entry_pathname(header) ?: "unnamed",
		// libarchive gives no type to the members of some ar archives.
		.is_file = libarchive.entry_filetype(header) == AE_IFREG ||
			   r->container == CONTAINER_DEB,
		.is_encrypted = libarchive.entry_is_encrypted(header) != 0,
		.has_size = libarchive.entry_size_is_set(header) != 0,
		.size = (uint64_t)libarchive.entry_size(header),
		.contents = &r->contents,
	};
	return READER_ENTRY;
}
