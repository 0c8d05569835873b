#include "clients/capture/output.h"

#include "base/utf8.h"

#include <errno.h>
#include <unistd.h>

static void write_at(struct output *out, uint64_t offset, struct bytes data)
{
	if (offset + data.size > UINT32_MAX) // past the reach of the format's offsets
		out->error = EFBIG;
	for (size_t done = 0; done < data.size && !out->error;) {
		ssize_t size =
			pwrite(out->fd, data.data + done, data.size - done, (off_t)(offset + done));
		if (size >= 0)
			done += (size_t)size;
		else if (errno != EINTR)
			out->error = errno;
	}
}

static void flush(struct output *out)
{
	write_at(out, out->flushed, (struct bytes){ out->buffer, out->waiting });
	out->flushed += out->waiting;
	out->waiting = 0;
}

static uint32_t end_of(const struct output *out)
{
	return (uint32_t)(out->flushed + out->waiting);
}

void output_append(struct output *out, const void *data, size_t size)
{
	for (struct bytes rest = { data, size }; rest.size > 0;) {
		size_t part = min_u64(rest.size, sizeof out->buffer - out->waiting);
		memcpy(out->buffer + out->waiting, rest.data, part);
		out->waiting += part;
		rest = bytes_from(rest, part);
		if (out->waiting == sizeof out->buffer)
			flush(out);
	}
}

uint32_t output_begin(struct output *out)
{
	output_append(out, &(uint64_t){ 0 }, -end_of(out) % 8);
	return end_of(out);
}

struct md_location output_since(const struct output *out, uint32_t start)
{
	return (struct md_location){ .size = end_of(out) - start, .offset = start };
}

static void turn_round(uint8_t *record, const char *fields)
{
	for (; *fields; fields++) {
		size_t size = (size_t)(*fields - '0');
		for (uint8_t *low = record, *high = record + size - 1; low < high; low++, high--) {
			uint8_t byte = *low;
			*low = *high;
			*high = byte;
		}
		record += size;
	}
}

static void append_records(struct output *out, const void *items, size_t count,
			   struct md_shape shape)
{
	for (size_t i = 0; i < count; i++) {
		if (shape.size > sizeof out->buffer - out->waiting)
			flush(out);
		uint8_t *record = out->buffer + out->waiting;
		memcpy(record, (const uint8_t *)items + i * shape.size, shape.size);
		if (out->swaps)
			turn_round(record, shape.fields);
		out->waiting += shape.size;
	}
}

struct md_location output_bytes(struct output *out, struct bytes bytes)
{
	uint32_t start = output_begin(out);
	output_append(out, bytes.data, bytes.size);
	return output_since(out, start);
}

struct md_location output_record(struct output *out, const void *record, struct md_shape shape)
{
	uint32_t start = output_begin(out);
	append_records(out, record, 1, shape);
	return output_since(out, start);
}

static uint32_t begin_counted(struct output *out, size_t count)
{
	return output_record(out, &(uint32_t){ (uint32_t)count }, MD_U32_SHAPE).offset;
}

struct md_location output_list(struct output *out, const void *items, size_t count,
			       struct md_shape shape)
{
	uint32_t start = begin_counted(out, count);
	append_records(out, items, count, shape);
	return output_since(out, start);
}

uint32_t output_utf8(struct output *out, struct bytes text)
{
	uint32_t start = begin_counted(out, text.size);
	output_append(out, text.data, text.size);
	output_append(out, "", 1);
	return start;
}

// Takes one character from `text`, and returns how many units it makes.
static size_t take_utf16(struct bytes *text, uint16_t units[2])
{
	uint32_t code;
	size_t size = utf8_decode(*text, &code);
	*text = bytes_from(*text, max_u64(size, 1));
	if (size < 4) {
		units[0] = size ? (uint16_t)code : 0xfffd;
		return 1;
	}
	units[0] = (uint16_t)(0xd800 | (code - 0x10000) >> 10);
	units[1] = (uint16_t)(0xdc00 | (code & 0x3ff));
	return 2;
}

uint32_t output_utf16(struct output *out, struct bytes text)
{
	uint16_t units[2];
	size_t size = 0;
	for (struct bytes rest = text; rest.size > 0;)
		size += take_utf16(&rest, units) * sizeof *units;
	uint32_t start = begin_counted(out, size);
	while (text.size > 0)
		append_records(out, units, take_utf16(&text, units), MD_U16_SHAPE);
	output_append(out, &(uint16_t){ 0 }, sizeof(uint16_t));
	return start;
}

struct md_location output_reserve(struct output *out, size_t size)
{
	uint32_t start = output_begin(out);
	flush(out);
	out->flushed += size;
	return output_since(out, start);
}

void output_fill(struct output *out, uint32_t offset, const void *items, size_t count,
		 struct md_shape shape)
{
	flush(out);
	uint64_t end = out->flushed;
	out->flushed = offset;
	append_records(out, items, count, shape);
	flush(out);
	out->flushed = end;
}

struct md_location output_reserve_list(struct output *out, size_t count, struct md_shape shape)
{
	return output_reserve(out, sizeof(uint32_t) + count * shape.size);
}

struct md_location output_fill_list(struct output *out, struct md_location room, const void *items,
				    size_t count, struct md_shape shape)
{
	output_fill(out, room.offset, &(uint32_t){ (uint32_t)count }, 1, MD_U32_SHAPE);
	output_fill(out, room.offset + sizeof(uint32_t), items, count, shape);
	room.size = (uint32_t)(sizeof(uint32_t) + count * shape.size);
	return room;
}
