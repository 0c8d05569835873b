#include "base/decompress.h"

#include "base/container.h"
#include "base/file.h"
#include "base/shortage.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

struct decompressor {
	struct stream output;
	struct stream *input;
	struct bytes unread; // of the input's latest piece
	bool is_between;     // gzip members, or zstd frames: a place where the input may end
	ZSTD_DCtx *zstd;     // NULL for gzip
	z_stream gzip;
	uint8_t chunk[64 * KIB];
};

bool is_compressed(struct bytes head)
{
	enum container container = container_of(head);
	return container == CONTAINER_GZIP || container == CONTAINER_ZSTD;
}

// These two return how much of the chunk they filled.

static size_t step_gzip(struct decompressor *d)
{
	z_stream *gzip = &d->gzip;
	gzip->next_in = d->unread.data;
	gzip->avail_in = (uInt)d->unread.size;
	gzip->next_out = d->chunk;
	gzip->avail_out = sizeof d->chunk;
	int status = inflate(gzip, Z_NO_FLUSH);
	d->unread = bytes_from(d->unread, d->unread.size - gzip->avail_in);
	d->is_between = status == Z_STREAM_END;
	shortage_note_if(status == Z_MEM_ERROR);
	if (d->is_between)
		inflateReset(gzip);
	else if (status == Z_MEM_ERROR)
		error_no_memory(&d->output.failure);
	else if (status != Z_OK && status != Z_BUF_ERROR)
		error_set(&d->output.failure, ERR_MALFORMED, "the gzip stream is damaged (%s)",
			  gzip->msg ? gzip->msg : zError(status));
	return sizeof d->chunk - gzip->avail_out;
}

static size_t step_zstd(struct decompressor *d)
{
	ZSTD_inBuffer in = { d->unread.data, d->unread.size, 0 };
	ZSTD_outBuffer out = { d->chunk, sizeof d->chunk, 0 };
	size_t status = ZSTD_decompressStream(d->zstd, &out, &in);
	d->unread = bytes_from(d->unread, in.pos);
	d->is_between = status == 0;
	shortage_note_if(ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation);
	if (ZSTD_isError(status))
		error_set(&d->output.failure, ERR_MALFORMED, "the zstd stream is damaged (%s)",
			  ZSTD_getErrorName(status));
	return out.pos;
}

static struct bytes produce(struct stream *output)
{
	struct decompressor *d = (struct decompressor *)output;
	size_t size = 0;
	while (size == 0 && !stream_failed(output)) {
		if (d->unread.size == 0)
			d->unread = stream_next(d->input);
		bool is_dry = d->unread.size == 0;
		// gzip itself ignores padding after the last member.
		if (d->is_between && !is_dry && !d->zstd && d->unread.data[0] != 0x1f)
			break;
		if (!(d->is_between && is_dry))
			size = d->zstd ? step_zstd(d) : step_gzip(d);
		if (size > 0 || !is_dry)
			continue;
		if (stream_failed(d->input) || d->is_between)
			output->failure = d->input->failure;
		else
			error_set(&output->failure, ERR_TRUNCATED, "the %s stream ends early",
				  d->zstd ? "zstd" : "gzip");
		break;
	}
	return (struct bytes){ d->chunk, size };
}

struct stream *decompressor_open(struct stream *input)
{
	struct decompressor *d = shortage_watch(calloc(1, sizeof *d));
	if (!d)
		return NULL;
	d->output.produce = produce;
	d->input = input;
	if (container_of(stream_peek(input)) == CONTAINER_ZSTD
		    ? (d->zstd = ZSTD_createDCtx()) != NULL
		    : inflateInit2(&d->gzip, 16 + MAX_WBITS) == Z_OK)
		return &d->output;
	free(d);
	return shortage_watch(NULL);
}

void decompressor_close(struct stream *output)
{
	struct decompressor *d = (struct decompressor *)output;
	if (d->zstd)
		ZSTD_freeDCtx(d->zstd);
	else
		inflateEnd(&d->gzip);
	free(d);
}

static bool pour(struct stream *output, uint64_t limit, decompress_sink *sink, void *context,
		 struct error *err)
{
	uint64_t size = 0;
	for (struct bytes piece; (piece = stream_next(output)).size > 0;) {
		size += piece.size;
		if (size > limit)
			return error_set(err, ERR_LIMIT,
					 "it decompresses to more than %" PRIu64 " bytes", limit);
		if (!sink(context, piece, err))
			return false;
	}
	if (stream_failed(output))
		*err = output->failure;
	return !stream_failed(output);
}

bool decompress(struct bytes input, uint64_t limit, decompress_sink *sink, void *context,
		struct error *err)
{
	struct stream source = stream_over(input);
	struct stream *output = decompressor_open(&source);
	if (!output)
		return error_no_memory(err);
	bool ok = pour(output, limit, sink, context, err);
	decompressor_close(output);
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
