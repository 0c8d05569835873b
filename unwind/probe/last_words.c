#include "unwind/probe/last_words.h"

#define PAGE (4 * KIB)
#define LIBC_DATA_REACH (256 * KIB)
#define MAX_CANDIDATES 1024
#define TERMINATE_FRAMES_SIZE (2 * KIB)
#define PANIC_HOOK_REACH (8 * KIB)

// The Itanium C++ ABI, for 64 bits: offsets from the unwinder's header, which starts with a class.
#define EXCEPTION_TYPE_BELOW 80
#define EXCEPTION_CATCHER_BELOW 24 // the language-specific data of the frame that caught it
#define EXCEPTION_OBJECT_ABOVE 32
#define GNU_EXCEPTION 0x474e5543432b2b00   // "GNUCC++\0"
#define CLANG_EXCEPTION 0x434c4e47432b2b00 // "CLNGC++\0"
#define GNU_RETHROWN (GNU_EXCEPTION + 1)   // it has the object's address in place of a type
#define STRING_LENGTH_BELOW 24 // in the counted string of std::runtime_error and its kin

struct search {
	const struct probe *probe;
	struct last_words found;
};

static void cite(struct search *s, uint64_t address, size_t size)
{
	if (s->found.evidence_count < COUNT_OF(s->found.evidence))
		s->found.evidence[s->found.evidence_count++] =
			(struct address_range){ address, address + size };
}

// 0 if it cannot be read.
static uint64_t number_at(const struct search *s, uint64_t address, size_t width)
{
	struct cursor c = probe_cursor(s->probe, address, width);
	return cursor_uint(&c, width);
}

// Up to a NUL or the limit, provided that it is text.
static struct bytes as_text(struct bytes memory)
{
	memory = bytes_clip(memory, 0, MAX_LAST_WORDS_SIZE);
	struct bytes text = bytes_take_until(&(struct bytes){ memory.data, memory.size }, '\0');
	for (size_t i = 0; i < text.size; i++)
		if (text.data[i] < '\t')
			return (struct bytes){ 0 };
	return text.size < memory.size || text.size == MAX_LAST_WORDS_SIZE ? text
									   : (struct bytes){ 0 };
}

static struct bytes text_at(const struct search *s, uint64_t address)
{
	return as_text(probe_peek(s->probe, address, MAX_LAST_WORDS_SIZE));
}

static bool is_whole_message(struct bytes text)
{
	return text.size == MAX_LAST_WORDS_SIZE ||
	       (text.size > 1 && text.data[text.size - 1] == '\n');
}

static bool is_size_of_pages(uint64_t size)
{
	return size != 0 && size % PAGE == 0 && size <= MIB;
}

// __abort_msg points to pages of their own, which start with their size and go on with a line.
struct bytes abort_message_in(struct bytes page, bool big_endian)
{
	struct cursor c = cursor_over(page, big_endian);
	if (!is_size_of_pages(cursor_u32(&c)))
		return (struct bytes){ 0 };
	struct bytes text = as_text(cursor_rest(&c));
	return is_whole_message(text) ? text : (struct bytes){ 0 };
}

static bool read_abort_message(struct search *s, uint64_t pointer_at, uint64_t page)
{
	if (!is_size_of_pages(number_at(s, page, sizeof(uint32_t))))
		return false;
	struct bytes text =
		abort_message_in(probe_peek(s->probe, page, sizeof(uint32_t) + MAX_LAST_WORDS_SIZE),
				 s->probe->big_endian);
	if (text.size == 0)
		return false;
	s->found.text = text;
	cite(s, pointer_at, s->probe->word_size);
	cite(s, page, sizeof(uint32_t) + text.size + 1);
	return true;
}

