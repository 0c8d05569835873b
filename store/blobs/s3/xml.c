#include "store/blobs/s3/xml.h"

#include "base/text.h"

#define CDATA_START "<![CDATA["
#define MAX_ENTITY_SIZE 16

enum token_kind {
	TOKEN_END, // of the bytes, or of those that make sense
	TOKEN_TEXT,
	TOKEN_CDATA,
	TOKEN_REMARK,
	TOKEN_OPEN,
	TOKEN_CLOSE,
	TOKEN_EMPTY,
};

struct token {
	enum token_kind kind;
	struct bytes text; // or a tag's name
};

static const struct {
	const char *name;
	char character;
} ENTITIES[] = { { "amp", '&' }, { "lt", '<' }, { "gt", '>' }, { "quot", '"' }, { "apos", '\'' } };

static struct token take_between(struct bytes *rest, const char *start, const char *end,
				 enum token_kind kind)
{
	struct bytes inner = bytes_from(*rest, strlen(start));
	const uint8_t *found = inner.size ? memmem(inner.data, inner.size, end, strlen(end)) : NULL;
	if (!found)
		return (struct token){ TOKEN_END, { 0 } };
	size_t size = (size_t)(found - inner.data);
	*rest = bytes_from(inner, size + strlen(end));
	return (struct token){ kind, bytes_clip(inner, 0, size) };
}

static struct token take_tag(struct bytes *rest)
{
	bool is_close = bytes_start_with(*rest, "</");
	struct bytes tag = bytes_from(*rest, is_close ? 2 : 1);
	size_t name_size = 0;
	while (name_size < tag.size && !strchr(" \t\r\n/>!", tag.data[name_size]))
		name_size++;
	uint8_t quote = 0;
	for (size_t i = name_size; name_size && i < tag.size; i++) {
		uint8_t byte = tag.data[i];
		if (quote) {
			quote = byte == quote ? 0 : quote;
		} else if (byte == '"' || byte == '\'') {
			quote = byte;
		} else if (byte == '>') {
			enum token_kind opening = tag.data[i - 1] == '/' ? TOKEN_EMPTY : TOKEN_OPEN;
			*rest = bytes_from(tag, i + 1);
			return (struct token){ is_close ? TOKEN_CLOSE : opening,
					       bytes_clip(tag, 0, name_size) };
		}
	}
	return (struct token){ TOKEN_END, { 0 } };
}

static struct token take_token(struct bytes *rest)
{
	if (!rest->size)
		return (struct token){ TOKEN_END, { 0 } };
	if (bytes_start_with(*rest, "<?"))
		return take_between(rest, "<?", "?>", TOKEN_REMARK);
	if (bytes_start_with(*rest, "<!--"))
		return take_between(rest, "<!--", "-->", TOKEN_REMARK);
	if (bytes_start_with(*rest, CDATA_START))
		return take_between(rest, CDATA_START, "]]>", TOKEN_CDATA);
	if (bytes_start_with(*rest, "<"))
		return take_tag(rest);
	struct bytes ahead = *rest, text = bytes_take_until(&ahead, '<');
	*rest = bytes_from(*rest, text.size);
	return (struct token){ TOKEN_TEXT, text };
}

// After an opening tag.
static bool take_contents(struct bytes *rest, struct bytes name, struct bytes *contents)
{
	struct bytes start = *rest;
	for (size_t depth = 1; rest->size;) {
		size_t size = start.size - rest->size;
		struct token token = take_token(rest);
		if (token.kind == TOKEN_END)
			break;
		depth += token.kind == TOKEN_OPEN;
		if (token.kind == TOKEN_CLOSE && --depth == 0) {
			*contents = bytes_clip(start, 0, size);
			return bytes_equal(token.text, name);
		}
	}
	return false;
}

bool s3_xml_next(struct bytes *parent, const char *name, struct bytes *child)
{
	while (parent->size) {
		struct token token = take_token(parent);
		struct bytes contents = { 0 };
		if (token.kind == TOKEN_END || token.kind == TOKEN_CLOSE ||
		    (token.kind == TOKEN_OPEN && !take_contents(parent, token.text, &contents)))
			break;
		if ((token.kind == TOKEN_OPEN || token.kind == TOKEN_EMPTY) &&
		    bytes_equal(token.text, bytes_of_string(name))) {
			*child = contents;
			return true;
		}
	}
	return false;
}

bool s3_parse_number(struct bytes text, uint64_t *value)
{
	*value = 0;
	for (size_t i = 0; i < text.size; i++) {
		unsigned digit = text.data[i] - (unsigned)'0';
		if (digit > 9 || __builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, digit, value))
			return false;
	}
	return text.size > 0;
}

static bool append_character(struct buffer *out, uint64_t code)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
		return false;
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	buffer_byte(out, (uint8_t)(leads[more] | code >> (6 * more)));
	while (more--)
		buffer_byte(out, (uint8_t)(0x80 | (code >> (6 * more) & 0x3f)));
	return true;
}

static bool append_entity(struct buffer *out, struct bytes name)
{
	for (size_t i = 0; i < COUNT_OF(ENTITIES); i++)
		if (bytes_equal(name, bytes_of_string(ENTITIES[i].name)))
			return append_character(out, (uint8_t)ENTITIES[i].character);
	if (name.size > MAX_ENTITY_SIZE || !bytes_start_with(name, "#"))
		return false;
	char text[MAX_ENTITY_SIZE + 1] = "";
	memcpy(text, name.data, name.size);
	uint64_t code = 0;
	return (text[1] == 'x' ? text_parse_hex(text + 2, &code)
			       : s3_parse_number(bytes_from(name, 1), &code)) &&
	       append_character(out, code);
}

static bool append_unescaped(struct buffer *out, struct bytes text)
{
	while (text.size) {
		size_t left = text.size;
		struct bytes plain = bytes_take_until(&text, '&');
		buffer_append(out, plain.data, plain.size);
		if (plain.size == left)
			break;
		left = text.size;
		struct bytes name = bytes_take_until(&text, ';');
		if (name.size == left || !append_entity(out, name))
			return false;
	}
	return true;
}

const char *s3_xml_text(struct arena *arena, struct bytes parent, const char *name)
{
	struct bytes rest = { 0 };
	struct buffer text = { 0 };
	bool ok = s3_xml_next(&parent, name, &rest);
	while (ok && rest.size) {
		struct token token = take_token(&rest);
		if (token.kind == TOKEN_CDATA)
			buffer_append(&text, token.text.data, token.text.size);
		else if (token.kind == TOKEN_TEXT)
			ok = append_unescaped(&text, token.text);
		else
			ok = token.kind == TOKEN_REMARK;
	}
	arena->failed |= text.failed;
	ok = ok && !(text.size && memchr(text.data, 0, text.size));
	const char *copy = ok ? arena_string(arena, buffer_bytes(&text)) : NULL;
	buffer_deinit(&text);
	return copy;
}

void s3_xml_append_escaped(struct buffer *out, const char *text)
{
	for (; *text; text++) {
		size_t i = 0;
		while (i < COUNT_OF(ENTITIES) && ENTITIES[i].character != *text)
			i++;
		if (i < COUNT_OF(ENTITIES))
			buffer_printf(out, "&%s;", ENTITIES[i].name);
		else
			buffer_byte(out, (uint8_t)*text);
	}
}
