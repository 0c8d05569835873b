#include "unwind/symbols/demangle.h"

#include "base/text.h"
#include "unwind/include/engine.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>

// libiberty refuses longer C++ names, as it works on the stack.
#define MAX_CXX_SIZE (DEMANGLE_RECURSION_LIMIT / 2)
#define MAX_PACK_NODES 20000
#define OPTIONS (DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP)
#define ELLIPSIS "..."

typedef int demangler(const char *name, int options, demangle_callbackref emit, void *context);

// libiberty's parser, whose header is not installed. These are its first fields; the rest vary.
struct d_info {
	const char *start, *end;
	int options;
	const char *next;
	struct demangle_component *nodes;
	int node_count, node_room;
	struct demangle_component **substitutions;
	int substitution_count, substitution_room;
	uint64_t rest[32];
};

void cplus_demangle_init_info(const char *name, int options, size_t size, struct d_info *parser);
struct demangle_component *cplus_demangle_mangled_name(struct d_info *parser, int is_outermost);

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

// Most are always followed by a number, without which they may be the end of a Go name.
static bool is_clone_word(struct bytes word, bool is_numbered)
{
	static const struct {
		const char *text;
		bool needs_number;
	} words[] = {
		{ "cold", false },    { "localalias", false }, { "abi0", false },
		{ "part", true },     { "isra", true },	       { "constprop", true },
		{ "lto_priv", true }, { "llvm", true },	       { "__uniq", true },
		{ "__part", true },   { "specialized", true },
	};
	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (bytes_equal(word, bytes_of_string(words[i].text)))
			return is_numbered || !words[i].needs_number;
	return false;
}

