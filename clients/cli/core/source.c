#include "clients/cli/core/source.h"

#include "base/decompress.h"
#include "base/file.h"
#include "packages/reader.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static struct bytes read_more(struct stream *raw)
{
	struct source *source = (struct source *)raw;
	ssize_t size;
	do
		size = read(source->fd, source->room, sizeof source->room);
	while (size < 0 && errno == EINTR);
	if (size < 0)
		error_from_errno(&raw->failure, "cannot read it");
	return (struct bytes){ source->room, size > 0 ? (size_t)size : 0 };
}

// systemd-coredump has used xz and lz4, as well as zstd.
static bool unpack(struct source *source, enum container container, struct error *err)
{
	struct reader_entry entry;
	source->unpacker = reader_open(container, &source->raw, (struct bytes){ 0 }, err);
	if (!source->unpacker)
		return false;
	if (reader_next(source->unpacker, &entry, &(struct error){ 0 }) != READER_ENTRY)
		return error_set(err, ERR_MALFORMED, "its compression is damaged");
	source->contents = entry.contents;
	return true;
}

bool source_open(struct source *source, int fd, struct error *err)
{
	*source = (struct source){ .raw.produce = read_more, .fd = fd, .contents = &source->raw };
	struct stat status;
	bool is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
	bool is_at_start = is_file && lseek(fd, 0, SEEK_CUR) == 0;
	source->modified = is_file ? status.st_mtime : 0;

	struct bytes head = stream_peek(&source->raw);
	if (is_compressed(head)) {
		source->decompressor = decompressor_open(&source->raw);
		source->contents = source->decompressor ?: source->contents;
		return source->decompressor || error_no_memory(err);
	}
	enum container container = container_of(head);
	if (container == CONTAINER_XZ || container == CONTAINER_LZ4 || container == CONTAINER_BZIP2)
		return unpack(source, container, err);
	// A file that is too large for the address space is read as a pipe is.
	if (is_at_start && !file_map_fd(fd, &source->whole, &(struct error){ 0 }))
		source->whole = (struct bytes){ 0 };
	return true;
}

void source_close(struct source *source)
{
	if (source->decompressor)
		decompressor_close(source->decompressor);
	if (source->unpacker)
		reader_close(source->unpacker);
	file_unmap(&source->whole);
}

static struct bytes next_piece(struct source *source, uint64_t most)
{
	if (source->rest.size == 0)
		source->rest = stream_next(source->contents);
	struct bytes piece = bytes_clip(source->rest, 0, most);
	source->rest = bytes_from(source->rest, piece.size);
	source->position += piece.size;
	return piece;
}

struct bytes source_take(struct source *source, uint8_t *room, size_t size)
{
	size_t done = 0;
	for (struct bytes piece; done < size && (piece = next_piece(source, size - done)).size > 0;
	     done += piece.size) {
		if (piece.size == size)
			return piece;
		memcpy(room + done, piece.data, piece.size);
	}
	return (struct bytes){ room, done };
}

void source_append(struct source *source, struct buffer *into, uint64_t size)
{
	for (struct bytes piece; size > 0 && (piece = next_piece(source, size)).size > 0;
	     size -= piece.size)
		buffer_append(into, piece.data, piece.size);
}

void source_skip_to(struct source *source, uint64_t position)
{
	while (source->position < position &&
	       next_piece(source, position - source->position).size > 0)
		continue;
}
