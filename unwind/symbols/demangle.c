#include "unwind/symbols/demangle.h"

#include "base/text.h"
#include "unwind/include/unspool.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

// libiberty refuses longer C++ names, as it works on the stack.
#define MAX_CXX_SIZE (DEMANGLE_RECURSION_LIMIT / 2)
#define ELLIPSIS "..."

typedef int demangler(const char *name, int options, demangle_callbackref emit, void *context);

struct output {
	struct buffer *buffer;
	size_t room;
	jmp_buf full;
};

bool is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

bool can_demangle(const char *name)
{
	return is_mangled(name) &&
	       (name[1] == 'R' || strnlen(name, MAX_CXX_SIZE + 1) <= MAX_CXX_SIZE);
}

static bool is_clone_word(struct bytes word)
{
	static const char *const words[] = { "cold",	  "part",     "isra",
					     "constprop", "lto_priv", "localalias",
					     "llvm",	  "__uniq",   "specialized" };
	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (bytes_equal(word, bytes_of_string(words[i])))
			return true;
	return false;
}

struct bytes name_without_suffixes(const char *text)
{
	struct bytes name = { (const uint8_t *)text, strnlen(text, UNSPOOL_MAX_NAME_SIZE) };
	const uint8_t *version = memchr(name.data, '@', name.size);
	if (version && version > name.data)
		name.size = (size_t)(version - name.data);
	// Numbers go only along with the word before them: the 1 of "main.func.1" stays.
	const uint8_t *dot;
	for (size_t end = name.size; (dot = memrchr(name.data, '.', end)) && dot > name.data;) {
		struct bytes word = { dot + 1, end - (size_t)(dot + 1 - name.data) };
		end = (size_t)(dot - name.data);
		if (is_clone_word(word))
			name.size = end;
		else if (word.size == 0 || !isdigit(word.data[0]))
			break;
	}
	return name;
}

// A short symbol can expand to megabytes, and jumping out is the only way to stop a demangler.
static void emit(const char *text, size_t size, void *context)
{
	struct output *out = context;
	struct bytes piece = utf8_prefix((struct bytes){ (const uint8_t *)text, size }, out->room);
	buffer_append(out->buffer, piece.data, piece.size);
	out->room -= piece.size;
	if (piece.size < size) {
		buffer_text(out->buffer, ELLIPSIS);
		longjmp(out->full, 1);
	}
}

static bool try_demangler(demangler *demangle, const char *name, struct buffer *buffer)
{
	size_t start = buffer->size;
	struct output out = { .buffer = buffer, .room = UNSPOOL_MAX_NAME_SIZE - strlen(ELLIPSIS) };
	if (setjmp(out.full) != 0)
		return true;
	if (demangle(name, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, emit, &out))
		return true;
	buffer->size = start;
	return false;
}

void append_demangled(struct buffer *out, struct bytes name)
{
	char text[UNSPOOL_MAX_NAME_SIZE + 1];
	name = utf8_prefix(name, UNSPOOL_MAX_NAME_SIZE);
	if (bytes_start_with(name, "_Z") || bytes_start_with(name, "_R")) {
		*(char *)mempcpy(text, name.data, name.size) = '\0';
		// Rust first, because its older names are valid C++ ones too.
		if (try_demangler(rust_demangle_callback, text, out) ||
		    try_demangler(cplus_demangle_v3_callback, text, out))
			return;
	}
	buffer_append(out, name.data, name.size);
}
