#include "arch/arch.h"

#include "base/cursor.h"

#include <strings.h>

static const struct arch *const all[] = { &arch_amd64, &arch_arm64 };
const char arch_names[] = "amd64 and arm64";

const struct arch *arch_by_name(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(all); i++)
		if (strcasecmp(all[i]->name, name) == 0)
			return all[i];
	return NULL;
}

const struct arch *arch_by_elf(unsigned machine, unsigned word_size)
{
	for (size_t i = 0; i < COUNT_OF(all); i++)
		if (all[i]->elf_machine == machine && all[i]->word_size == word_size)
			return all[i];
	return NULL;
}

const struct arch *arch_by_minidump(unsigned processor)
{
	for (size_t i = 0; i < COUNT_OF(all); i++)
		for (size_t j = 0; j < COUNT_OF(all[i]->minidump); j++)
			if (all[i]->minidump[j].size && all[i]->minidump[j].processor == processor)
				return all[i];
	return NULL;
}

const struct arch *arch_by_context_size(size_t size)
{
	for (size_t i = 0; i < COUNT_OF(all); i++)
		for (size_t j = 0; j < COUNT_OF(all[i]->minidump); j++)
			if (size && all[i]->minidump[j].size == size)
				return all[i];
	return NULL;
}

unsigned arch_slot_by_dwarf(const struct arch *arch, uint64_t number)
{
	if (number < arch->register_count && arch->registers[number].dwarf == number)
		return (unsigned)number;
	for (unsigned slot = 0; slot < arch->register_count; slot++)
		if (arch->registers[slot].dwarf == number)
			return slot;
	return NO_REGISTER;
}

unsigned arch_slot_by_name(const struct arch *arch, const char *name)
{
	for (unsigned slot = 0; slot < arch->register_count; slot++) {
		const struct register_info *info = &arch->registers[slot];
		if (strcasecmp(info->name, name) == 0 ||
		    (info->alias && strcasecmp(info->alias, name) == 0))
			return slot;
	}
	return NO_REGISTER;
}

bool arch_read_registers(const struct arch *arch, enum register_layout layout, struct bytes saved,
			 bool big_endian, struct registers *out)
{
	out->known = 0;
	for (unsigned slot = 0; slot < arch->register_count; slot++) {
		size_t offset = (size_t)arch->registers[slot].word[layout] * arch->word_size;
		struct cursor c = cursor_at(saved, offset, big_endian);
		uint64_t value = cursor_uint(&c, arch->word_size);
		if (!c.failed)
			register_set(out, slot, value);
	}
	return register_is_known(out, arch->pc) && register_is_known(out, arch->sp);
}
