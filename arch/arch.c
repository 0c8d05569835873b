#include "arch/arch.h"

#include "base/cursor.h"

#include <strings.h>

// The first that fits is taken, so an ABI that a flag tells apart precedes its look-alike.
static const struct arch *const all[] = {
	&arch_amd64,	&arch_x32,  &arch_x86, &arch_arm64, &arch_arm,	   &arch_mips64,
	&arch_mips_n32, &arch_mips, &arch_ppc, &arch_ppc64, &arch_riscv64, &arch_s390x,
};
const char arch_names[] = "amd64, x86, arm64, arm, mips, mips64, ppc, ppc64, riscv64 and s390x";

static bool answers_to(const struct arch *arch, const char *name)
{
	for (const char *const *alias = arch->aliases; alias && *alias; alias++)
		if (strcasecmp(*alias, name) == 0)
			return true;
	return strcasecmp(arch->name, name) == 0;
}

const struct arch *arch_by_name(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(all); i++)
		if (answers_to(all[i], name))
			return all[i];
	return NULL;
}

const struct arch *arch_by_elf(unsigned machine, unsigned word_size, uint32_t flags)
{
	for (size_t i = 0; i < COUNT_OF(all); i++)
		if (all[i]->elf_machine == machine && all[i]->word_size == word_size &&
		    (flags & all[i]->elf_flags) == all[i]->elf_flags)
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

const struct arch *arch_by_core(unsigned machine, unsigned word_size, size_t registers_size)
{
	for (size_t i = 0; i < COUNT_OF(all); i++) {
		const struct arch *arch = all[i];
		size_t cells = registers_size / arch->cell_size[LAYOUT_CORE];
		if (arch->elf_machine == machine && arch->word_size == word_size &&
		    arch->registers[arch->pc].cell[LAYOUT_CORE] < cells)
			return arch;
	}
	return NULL;
}

static bool has_flag_of(const struct minidump_context *layout, struct bytes context,
			bool big_endian)
{
	// Windows keeps an exception's state in the top bits, where some CPUs' flags lie too.
	const uint32_t cpu_bits = 0x07ffff00;
	struct cursor c = cursor_at(context, layout->flags_at, big_endian);
	uint64_t flags = cursor_uint(&c, layout->has_wide_flags ? 8 : 4);
	return layout->flag && (flags & (cpu_bits | layout->flag)) == layout->flag;
}

const struct arch *arch_by_context(struct bytes context, bool big_endian)
{
	const struct arch *best = NULL;
	size_t best_size = 0;
	for (size_t i = 0; i < COUNT_OF(all); i++) {
		for (size_t j = 0; j < COUNT_OF(all[i]->minidump); j++) {
			const struct minidump_context *layout = &all[i]->minidump[j];
			if (layout->size > best_size && layout->size <= context.size &&
			    has_flag_of(layout, context, big_endian)) {
				best = all[i];
				best_size = layout->size;
			}
		}
	}
	return best;
}

const struct arch *arch_by_context_size(size_t size)
{
	for (size_t i = 0; i < COUNT_OF(all); i++)
		for (size_t j = 0; j < COUNT_OF(all[i]->minidump); j++)
			if (size && all[i]->minidump[j].size == size)
				return all[i];
	return NULL;
}

bool arch_is_same_cpu(const struct arch *a, const struct arch *b)
{
	return a && b && a->registers == b->registers;
}

unsigned arch_slot_by_dwarf(const struct arch *arch, uint64_t number)
{
	if (number < arch->register_count && arch->registers[number].dwarf == number)
		return (unsigned)number;
	for (unsigned slot = 0; slot < arch->register_count; slot++)
		if (arch->registers[slot].dwarf == number)
			return slot;
	for (size_t i = 0; i < COUNT_OF(arch->dwarf_aliases); i++)
		if (arch->dwarf_aliases[i].dwarf == number && number != 0)
			return arch->dwarf_aliases[i].slot;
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
	size_t size = arch->cell_size[layout];
	uint64_t mask = UINT64_MAX >> (64 - 8 * arch->register_size);
	out->known = 0;
	for (unsigned slot = 0; slot < arch->register_count; slot++) {
		unsigned cell = arch->registers[slot].cell[layout];
		struct cursor c = cursor_at(saved, cell * size, big_endian);
		uint64_t value = size == 8 ? cursor_u64(&c) : cursor_uint(&c, size);
		if (cell != ABSENT && !c.failed)
			register_set(out, slot, value & mask);
	}
	return register_is_known(out, arch->pc) && register_is_known(out, arch->sp);
}

bool arch_code_matches(const struct arch *arch, const struct code_pattern *pattern,
		       struct bytes code, bool big_endian)
{
	struct cursor c = cursor_over(code, arch_code_is_big_endian(arch, big_endian));
	for (size_t i = 0; i < pattern->count; i++) {
		unsigned ignored = i + pattern->branches < pattern->count ? 0 : 32 - 6;
		if ((cursor_uint(&c, pattern->unit_size) ^ pattern->units[i]) >> ignored)
			return false;
	}
	return !c.failed;
}
