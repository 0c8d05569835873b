#include "api/body.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>
#define ZLIB_CONST
#include <zlib.h>

#define GZIP_FIRST_BYTE 0x1f
#define ZLIB_METHOD_MASK 0x8f // of its first byte, whose other bits give the window's size
#define GZIP_OR_ZLIB 32
#define GZIP_STATE_SIZE (40 * KIB)
#define SLICE_SIZE (64 * KIB)
#define PLAIN_SLICE_SIZE (256 * KIB) // so that a usual crash is given its room at one go
#define HELD_BACK_SIZE (16 * KIB)    // by a sink: a part's head, or a line

bool size_limit_check(const struct size_limit *limit, uint64_t size, struct error *err)
{
	if (size <= add_saturating(limit->size, limit->allowance))
		return true;
	if (!limit->what)
		return error_set(err, ERR_LIMIT, "this route takes no body");
	if (!limit->flag)
		return error_set(err, ERR_LIMIT,
				 "%s may be at most %" PRIu64 " bytes, after decompression",
				 limit->what, limit->size);
	return error_set(err, ERR_LIMIT,
			 "%s may be at most %" PRIu64
			 " bytes, after decompression; to send a larger "
			 "one, raise the server's %s",
			 limit->what, limit->size, limit->flag);
}

// Gzip may grow its input a little. It may not go on for ever without output.
static bool check_wire_size(const struct body *body, uint64_t size, struct error *err)
{
	uint64_t growth = body->gzip ? min_u64(size, size / 8 + KIB) : 0;
	return size_limit_check(&body->limit, size - growth, err);
}

static bool suffer(struct body *body, const char *damage, struct error *err)
{
	body->damage = body->damage ?: damage;
	return body->salvages || error_set(err, ERR_INVALID, "%s; send it again", damage);
}

bool body_begin(struct body *body, const char *encoding, uint64_t declared_size, struct error *err)
{
	if (encoding && (strcasecmp(encoding, "gzip") == 0 || strcasecmp(encoding, "x-gzip") == 0 ||
			 strcasecmp(encoding, "deflate") == 0)) {
		body->gzip = calloc(1, sizeof *body->gzip);
		if (!body->gzip || inflateInit2(body->gzip, GZIP_OR_ZLIB + MAX_WBITS) != Z_OK)
			return error_no_memory(err);
	} else if (encoding && *encoding && strcasecmp(encoding, "identity") != 0) {
		body->damage =
			"the body's Content-Encoding is not gzip or deflate, and was not undone";
		if (!body->salvages)
			return error_set(
				err, ERR_WRONG_KIND,
				"the Content-Encoding is '%.40s'; use gzip, deflate or none",
				encoding);
	}
	return check_wire_size(body, declared_size, err);
}

static bool pass_on(struct body *body, struct bytes piece, struct error *err)
{
	body->size += piece.size;
	return size_limit_check(&body->limit, body->size, err) &&
	       (piece.size == 0 || body->sink(body->context, piece, err));
}

// Leaves in `slice` what it did not get to.
static bool inflate_slice(struct body *body, struct bytes *slice, struct error *err)
{
	z_stream *stream = body->gzip;
	uint8_t chunk[SLICE_SIZE];
	if (body->at_member_end)
		inflateReset(stream);
	stream->next_in = slice->data;
	stream->avail_in = (uInt)slice->size;
	stream->next_out = chunk;
	stream->avail_out = sizeof chunk;
	int status = inflate(stream, Z_NO_FLUSH);
	*slice = bytes_from(*slice, slice->size - stream->avail_in);
	body->at_member_end = status == Z_STREAM_END;
	body->has_more = status == Z_OK && stream->avail_out == 0;
	if (!pass_on(body, (struct bytes){ chunk, sizeof chunk - stream->avail_out }, err))
		return false;
	if (status == Z_MEM_ERROR)
		return error_no_memory(err);
	return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR ||
	       suffer(body, "the body's gzip stream is damaged", err);
}

// HTTP's "deflate" is zlib's format.
static bool starts_stream(uint8_t byte)
{
	return byte == GZIP_FIRST_BYTE || (byte & ZLIB_METHOD_MASK) == Z_DEFLATED;
}

bool body_feed(struct body *body, struct bytes *input, struct error *err)
{
	if (input->size == 0 && !body->has_more)
		return true;
	if (body->gzip && body->wire_size == 0 && !starts_stream(input->data[0])) {
		body_deinit(body);
		if (!suffer(body, "the body is not gzip or zlib, as its Content-Encoding says",
			    err))
			return false;
	}
	struct bytes slice = bytes_clip(*input, 0, body->gzip ? SLICE_SIZE : PLAIN_SLICE_SIZE),
		     rest = { 0 };
	if (body->gzip && !body->damage) {
		rest = slice;
		if (!inflate_slice(body, &rest, err))
			return false;
	}
	*input = bytes_from(*input, slice.size - rest.size);
	body->wire_size += slice.size - rest.size;
	return check_wire_size(body, body->wire_size, err) &&
	       (body->gzip || pass_on(body, slice, err));
}

uint64_t body_overhead(const struct body *body)
{
	return (body->gzip ? GZIP_STATE_SIZE : 0) + min_u64(body->size, HELD_BACK_SIZE);
}

bool body_end(struct body *body, struct error *err)
{
	return !body->gzip || body->at_member_end || body->wire_size == 0 ||
	       suffer(body, "the body's gzip stream ends early", err);
}

void body_deinit(struct body *body)
{
	if (body->gzip)
		inflateEnd(body->gzip);
	free(body->gzip);
	body->gzip = NULL;
}
