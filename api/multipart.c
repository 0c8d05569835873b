#include "api/multipart.h"

#include "api/target.h"

#include <stdio.h>
#include <strings.h>

#define MAX_HEAD_SIZE (8 * KIB)
#define MAX_PADDING 32 // the spaces that may follow a boundary

bool is_multipart(const char *content_type)
{
	return content_type && strncasecmp(content_type, "multipart/", 10) == 0;
}

// Finds `; name=value` or `; name="value"` in a header's value. Form senders write a quote as %22
// and leave backslashes alone, as in a Windows path, so there are no escapes to undo.
static bool find_parameter(const char *header, const char *name, struct bytes *value)
{
	for (const char *at = header; (at = strchr(at, ';'));) {
		at += 1 + strspn(at + 1, " \t");
		size_t name_size = strcspn(at, "=;");
		bool wanted = name_size == strlen(name) && strncasecmp(at, name, name_size) == 0;
		at += name_size;
		if (*at != '=')
			continue;
		bool quoted = at[1] == '"';
		at += 1 + quoted;
		size_t size = strcspn(at, quoted ? "\"" : "; \t");
		if (wanted) {
			*value = (struct bytes){ (const uint8_t *)at, size };
			return true;
		}
		at += size;
	}
	return false;
}

bool multipart_init(struct multipart *parser, const char *content_type,
		    struct multipart_handler handler, struct error *err)
{
	*parser = (struct multipart){ .handler = handler };
	struct bytes boundary = { 0 };
	find_parameter(content_type, "boundary", &boundary);
	if (boundary.size == 0 || boundary.size + 4 >= sizeof parser->delimiter)
		return error_set(err, ERR_INVALID,
				 "the Content-Type is multipart, but names no usable boundary");
	parser->delimiter_size = (size_t)snprintf(parser->delimiter, sizeof parser->delimiter,
						  "\r\n--%.*s", (int)boundary.size, boundary.data);
	return true;
}

void multipart_deinit(struct multipart *parser)
{
	buffer_deinit(&parser->held);
}

static bool emit(struct multipart *parser, struct bytes *input, size_t size, struct error *err)
{
	struct bytes piece = bytes_clip(*input, 0, size);
	*input = bytes_from(*input, size);
	return piece.size == 0 || parser->handler.content(parser->handler.context, piece, err);
}

enum match {
	MATCH_NONE,
	MATCH_UNSURE, // more input will tell
	MATCH_NEXT,
	MATCH_LAST,
};

static bool starts_with_blank(struct bytes text)
{
	return bytes_start_with(text, " ") || bytes_start_with(text, "\t");
}

// A boundary counts only if two dashes or the end of the line follow it. `size` stops short of that
// line's end, so that every head starts with one.
static enum match match_delimiter(struct bytes text, struct bytes delimiter, size_t *size)
{
	if (!bytes_equal(bytes_clip(text, 0, delimiter.size), bytes_clip(delimiter, 0, text.size)))
		return MATCH_NONE;
	if (bytes_start_with(bytes_from(text, delimiter.size), "--"))
		return MATCH_LAST;
	*size = delimiter.size;
	while (*size < delimiter.size + MAX_PADDING && starts_with_blank(bytes_from(text, *size)))
		++*size;
	if (*size + 2 > text.size)
		return MATCH_UNSURE;
	return bytes_start_with(bytes_from(text, *size), "\r\n") ? MATCH_NEXT : MATCH_NONE;
}

static struct bytes delimiter_of(const struct multipart *parser)
{
	return (struct bytes){ (const uint8_t *)parser->delimiter, parser->delimiter_size };
}

static enum match take_delimiter(struct multipart *parser, struct bytes *input,
				 struct bytes delimiter)
{
	size_t size = 0;
	enum match match = match_delimiter(*input, delimiter, &size);
	if (match == MATCH_LAST)
		parser->state = MULTIPART_DONE;
	if (match == MATCH_NEXT) {
		parser->state = MULTIPART_HEAD;
		*input = bytes_from(*input, size);
	}
	return match;
}

// Each reader takes what it can from the input. If it takes nothing and stays in its state, it
// needs more.

static void read_start(struct multipart *parser, struct bytes *input)
{
	// The first delimiter needs no line break before it.
	if (take_delimiter(parser, input, bytes_from(delimiter_of(parser), 2)) == MATCH_NONE)
		parser->state = MULTIPART_CONTENT;
}

