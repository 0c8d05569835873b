#include "unwind/jit/names.h"

#include "base/text.h"

#include <ctype.h>

#define SHORTEST_ADDRESS 6	// digits, after 0x
#define SHORTEST_BARE_ADDRESS 8 // without

static bool take_prefix(struct bytes *text, const char *prefix)
{
	bool has_it = bytes_start_with(*text, prefix);
	*text = bytes_from(*text, has_it ? strlen(prefix) : 0);
	return has_it;
}

static size_t count_leading(struct bytes text, int (*is_kind)(int))
{
	size_t count = 0;
	while (count < text.size && is_kind(text.data[count]))
		count++;
	return count;
}

// Takes ":12" from the end.
static bool drop_number(struct bytes *text)
{
	size_t end = text->size;
	while (end > 0 && isdigit(text->data[end - 1]))
		end--;
	if (end == 0 || end == text->size || text->data[end - 1] != ':')
		return false;
	text->size = end - 1;
	return true;
}

static const char *keep(struct arena *arena, struct bytes text)
{
	return text.size > 0 ? arena_string(arena, text) : NULL;
}

// Code with no name of its own goes by where it starts: "app.js:12".
static struct jit_name name_by_place(struct arena *arena, struct bytes place)
{
	struct bytes file = place;
	drop_number(&file);
	return (struct jit_name){ text_base_name(arena_string(arena, place)), keep(arena, file) };
}

// A function's name may have spaces, as "get size" does, and so may a path.
static size_t v8_name_size(struct bytes text)
{
	size_t last_space = 0;
	for (size_t i = 0; i < text.size; i++) {
		struct bytes after = bytes_from(text, i + 1);
		if (text.data[i] != ' ')
			continue;
		if (bytes_start_with(after, "/") || bytes_start_with(after, "file:") ||
		    bytes_start_with(after, "["))
			return i;
		last_space = i;
	}
	return last_space;
}

// KIND:[TIER]NAME FILE:LINE:COLUMN, or for WebAssembly KIND:NAME-TIER. The tier depends on how
// often the function has run.
static bool parse_v8(struct arena *arena, struct bytes text, struct jit_name *name)
{
	static const char *const kinds[] = { "JS:",	"LazyCompile:", "Function:",
					     "Script:", "Eval:",	"InterpretedFunction:" };
	size_t kind = 0;
	while (kind < COUNT_OF(kinds) && !take_prefix(&text, kinds[kind]))
		kind++;
	if (kind == COUNT_OF(kinds))
		return false;
	while (text.size > 0 && text.data[0] && strchr("~^+*'", text.data[0]))
		text = bytes_from(text, 1);
	struct bytes placed = text;
	if (!drop_number(&placed)) {
		*name = (struct jit_name){
			.function = keep(
				arena, bytes_without_suffix(bytes_without_suffix(text, "-liftoff"),
							    "-turbofan"))
		};
		return true;
	}
	size_t size = v8_name_size(placed);
	*name = name_by_place(arena, bytes_from(placed, size + (placed.data[size] == ' ')));
	if (size > 0)
		name->function = keep(arena, bytes_clip(placed, 0, size));
	return true;
}

static bool take_trace_number(struct bytes *text)
{
	size_t digits = take_prefix(text, "TRACE_") ? count_leading(*text, isdigit) : 0;
	*text = bytes_from(*text, digits);
	return digits > 0;
}

// TRACE_NUMBER::FILE:LINE
static bool parse_luajit(struct arena *arena, struct bytes text, struct jit_name *name)
{
	if (!take_trace_number(&text) || !take_prefix(&text, "::"))
		return false;
	*name = name_by_place(arena, text);
	return true;
}

// py::NAME:FILE
static bool parse_python(struct arena *arena, struct bytes text, struct jit_name *name)
{
	if (!take_prefix(&text, "py::"))
		return false;
	name->function = keep(arena, bytes_take_until(&text, ':'));
	name->file = keep(arena, text);
	return true;
}

struct jit_name jit_name_parse(struct arena *arena, struct bytes text)
{
	text = utf8_prefix(text, UNSPOOL_MAX_NAME_SIZE);
	struct jit_name name = { 0 };
	if (!parse_v8(arena, text, &name) && !parse_luajit(arena, text, &name) &&
	    !parse_python(arena, text, &name))
		name.function = keep(arena, text);
	return name;
}

// The size of the address that the text starts with, or 0. "deadbeef" is a word, and no number.
static size_t address_size(struct bytes text, bool follows_word)
{
	size_t prefix = take_prefix(&text, "0x") ? 2 : 0, digits = count_leading(text, isxdigit);
	if (prefix)
		return digits >= SHORTEST_ADDRESS ? prefix + digits : 0;
	bool is_whole = !follows_word && digits == count_leading(text, isalnum);
	return is_whole && digits >= SHORTEST_BARE_ADDRESS && count_leading(text, isalpha) < digits
		       ? digits
		       : 0;
}

void jit_name_append_stable(struct buffer *out, const struct place *place)
{
	struct bytes name = utf8_prefix(place->function, UNSPOOL_MAX_NAME_SIZE), rest = name;
	if (take_trace_number(&rest) && rest.size == 0 && place->file.data) {
		buffer_printf(out, "%s:%u", text_base_name((const char *)place->file.data),
			      place->line);
		return;
	}
	// Mono's DWARF has underscores where its perf map has these spaces.
	for (int i = bytes_start_with(name, "(wrapper ") ? 2 : 0; i > 0; i--) {
		struct bytes word = bytes_take_until(&name, ' ');
		buffer_append(out, word.data, word.size);
		buffer_byte(out, '_');
	}
	for (bool follows_word = false; name.size > 0;) {
		size_t size = address_size(name, follows_word);
		if (size > 0) {
			buffer_byte(out, '*');
		} else if (take_prefix(&name, "$$Lambda$")) {
			buffer_text(out, "$$Lambda");
			size = count_leading(name, isdigit);
		} else if (!bytes_start_with(name, " (")) {
			buffer_byte(out, name.data[0]);
			size = 1;
		} else { // Mono sets parameters apart in its perf map, and omits them in its DWARF
			size = 1;
		}
		follows_word = size > 0 && isalnum(name.data[size - 1]);
		name = bytes_from(name, size);
	}
}