struct bytes name_without_suffixes(const char *text)
{
	struct bytes name = { (const uint8_t *)text, strnlen(text, UNSPOOL_MAX_NAME_SIZE) };
	const uint8_t *version = memchr(name.data, '@', name.size);
	// Other systems' names have that sign too: "_f@8", "?f@@YAXXZ", "thunk for @escaping ()".
	if (version && version > name.data && *text != '?' && !isdigit(version[1]) &&
	    !memchr(name.data, ' ', name.size))
		name.size = (size_t)(version - name.data);
	// Numbers go only along with the word before them: the 1 of "main.func.1" stays.
	const uint8_t *dot;
	for (size_t end = name.size; (dot = memrchr(name.data, '.', end)) && dot > name.data;) {
		struct bytes word = { dot + 1, end - (size_t)(dot + 1 - name.data) };
		bool is_numbered = end < name.size;
		end = (size_t)(dot - name.data);
		if (is_clone_word(word, is_numbered))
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

static bool try_demangler(demangler *demangle, const char *name, int options, size_t limit,
			  struct buffer *buffer)
{
	size_t start = buffer->size;
	struct output out = { .buffer = buffer, .room = limit - strlen(ELLIPSIS) };
	if (setjmp(out.full) != 0)
		return true;
	if (demangle(name, options, emit, &out))
		return true;
	buffer->size = start;
	return false;
}

// Visits the tree as libiberty would, shared parts as often as they occur, until `left` runs out.
static void visit_nodes(const struct demangle_component *node, size_t *left)
{
	if (!node || *left == 0)
		return;
	--*left;
	switch (node->type) {
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_FIXED_TYPE:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_CHARACTER:
	case DEMANGLE_COMPONENT_NUMBER:
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
		return;
	case DEMANGLE_COMPONENT_LAMBDA:
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		visit_nodes(node->u.s_unary_num.sub, left);
		return;
	case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
		visit_nodes(node->u.s_extended_operator.name, left);
		return;
	case DEMANGLE_COMPONENT_CTOR:
		visit_nodes(node->u.s_ctor.name, left);
		return;
	case DEMANGLE_COMPONENT_DTOR:
		visit_nodes(node->u.s_dtor.name, left);
		return;
	default:
		visit_nodes(node->u.s_binary.left, left);
		visit_nodes(node->u.s_binary.right, left);
	}
}

// Parses as the demangler will: by the current grammar for a dependent name, or else by the old
// one. cplus_demangle_v3_components would do, but that it leaves the choice to an unset field.
static const struct demangle_component *parse(const char *name, int options,
					      struct demangle_component *nodes,
					      struct demangle_component **substitutions)
{
	size_t size = strlen(name);
	for (int is_current = 1; is_current >= 0; is_current--) {
		struct d_info parser;
		memset(&parser, is_current, sizeof parser);
		cplus_demangle_init_info(name, options, size, &parser);
		if (parser.node_room != (int)(2 * size) || parser.substitution_room != (int)size)
			return NULL;
		parser.nodes = nodes;
		parser.substitutions = substitutions;
		const struct demangle_component *root = cplus_demangle_mangled_name(&parser, 1);
		if (root && (*parser.next == '\0' || !(options & DMGL_PARAMS)))
			return root;
	}
	return NULL;
}

// To expand a parameter pack, libiberty searches the tree and prints nothing meanwhile. The cap on
// output cannot stop that, and 300 bytes can make it take years.
static bool is_too_tangled(const char *name, int options)
{
	if (!strstr(name, "Dp") && !strstr(name, "sp") && !strstr(name, "sZ"))
		return false;
	struct demangle_component nodes[2 * MAX_CXX_SIZE], *substitutions[MAX_CXX_SIZE];
	const struct demangle_component *root = can_demangle(name) && name[1] == 'Z'
							? parse(name, options, nodes, substitutions)
							: NULL;
	size_t left = MAX_PACK_NODES;
	visit_nodes(root, &left);
	return !root || left == 0;
}

// libiberty cannot print some signatures, such as one with a generic lambda. The name may do alone.
static bool try_cxx(const char *name, struct buffer *out)
{
	static const int attempts[] = { OPTIONS, DMGL_ANSI };
	for (size_t i = 0; i < COUNT_OF(attempts) && !is_too_tangled(name, attempts[i]); i++)
		if (try_demangler(cplus_demangle_v3_callback, name, attempts[i],
				  UNSPOOL_MAX_NAME_SIZE, out))
			return true;
	return false;
}

// After F or D, a G and a number bind so many lifetimes, and libiberty counts through them even in
// a part that it does not print. The same letters occur in hashes and names, which only parsing
// tells apart. So where the number is large, this tries the name with a letter that starts no type.
static bool binds_too_many_lifetimes(const char *name, struct buffer *scratch)
{
	char trial[UNSPOOL_MAX_NAME_SIZE + 1];
	bool is_suspect = false;
	size_t digits = 0; // of base 62, after the letter in hand
	for (size_t i = (size_t)(stpcpy(trial, name) - trial); i-- > 1;) {
		if (name[i] == 'G' && digits > 1 && (name[i - 1] == 'F' || name[i - 1] == 'D')) {
			trial[i] = 'Z';
			is_suspect = true;
		}
		digits = isalnum((uint8_t)name[i]) ? digits + 1 : 0;
	}
	// The trial's numbers may print longer, and it must get as far as the name itself would.
	size_t start = scratch->size, limit = 4 * UNSPOOL_MAX_NAME_SIZE;
	bool is_harmless = !is_suspect ||
			   try_demangler(rust_demangle_callback, trial, OPTIONS, limit, scratch);
	scratch->size = start;
	return !is_harmless;
}

static bool try_rust(const char *name, struct buffer *out)
{
	// The older kind ends with a hash. Finding none is much quicker than the demangler's
	// refusal.
	if (name[1] == 'R' ? binds_too_many_lifetimes(name, out) : !strstr(name, "17h"))
		return false;
	return try_demangler(rust_demangle_callback, name, OPTIONS, UNSPOOL_MAX_NAME_SIZE, out);
}

void append_demangled(struct buffer *out, struct bytes name)
{
	char text[UNSPOOL_MAX_NAME_SIZE + 1];
	name = utf8_prefix(name, UNSPOOL_MAX_NAME_SIZE);
	if (bytes_start_with(name, "_Z") || bytes_start_with(name, "_R")) {
		*(char *)mempcpy(text, name.data, name.size) = '\0';
		// Rust first, because its older names are valid C++ ones too.
		if (try_rust(text, out) || try_cxx(text, out))
			return;
	}
	buffer_append(out, name.data, name.size);
}
