// Brings a function's name to the one form that every compiler, demangler and build agrees on.
#include "base/text.h"
#include "unwind/include/engine.h"
#include "unwind/symbols/demangle.h"

#include <ctype.h>

#define LAMBDA "{lambda}"
#define RUST_HASH_DIGITS 16

struct namer {
	struct bytes rest;
	struct buffer *out;
	size_t start;	// of the name in `out`
	size_t word;	// what comes before this is a return type, if parameters follow
	unsigned depth; // in Rust's <Type as Trait>
};

static bool is_name_byte(uint8_t c)
{
	return isalnum(c) || c == '_' || c == '$' || c >= 0x80;
}

static uint8_t byte_at(struct bytes text, size_t position)
{
	return position < text.size ? text.data[position] : 0;
}

static struct bytes leading_word(struct bytes text)
{
	size_t size = 0;
	while (is_name_byte(byte_at(text, size)))
		size++;
	return bytes_clip(text, 0, size);
}

static bool is_word(struct bytes word, const char *text)
{
	return bytes_equal(word, bytes_of_string(text));
}

// The prefix, then a number.
static bool is_numbered(struct bytes word, const char *prefix)
{
	size_t at = strlen(prefix);
	if (word.size <= at || !bytes_start_with(word, prefix))
		return false;
	while (isdigit(byte_at(word, at)))
		at++;
	return at == word.size;
}

static struct bytes take(struct namer *n, size_t size)
{
	struct bytes taken = bytes_clip(n->rest, 0, size);
	n->rest = bytes_from(n->rest, size);
	return taken;
}

static bool take_text(struct namer *n, const char *text)
{
	return bytes_start_with(n->rest, text) && take(n, strlen(text)).size;
}

static void copy(struct namer *n, size_t size)
{
	struct bytes taken = take(n, size);
	buffer_append(n->out, taken.data, taken.size);
}

static struct bytes written(const struct namer *n)
{
	return n->out->data ? bytes_from(buffer_bytes(n->out), n->start) : (struct bytes){ 0 };
}

static bool has_just_written(const struct namer *n, const char *text)
{
	return bytes_without_suffix(written(n), text).size < written(n).size;
}

static uint8_t last_written(const struct namer *n)
{
	return byte_at(written(n), written(n).size - 1);
}

static void take_back(struct namer *n, const char *text)
{
	n->out->size = n->start + bytes_without_suffix(written(n), text).size;
}

// Takes a bracket and all up to its partner. An arrow is no bracket, nor is a comparison in
// parentheses.
static struct bytes take_group(struct namer *n, uint8_t close)
{
	uint8_t open = n->rest.data[0];
	size_t size = 1;
	for (size_t depth = 1, parentheses = 0; depth > 0 && size < n->rest.size; size++) {
		uint8_t c = n->rest.data[size];
		if (open == '<' && (c == '(' || (c == ')' && parentheses > 0)))
			parentheses += c == '(' ? 1 : (size_t)-1;
		else if (parentheses == 0 && c == close)
			depth -= c != '>' || n->rest.data[size - 1] != '-';
		else if (parentheses == 0 && c == open)
			depth++;
	}
	return take(n, size);
}

static void take_qualifiers(struct namer *n)
{
	while (take_text(n, " const") || take_text(n, " volatile") || take_text(n, " &&") ||
	       take_text(n, " &"))
		continue;
}

// A lambda's own function has as many names as there are compilers.
static void put_lambda(struct namer *n)
{
	buffer_text(n->out, LAMBDA);
	(void)(take_text(n, "::operator()") || take_text(n, "::_FUN") ||
	       take_text(n, "::__invoke"));
}

