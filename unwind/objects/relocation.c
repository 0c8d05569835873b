#include "unwind/objects/relocation.h"

struct bytes section_relocated(const struct object *object, const struct section *section,
			       struct arena *arena)
{
	const struct section *table = object_section(object, ".rela.dyn");
	if (!table)
		return section->stored;
	size_t size = section->stored.size, word = object->word_size;
	uint8_t *copy = arena_copy(arena, section->stored.data, size);
	if (!copy)
		return (struct bytes){ 0 };
	for (struct cursor c = cursor_over(table->stored, object->big_endian); cursor_more(&c);) {
		uint64_t at = cursor_uint(&c, word) - section->address,
			 info = cursor_uint(&c, word);
		struct bytes addend = cursor_bytes(&c, word);
		uint64_t symbol = word == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
		if (!c.failed && symbol == STN_UNDEF && add_saturating(at, word) <= size)
			memcpy(copy + at, addend.data, word);
	}
	return (struct bytes){ copy, size };
}
