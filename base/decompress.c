#include "base/decompress.h"

#include "base/file.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#define GZIP_MAGIC "\x1f\x8b"
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"

struct output {
	decompress_sink *sink;
	void *context;
	uint64_t size, limit;
	uint8_t chunk[64 * KIB];
};

bool is_compressed(struct bytes head)
{
	return bytes_start_with(head, GZIP_MAGIC) || bytes_start_with(head, ZSTD_MAGIC);
}

static bool deliver(struct output *out, size_t size, struct error *err)
{
	out->size += size;
	if (out->size > out->limit)
		return error_set(err, ERR_LIMIT, "it decompresses to more than %" PRIu64 " bytes",
				 out->limit);
	return size == 0 || out->sink(out->context, (struct bytes){ out->chunk, size }, err);
}

static bool run_gzip(z_stream *stream, struct bytes input, struct output *out, struct error *err)
{
	for (;;) {
		uInt offered = (uInt)min_u64(input.size, GIB);
		stream->next_in = input.data;
		stream->avail_in = offered;
		stream->next_out = out->chunk;
		stream->avail_out = sizeof out->chunk;
		int status = inflate(stream, Z_NO_FLUSH);
		input = bytes_from(input, offered - stream->avail_in);
		if (!deliver(out, sizeof out->chunk - stream->avail_out, err))
			return false;
		if (status == Z_STREAM_END && !bytes_start_with(input, GZIP_MAGIC))
			return true;
		if (status == Z_STREAM_END) // another member follows
			inflateReset(stream);
		else if (status == Z_BUF_ERROR)
			return error_set(err, ERR_TRUNCATED, "the gzip stream ends early");
		else if (status == Z_MEM_ERROR)
			return error_no_memory(err);
		else if (status != Z_OK)
			return error_set(err, ERR_MALFORMED, "the gzip stream is damaged (%s)",
					 stream->msg ? stream->msg : zError(status));
	}
}

static bool run_zstd(ZSTD_DCtx *stream, struct bytes input, struct output *out, struct error *err)
{
	ZSTD_inBuffer in = { input.data, input.size, 0 };
	for (;;) {
		ZSTD_outBuffer chunk = { out->chunk, sizeof out->chunk, 0 };
		size_t status = ZSTD_decompressStream(stream, &chunk, &in);
		if (!deliver(out, chunk.pos, err))
			return false;
		if (ZSTD_isError(status))
			return error_set(err, ERR_MALFORMED, "the zstd stream is damaged (%s)",
					 ZSTD_getErrorName(status));
		if (in.pos == in.size && status == 0)
			return true;
		if (in.pos == in.size && chunk.pos < chunk.size)
			return error_set(err, ERR_TRUNCATED, "the zstd stream ends early");
	}
}

bool decompress(struct bytes input, uint64_t limit, decompress_sink *sink, void *context,
		struct error *err)
{
	struct output out = { .sink = sink, .context = context, .limit = limit };
	if (bytes_start_with(input, ZSTD_MAGIC)) {
		ZSTD_DCtx *stream = ZSTD_createDCtx();
		bool ok = stream ? run_zstd(stream, input, &out, err) : error_no_memory(err);
		ZSTD_freeDCtx(stream);
		return ok;
	}
	z_stream stream = { 0 };
	if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK)
		return error_no_memory(err);
	bool ok = run_gzip(&stream, input, &out, err);
	inflateEnd(&stream);
	return ok;
}

struct head {
	uint8_t *room;
	size_t size, capacity;
};

static bool fill_head(void *context, struct bytes piece, struct error *err)
{
	struct head *head = context;
	size_t taken = min_u64(piece.size, head->capacity - head->size);
	memcpy(head->room + head->size, piece.data, taken);
	head->size += taken;
	return head->size < head->capacity || error_set(err, ERR_LIMIT, "the start is enough");
}

struct bytes decompress_head(struct bytes input, uint8_t *room, size_t size)
{
	struct head head = { room, 0, size };
	decompress(input, UINT64_MAX, fill_head, &head, &(struct error){ 0 });
	return (struct bytes){ room, head.size };
}

static bool write_piece(void *fd, struct bytes piece, struct error *err)
{
	return file_write_all(*(int *)fd, piece) || error_from_errno(err, "cannot decompress");
}

bool decompress_to_mapping(struct bytes input, uint64_t limit, int scratch_fd, struct bytes *output,
			   struct error *err)
{
	*output = (struct bytes){ 0 };
	int fd = scratch_fd ? dup(scratch_fd) : memfd_create("decompressed", MFD_CLOEXEC);
	if (fd < 0)
		return error_from_errno(err, "cannot decompress");
	bool ok = decompress(input, limit, write_piece, &fd, err);
	ok = file_map_fd(fd, output, err) && ok;
	close(fd);
	return ok;
}