static void read_operator(struct namer *n)
{
	static const char *const symbols[] = {
		"()", "[]", "<=>", "<<=", ">>=", "->*", "->", "<<",    ">>",	 "<=",	      ">=",
		"==", "!=", "&&",  "||",  "++",	 "--",	"+=", "-=",    "*=",	 "/=",	      "%=",
		"&=", "|=", "^=",  "<",	  ">",	 "*",	"&",  "\"\" ", " new[]", " delete[]",
	};
	for (size_t i = 0; i < COUNT_OF(symbols); i++) {
		// DWARF spells a template of operator< without a space: operator<<int>.
		bool runs_on = strcmp(symbols[i], "<<") == 0 && is_name_byte(byte_at(n->rest, 2));
		if (!runs_on && bytes_start_with(n->rest, symbols[i])) {
			copy(n, strlen(symbols[i]));
			break;
		}
	}
	if (bytes_start_with(n->rest, " <"))
		take(n, 1);
	if (byte_at(n->rest, 0) != ' ')
		return;
	// new, delete or a conversion, whose spaces end no return type
	while (n->rest.size > 0 && n->rest.data[0] != '(' && n->rest.data[0] != '<' &&
	       n->rest.data[0] != '[')
		copy(n, 1);
}

static bool is_inline_namespace(struct bytes word)
{
	return is_numbered(word, "__") || is_numbered(word, "__cxx") ||
	       is_numbered(word, "__ndk") || is_numbered(word, "_V") || is_numbered(word, "lts_") ||
	       is_word(word, "__Cr");
}

static bool is_rust_hash(struct bytes word)
{
	size_t digits = 0;
	while (isxdigit(byte_at(word, 1 + digits)))
		digits++;
	return word.size == 1 + RUST_HASH_DIGITS && word.data[0] == 'h' &&
	       digits == RUST_HASH_DIGITS;
}

// Go's main.run.func2.1 and Apple's __main_block_invoke_2. Returns what stays of the word.
static size_t without_closure_number(struct namer *n, struct bytes word)
{
	static const char *const go_closures[] = { "func", "gowrap", "deferwrap" };
	static const char block[] = "_block_invoke";
	for (size_t i = 0; i < COUNT_OF(go_closures) && has_just_written(n, "."); i++) {
		if (!is_numbered(word, go_closures[i]))
			continue;
		while (byte_at(n->rest, 0) == '.' && isdigit(byte_at(n->rest, 1)))
			take(n, 1 + leading_word(bytes_from(n->rest, 1)).size);
		return strlen(go_closures[i]);
	}
	const uint8_t *found = memmem(word.data, word.size, block, strlen(block));
	return found ? (size_t)(found - word.data) + strlen(block) : word.size;
}

static void read_word(struct namer *n)
{
	struct bytes word = take(n, leading_word(n->rest).size);
	bool is_nested = has_just_written(n, "::");
	if (is_numbered(word, "$_")) {
		put_lambda(n);
	} else if (is_nested && is_inline_namespace(word) && take_text(n, "::")) {
		return;
	} else if (is_nested && n->rest.size == 0 && is_rust_hash(word)) {
		take_back(n, "::");
	} else if (is_word(word, "decltype") && (take_text(n, " "), byte_at(n->rest, 0) == '(')) {
		take_group(n, ')');
		take_text(n, " ");
	} else {
		buffer_append(n->out, word.data, without_closure_number(n, word));
		if (is_word(word, "operator"))
			read_operator(n);
	}
}

static void read_parentheses(struct namer *n)
{
	if (take_text(n, "(anonymous namespace)::"))
		return;
	bool is_receiver = has_just_written(n, "."); // Go's main.(*Table).Get
	if (is_receiver || n->depth > 0 || written(n).size == 0) {
		copy(n, 1);
		return;
	}
	take_group(n, ')');
	take_qualifiers(n);
	if (n->word > n->start && n->word < n->out->size) {
		memmove(n->out->data + n->start, n->out->data + n->word, n->out->size - n->word);
		n->out->size -= n->word - n->start;
	}
	n->word = n->start;
	if (!bytes_start_with(n->rest, "::"))
		n->rest = (struct bytes){ 0 };
}

// Rust's two manglings write Type::method and <Type>::method.
static void close_qualified_type(struct namer *n)
{
	struct bytes type = written(n);
	bool is_bare = --n->depth == 0 && byte_at(type, 0) == '<' &&
		       bytes_start_with(n->rest, ">::") && !memchr(type.data, ' ', type.size) &&
		       memchr(type.data, ':', type.size);
	if (is_bare) {
		memmove(n->out->data + n->start, type.data + 1, type.size - 1);
		n->out->size--;
		take(n, 1);
	} else {
		copy(n, 1);
	}
}