struct last_words find_abort_message(const struct probe *probe, uint64_t libc_end)
{
	struct search s = { .probe = probe };
	// Outwards from the end, as read-only data further down is full of round numbers.
	for (uint64_t n = 0, tried = 0; n < 2 * LIBC_DATA_REACH / PAGE; n++) {
		uint64_t at = (libc_end & -PAGE) + (n % 2 ? ~(n / 2) : n / 2) * PAGE;
		struct memory_range piece = probe->view(probe->context, at, PAGE);
		for (struct cursor c = cursor_over(piece.contents, probe->big_endian);
		     cursor_more(&c) && tried < MAX_CANDIDATES;) {
			uint64_t place = piece.address + c.pos, word = probe_word(probe, &c);
			if (word == 0 || word % PAGE != 0)
				continue;
			if (read_abort_message(&s, place, word))
				return s.found;
			tried++;
		}
	}
	return s.found;
}

// The standard exceptions keep a pointer to their text after the vtable's. Its length shows
// whether this object is one of them.
static void read_what(struct search *s, uint64_t object)
{
	uint64_t characters = number_at(s, object + 8, 8);
	uint64_t length = number_at(s, characters - STRING_LENGTH_BELOW, 8);
	struct bytes text = text_at(s, characters);
	if (text.size == 0 || min_u64(length, MAX_LAST_WORDS_SIZE) != text.size)
		return;
	s->found.text = text;
	cite(s, object + 8, 8);
	cite(s, characters - STRING_LENGTH_BELOW, STRING_LENGTH_BELOW + text.size + 1);
}

static void read_exception(struct search *s, uint64_t header)
{
	uint64_t type = number_at(s, header - EXCEPTION_TYPE_BELOW, 8);
	uint64_t name = number_at(s, type + 8, 8);
	s->found.destructor = number_at(s, header - EXCEPTION_TYPE_BELOW + 8, 8);
	s->found.mangled_type = text_at(s, name);
	cite(s, header - EXCEPTION_TYPE_BELOW, EXCEPTION_TYPE_BELOW + 8);
	cite(s, type + 8, 8);
	cite(s, name, s->found.mangled_type.size + 1);
	read_what(s, header + EXCEPTION_OBJECT_ABOVE);
}

// __cxa_throw holds the header's address in a register, which the calls inside it save.
struct last_words find_exception(const struct probe *probe, uint64_t sp)
{
	struct search s = { .probe = probe };
	struct cursor stack = probe_cursor(probe, sp, TERMINATE_FRAMES_SIZE);
	while (probe->word_size == 8 && cursor_more(&stack) && s.found.evidence_count == 0) {
		uint64_t header = cursor_u64(&stack);
		uint64_t class = header >= PAGE && header % 16 == 0 ? number_at(&s, header, 8) : 0;
		if (class == GNU_RETHROWN) {
			cite(&s, header - EXCEPTION_TYPE_BELOW, EXCEPTION_TYPE_BELOW + 8);
			read_exception(&s, number_at(&s, header - EXCEPTION_TYPE_BELOW, 8) -
						   EXCEPTION_OBJECT_ABOVE);
		} else if (class == GNU_EXCEPTION || class == CLANG_EXCEPTION) {
			read_exception(&s, header);
		}
		if (s.found.evidence_count > 0)
			s.found.catcher = number_at(&s, header - EXCEPTION_CATCHER_BELOW, 8);
	}
	return s.found;
}

// The hook has returned, so its buffer lies below sp, where abort() has left most of it alone.
struct last_words find_panic_message(const struct probe *probe, uint64_t sp)
{
	static const char mark[] = "panicked at ";
	struct search s = { .probe = probe };
	struct memory_range piece = probe->view(probe->context, sp - min_u64(sp, PANIC_HOOK_REACH),
						PANIC_HOOK_REACH + TERMINATE_FRAMES_SIZE);
	struct bytes rest = piece.contents;
	for (const uint8_t *at;
	     rest.size && (at = memmem(rest.data, rest.size, mark, strlen(mark)));) {
		rest = bytes_from(rest, (size_t)(at - rest.data));
		struct bytes text = as_text(rest);
		if (is_whole_message(text) && memmem(text.data, text.size, ":\n", 2)) {
			s.found = (struct last_words){ .text = text };
			cite(&s, piece.address + (size_t)(at - piece.contents.data), text.size + 1);
		}
		rest = bytes_from(rest, max_u64(text.size, strlen(mark)));
	}
	return s.found;
}
