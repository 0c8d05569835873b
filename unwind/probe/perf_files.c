#include "unwind/probe/perf_files.h"

#define V8_PADDING 0xdeadbeef
#define SMALLEST_HEADER 40
#define RECORD_HEAD_SIZE 16

enum record_type {
	RECORD_LOAD,
	RECORD_MOVE,
	RECORD_LINES,
	RECORD_CLOSE,
	RECORD_UNWINDING,
};

static bool is_blank(uint8_t c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static struct bytes trimmed(struct bytes text)
{
	while (text.size > 0 && is_blank(text.data[0]))
		text = bytes_from(text, 1);
	while (text.size > 0 && is_blank(text.data[text.size - 1]))
		text.size--;
	return text;
}

// The JVM and .NET write 0x, and the others do not.
static bool take_hex(struct bytes *line, uint64_t *value)
{
	bool has_prefix = bytes_start_with(*line, "0x") || bytes_start_with(*line, "0X");
	struct bytes digits = bytes_from(*line, has_prefix ? 2 : 0);
	size_t count = 0;
	for (*value = 0; count < digits.size && !is_blank(digits.data[count]); count++) {
		unsigned c = digits.data[count], letter = (c | 0x20) - 'a';
		if ((c - '0' > 9 && letter > 5) || *value >> 60)
			return false;
		*value = *value << 4 | (letter > 5 ? c - '0' : 10 + letter);
	}
	*line = trimmed(bytes_from(digits, count));
	return count > 0;
}

bool perf_map_next(struct bytes *text, struct perf_function *function, size_t *bad_lines)
{
	while (text->size > 0) {
		size_t left = text->size;
		struct bytes whole = bytes_take_until(text, '\n');
		struct bytes line =
			trimmed(bytes_from(whole, bytes_start_with(whole, "\xef\xbb\xbf") ? 3 : 0));
		bool is_unended = whole.size == left; // by a crash, or by an editor
		uint64_t start, size;
		if (line.size == 0)
			continue;
		if (is_unended && memchr(line.data, '\r', line.size)) {
			++*bad_lines; // several, that end in CR alone, and would pass for one name
			break;
		}
		if (take_hex(&line, &start) && take_hex(&line, &size) &&
		    (line.size || !is_unended)) {
			*function = (struct perf_function){ { start, add_saturating(start, size) },
							    .name = line,
							    .record = whole };
			return true;
		}
		*bad_lines += !is_unended;
	}
	return false;
}

bool jitdump_open(struct jitdump *dump, struct bytes file)
{
	bool big_endian = bytes_start_with(file, "JiTD");
	struct cursor c = cursor_at(file, 8, big_endian); // past the magic and the version
	uint32_t size = cursor_u32(&c);
	*dump = (struct jitdump){ bytes_clip(file, 0, size),
				  .records = cursor_at(file, size, big_endian) };
	dump->machine = cursor_u32(&c);
	dump->is_from_v8 = cursor_u32(&c) == V8_PADDING;
	return (big_endian || bytes_start_with(file, "DTiJ")) && size >= SMALLEST_HEADER &&
	       !dump->records.failed;
}

static void read_placement(struct cursor *c, enum record_type type, struct perf_function *function)
{
	function->is_move = type == RECORD_MOVE;
	cursor_skip(c, function->is_move ? 24 : 16); // the ids, a second address, and the old one
	uint64_t start = cursor_u64(c), size = cursor_u64(c);
	function->code = (struct address_range){ start, add_saturating(start, size) };
	function->number = cursor_u64(c);
	if (function->is_move)
		return;
	struct bytes rest = cursor_rest(c);
	function->name = bytes_take_until(&rest, '\0');
	function->instructions = bytes_clip(rest, 0, size);
}

bool jitdump_next(struct jitdump *dump, struct perf_function *function)
{
	struct cursor *records = &dump->records;
	*function = (struct perf_function){ 0 };
	for (size_t start = records->pos; cursor_more(records);) {
		uint32_t type = cursor_u32(records), size = cursor_u32(records);
		cursor_skip(records, 8); // the time
		if (size < RECORD_HEAD_SIZE) {
			// What was never written of a mapped file is zeros.
			dump->is_damaged = !records->failed && (type | size) != 0;
			cursor_fail(records);
			return false;
		}
		struct cursor c = cursor_over(cursor_bytes(records, size - RECORD_HEAD_SIZE),
					      records->big_endian);
		if (type == RECORD_LINES)
			function->lines = cursor_rest(&c);
		else if (type == RECORD_UNWINDING)
			function->unwinding = cursor_rest(&c);
		if (type != RECORD_LOAD && type != RECORD_MOVE)
			continue;
		read_placement(&c, (enum record_type)type, function);
		function->record = (struct bytes){ records->data + start, records->pos - start };
		if (!c.failed)
			return true;
		dump->is_damaged |= !records->failed;
		*function = (struct perf_function){ 0 };
		start = records->pos;
	}
	return false;
}

bool is_perf_file(struct bytes file)
{
	struct jitdump dump;
	struct perf_function function;
	return jitdump_open(&dump, file) || perf_map_next(&file, &function, &(size_t){ 0 });
}