static void read_angles(struct namer *n)
{
	if (bytes_start_with(n->rest, "<lambda_")) {
		take_group(n, '>');
		put_lambda(n);
	} else if (written(n).size == 0 ||
		   (n->depth > 0 && !is_name_byte(last_written(n)) && last_written(n) != ':') ||
		   bytes_start_with(n->rest, "<impl ")) {
		n->depth++;
		copy(n, 1);
	} else {
		take_back(n, "::");
		take_group(n, '>');
	}
}

// {lambda(int)#2}, {{closure}}, {closure#0}, {unnamed type#1}
static void read_braces(struct namer *n)
{
	struct bytes group = take_group(n, '}');
	while (byte_at(group, 0) == '{')
		group = bytes_from(group, 1);
	struct bytes word = leading_word(group);
	if (is_word(word, "lambda"))
		put_lambda(n);
	else
		buffer_printf(n->out, "{%.*s}", (int)word.size, word.size ? (char *)word.data : "");
}

// Microsoft's `anonymous namespace', `main'::`2' and `scalar deleting destructor'.
static void read_quoted(struct namer *n)
{
	if (take_text(n, "`anonymous namespace'::"))
		return;
	struct bytes group = take_group(n, '\'');
	struct bytes inside = bytes_without_suffix(bytes_from(group, 1), "'");
	if (!bytes_start_with(n->rest, "::"))
		buffer_append(n->out, group.data, group.size);
	else if (is_numbered(inside, ""))
		take(n, 2);
	else if (memchr(group.data + 1, '`', group.size - 1))
		buffer_append(n->out, inside.data, inside.size);
	else
		unspool_plain_name(n->out, inside);
}

static void read_part(struct namer *n)
{
	uint8_t c = n->rest.data[0];
	if (is_name_byte(c)) {
		read_word(n);
	} else if (c == '(') {
		read_parentheses(n);
	} else if (c == '<') {
		read_angles(n);
	} else if (c == '>' && n->depth > 0 && !has_just_written(n, "-")) {
		close_qualified_type(n);
	} else if (c == '{') {
		read_braces(n);
	} else if (c == '`') {
		read_quoted(n);
	} else if (take_text(n, "'lambda")) { // LLVM's 'lambda0'(int)
		bytes_take_until(&n->rest, '\'');
		if (byte_at(n->rest, 0) == '(')
			take_group(n, ')');
		put_lambda(n);
	} else if (c == '[' && written(n).size > 0 && !has_just_written(n, "<") &&
		   (n->depth == 0 || is_name_byte(last_written(n)))) {
		take_back(n, " ");
		take_group(n, ']'); // an ABI tag, a clone, Go's type arguments or a crate's hash
	} else {
		bool ends_type = c == ' ' || ((c == '*' || c == '&') && n->word == n->out->size);
		copy(n, 1);
		if (ends_type && n->depth == 0)
			n->word = n->out->size;
	}
}

// Its brackets and spaces are all part of the name: -[NSArray objectAtIndex:].
static size_t objective_c_size(struct bytes name)
{
	const uint8_t *open = name.size ? memchr(name.data, '[', name.size) : NULL;
	if (!open || open == name.data || (open[-1] != '-' && open[-1] != '+'))
		return 0;
	const uint8_t *close = memrchr(name.data, ']', name.size);
	return close ? (size_t)(close - name.data) + 1 : 0;
}

void unspool_plain_name(struct buffer *out, struct bytes name)
{
	if (name.size == 0)
		return;
	char text[UNSPOOL_MAX_NAME_SIZE + 1];
	name = utf8_prefix(name, UNSPOOL_MAX_NAME_SIZE);
	*(char *)mempcpy(text, name.data, name.size) = '\0';
	name = name_without_suffixes(text);

	struct namer n = { .rest = name, .out = out, .start = out->size, .word = out->size };
	take_text(&n, "__GI_");
	copy(&n, objective_c_size(n.rest));
	while (n.rest.size > 0 && !out->failed)
		read_part(&n);
	if (written(&n).size == 0)
		buffer_append(out, name.data, name.size);
}