static bool read_content(struct multipart *parser, struct bytes *input, struct error *err)
{
	struct bytes delimiter = delimiter_of(parser);
	const uint8_t *found = memmem(input->data, input->size, delimiter.data, delimiter.size);
	if (!found) // but the end may be the start of one
		return emit(parser, input, input->size - min_u64(input->size, delimiter.size - 1),
			    err);
	if (!emit(parser, input, (size_t)(found - input->data), err))
		return false;
	return take_delimiter(parser, input, delimiter) != MATCH_NONE ||
	       emit(parser, input, delimiter.size, err);
}

// Crashpad and browsers encode these four in names, and nothing else.
static void decode_name(struct bytes *name)
{
	name->size = percent_decode((char *)name->data, name->size, "\r\n\"%");
}

static bool begin_part(struct multipart *parser, struct bytes head, struct error *err)
{
	static const char wanted[] = "\r\nContent-Disposition:";
	char text[MAX_HEAD_SIZE + 1];
	*(char *)mempcpy(text, head.data, head.size) = '\0';
	struct bytes name = { 0 }, filename = { 0 };
	bool is_file = false;
	char *line = strcasestr(text, wanted);
	if (line) {
		line += strlen(wanted);
		line[strcspn(line, "\r\n")] = '\0';
		find_parameter(line, "name", &name);
		is_file = find_parameter(line, "filename", &filename);
	}
	decode_name(&name);
	decode_name(&filename);
	return parser->handler.begin(parser->handler.context, name, is_file ? &filename : NULL,
				     err);
}

static bool begin_unparsed(struct multipart *parser, const char *damage, struct error *err)
{
	struct bytes name = bytes_of_string("unparsed");
	parser->damage = damage;
	parser->state = MULTIPART_CONTENT;
	return parser->handler.begin(parser->handler.context, name, &name, err);
}

static bool read_head(struct multipart *parser, struct bytes *input, struct error *err)
{
	const uint8_t *end =
		memmem(input->data, min_u64(input->size, MAX_HEAD_SIZE), "\r\n\r\n", 4);
	if (!end)
		return input->size < MAX_HEAD_SIZE ||
		       begin_unparsed(parser, "a part of the form has a head of more than 8 KiB",
				      err);
	struct bytes head = { input->data, (size_t)(end - input->data) };
	*input = bytes_from(*input, head.size + 4);
	parser->state = MULTIPART_CONTENT;
	return begin_part(parser, head, err);
}

static bool read_some(struct multipart *parser, struct bytes *input, struct error *err)
{
	if (parser->state == MULTIPART_CONTENT)
		return read_content(parser, input, err);
	if (parser->state == MULTIPART_HEAD)
		return read_head(parser, input, err);
	if (parser->state == MULTIPART_START)
		read_start(parser, input);
	else
		*input = (struct bytes){ 0 }; // the epilogue means nothing
	return true;
}

bool multipart_feed(struct multipart *parser, struct bytes piece, struct error *err)
{
	struct buffer *held = &parser->held;
	struct bytes input = piece;
	if (held->size > 0) {
		buffer_append(held, piece.data, piece.size);
		input = buffer_bytes(held);
	}
	if (held->failed)
		return error_no_memory(err);
	if (!input.data)
		return true;
	for (bool moved = true; moved && input.size > 0;) {
		size_t size = input.size;
		unsigned state = parser->state;
		if (!read_some(parser, &input, err))
			return false;
		moved = input.size != size || parser->state != state;
	}
	// The next piece may be long in coming, so the room that this one took is given back.
	struct buffer rest = { 0 };
	buffer_append(&rest, input.data, input.size);
	buffer_deinit(held);
	*held = rest;
	return !held->failed || error_no_memory(err);
}

bool multipart_finish(struct multipart *parser, struct error *err)
{
	static const char cut[] = "the form ends without its closing boundary";
	if (parser->state == MULTIPART_DONE)
		return true;
	parser->damage = cut;
	struct bytes rest = buffer_bytes(&parser->held);
	if (parser->state == MULTIPART_HEAD && rest.size <= strlen("\r\n"))
		return true;
	return (parser->state != MULTIPART_HEAD || begin_unparsed(parser, cut, err)) &&
	       emit(parser, &rest, rest.size, err);
}
