#include "api/compat/envelope_reader.h"

#include "base/text.h"

// These keep small the JSON that is parsed outside a worker.
#define MAX_LINE_SIZE (16 * KIB)
#define MAX_LINES 4096 // an item takes two: its header, and the end of its content

static void suffer(struct envelope_reader *reader, const char *damage)
{
	reader->damage = reader->damage ?: damage;
}

// NULL unless it is a JSON object. A filename need not be UTF-8.
static json_t *parse_header(struct bytes line)
{
	if (line.size > MAX_LINE_SIZE)
		return NULL;
	struct buffer text = { 0 };
	text_append_repaired(&text, text_unmarked(line));
	json_t *header = json_loads(buffer_string(&text), JSON_ALLOW_NUL, NULL);
	buffer_deinit(&text);
	if (json_is_object(header))
		return header;
	json_decref(header);
	return NULL;
}

static bool begin_item(struct envelope_reader *reader, const json_t *header, struct error *err)
{
	const json_t *length = json_object_get(header, "length");
	bool is_counted = json_is_integer(length) && json_integer_value(length) >= 0;
	if (!json_is_string(json_object_get(header, "type")) ||
	    (!is_counted && length && !json_is_null(length))) {
		suffer(reader, "part of the envelope was passed over, as it has no item's header");
		return true;
	}
	reader->left = (uint64_t)json_integer_value(length);
	reader->state = !is_counted	   ? ENVELOPE_LINE
			: reader->left > 0 ? ENVELOPE_COUNTED
					   : ENVELOPE_ITEM_HEAD;
	return reader->handler.begin(reader->handler.context, header, err);
}

static bool end_line(struct envelope_reader *reader, struct error *err)
{
	struct bytes line = { (const uint8_t *)buffer_string(&reader->line), reader->line.size };
	reader->line.size = 0;
	if (reader->line.failed)
		return error_no_memory(err);
	if (++reader->line_count > MAX_LINES) {
		suffer(reader, "the end of the envelope was passed over: the limit is 2,000 items");
		reader->state = ENVELOPE_DONE;
		return true;
	}
	bool is_first = reader->state == ENVELOPE_HEAD, ok = true;
	reader->state = ENVELOPE_ITEM_HEAD;
	if (line.size == 0 || bytes_equal(line, bytes_of_string("\r")))
		return true;
	json_t *header = parse_header(line);
	if (!is_first)
		ok = begin_item(reader, header, err);
	else if (header)
		reader->handler.head(reader->handler.context, header);
	else
		suffer(reader, "the envelope's first line is not a JSON object of up to 16 KiB");
	json_decref(header);
	return ok;
}

static bool read_some(struct envelope_reader *reader, struct bytes *input, struct error *err)
{
	if (reader->state == ENVELOPE_COUNTED) {
		struct bytes content = bytes_clip(*input, 0, reader->left);
		*input = bytes_from(*input, content.size);
		reader->left -= content.size;
		if (reader->left == 0)
			reader->state = ENVELOPE_ITEM_HEAD;
		return reader->handler.content(reader->handler.context, content, err);
	}
	const struct envelope_handler *handler = &reader->handler;
	struct bytes available = *input, text = bytes_take_until(input, '\n');
	bool ends_line = text.size < available.size;
	if (reader->state == ENVELOPE_LINE) {
		if (ends_line)
			reader->state = ENVELOPE_ITEM_HEAD;
		return (text.size == 0 || handler->content(handler->context, text, err)) &&
		       handler->framing(handler->context, bytes_clip(available, text.size, 1), err);
	}
	if (!handler->framing(handler->context, bytes_clip(available, 0, text.size + 1), err))
		return false;
	// A byte over the limit shows that it is too long.
	buffer_append(&reader->line, text.data,
		      min_u64(text.size, MAX_LINE_SIZE + 1 - reader->line.size));
	return !ends_line || end_line(reader, err);
}

bool envelope_feed(struct envelope_reader *reader, struct bytes piece, struct error *err)
{
	while (piece.size > 0 && reader->state != ENVELOPE_DONE)
		if (!read_some(reader, &piece, err))
			return false;
	return reader->handler.framing(reader->handler.context, piece, err);
}

bool envelope_finish(struct envelope_reader *reader, struct error *err)
{
	if (reader->line.size > 0 && !end_line(reader, err))
		return false;
	if (reader->state == ENVELOPE_COUNTED)
		suffer(reader, "the envelope ends in the middle of an item");
	return true;
}

void envelope_deinit(struct envelope_reader *reader)
{
	buffer_deinit(&reader->line);
}
