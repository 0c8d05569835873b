#include "clients/cli/addresses.h"

#include "base/text.h"
#include "clients/cli/terminal.h"

uint64_t address_parse(const struct usage *usage, const char *text)
{
	uint64_t address;
	if (!text_parse_hex(text, &address))
		usage_fail(usage, "'%s' is not an address in hex, such as 0x11a8", text);
	return address;
}

uint64_t address_to_offset(const struct index *index, uint64_t address)
{
	return address < index->header->base ? address : address - index->header->base;
}

void complain_of_damage(const struct index *index, const char *path)
{
	const char *warning;
	for (size_t i = 0; (warning = unspool_index_warning(index, i)); i++)
		complain("%s: %s", path, warning);
}
