#include "clients/capture/address_space.h"

#include "clients/capture/numerals.h"

#include <elf.h>

#define LARGEST_PAGE (256 * KIB)
#define MAX_GUARDS_IN_A_ROW 256

// 7f51c0a26000-7f51c0b7b000 r-xp 00026000 fe:01 1835     /usr/lib/libc.so.6
static struct mapping parse_mapping(struct bytes line)
{
	struct mapping mapping = { 0 };
	mapping.range.start = numeral_parse(bytes_take_until(&line, '-'), 16);
	mapping.range.end = numeral_parse(bytes_take_until(&line, ' '), 16);
	struct cursor permissions = cursor_over(bytes_take_until(&line, ' '), false);
	mapping.readable = cursor_u8(&permissions) == 'r';
	mapping.writable = cursor_u8(&permissions) == 'w';
	mapping.executable = cursor_u8(&permissions) == 'x';
	mapping.shared = cursor_u8(&permissions) == 's';
	mapping.offset = numeral_parse(bytes_take_until(&line, ' '), 16);
	bytes_take_until(&line, ' '); // the device
	mapping.inode = numeral_parse(bytes_take_until(&line, ' '), 10);
	while (bytes_start_with(line, " "))
		line = bytes_from(line, 1);
	mapping.path = line;
	return mapping;
}

static uint64_t auxv_value(const struct capture_process *process, uint64_t wanted)
{
	for (struct cursor c = cpu_cursor(process->cpu, process->auxv); cursor_more(&c);) {
		uint64_t type = cpu_word(process->cpu, &c);
		uint64_t value = cpu_word(process->cpu, &c);
		if (type == wanted)
			return value;
	}
	return 0;
}

size_t address_space_measure(const struct capture_process *process)
{
	size_t lines = 0;
	for (struct bytes rest = process->maps; rest.size && lines < CAPTURE_MAX_MAPPINGS; lines++)
		bytes_take_until(&rest, '\n');
	return lines;
}

// The strings lie above the kernel's random bytes, which seed the stack protector and are better
// left out too. No frame is that high.
static struct range find_secrets(const struct address_space *space,
				 const struct capture_process *process)
{
	uint64_t random_bytes = auxv_value(process, AT_RANDOM);
	const struct mapping *top = mapping_at(space, auxv_value(process, AT_EXECFN));
	return top ? (struct range){ random_bytes, top->range.end } : (struct range){ 0 };
}

void address_space_init(struct address_space *space, const struct capture_process *process,
			struct mapping *room)
{
	size_t count = 0;
	struct bytes rest = process->maps;
	for (size_t lines = address_space_measure(process); lines > 0; lines--) {
		struct mapping mapping = parse_mapping(bytes_take_until(&rest, '\n'));
		uint64_t floor = count ? room[count - 1].range.end : 0;
		if (floor <= mapping.range.start && mapping.range.start < mapping.range.end)
			room[count++] = mapping;
	}
	*space = (struct address_space){
		.cpu = process->cpu,
		.memory = process->memory,
		.mappings = room,
		.mapping_count = count,
		.page_size =
			min_u64(max_u64(auxv_value(process, AT_PAGESZ), 4 * KIB), LARGEST_PAGE),
		.entry_point = auxv_value(process, AT_ENTRY),
		.vdso = auxv_value(process, AT_SYSINFO_EHDR),
	};
	space->secrets = find_secrets(space, process);
}

static size_t first_ending_after(const struct address_space *space, uint64_t address)
{
	size_t low = 0, high = space->mapping_count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (space->mappings[middle].range.end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct mapping *mapping_at(const struct address_space *space, uint64_t address)
{
	size_t i = first_ending_after(space, address);
	bool holds = i < space->mapping_count && range_holds(space->mappings[i].range, address);
	return holds ? &space->mappings[i] : NULL;
}

const struct mapping *readable_mapping_from(const struct address_space *space, uint64_t address)
{
	size_t first = first_ending_after(space, address);
	for (size_t i = first; i < space->mapping_count && i - first <= MAX_GUARDS_IN_A_ROW; i++)
		if (space->mappings[i].readable)
			return &space->mappings[i];
	return NULL;
}
