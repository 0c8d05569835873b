#include "clients/cli/core/headers.h"

#include "clients/capture/elf_headers.h"
#include "unwind/snapshot/snapshot.h"

#define MAX_SEGMENTS (MAX_MAPPINGS + 1) // and the notes

bool headers_refuse_cpu(const struct arch *arch, struct error *err)
{
	bool is_narrowed = arch->register_size != arch->word_size;
	return error_set(err, ERR_UNSUPPORTED,
			 "a minidump cannot hold the registers of %s%s; walk or submit the core "
			 "itself",
			 arch->name, is_narrowed ? " with 32-bit pointers" : "");
}

static bool identify(struct bytes head, struct object *object, const struct capture_cpu **cpu,
		     struct error *err)
{
	struct file_type type = unspool_file_type(head);
	if (type.kind != FILE_CORE)
		return error_set(err, ERR_WRONG_KIND, "this looks like %s, not a core file",
				 type.description);
	struct cursor c = cursor_at(head, EI_CLASS, false);
	object->word_size = cursor_u8(&c) == ELFCLASS64 ? 8 : 4;
	object->big_endian = c.big_endian = cursor_u8(&c) == ELFDATA2MSB;
	cursor_seek(&c, EI_NIDENT);
	object->type = cursor_u16(&c);
	object->machine = cursor_u16(&c);
	object->arch = arch_by_elf(object->machine, object->word_size, 0);
	*cpu = capture_cpu_by_elf(object->machine, object->word_size, object->big_endian);
	if (!object->arch)
		return error_set(err, ERR_UNSUPPORTED,
				 "the core is from another CPU than %s (ELF machine %u)",
				 arch_names, object->machine);
	return *cpu || headers_refuse_cpu(object->arch, err);
}

// A count that does not fit the header is kept at the very end of the file. But the table also
// ends where the first contents begin.
static bool read_segments(struct source *source, const struct capture_cpu *cpu,
			  const struct elf_header *header, struct arena *arena,
			  struct object *object)
{
	bool is_counted = header->segment_count != PN_XNUM;
	size_t most = is_counted ? header->segment_count : MAX_SEGMENTS;
	object->segments = arena_array(arena, most + 1, sizeof *object->segments);
	source_skip_to(source, header->segments_at);
	uint64_t contents_at = UINT64_MAX;
	while (object->segments && object->segment_count < most &&
	       (is_counted || source->position + header->segment_size <= contents_at)) {
		uint8_t room[ELF_MAX_RECORD_SIZE];
		struct bytes raw = source_take(source, room, header->segment_size);
		if (raw.size < header->segment_size)
			return false;
		struct elf_segment s = elf_parse_segment(cpu, raw);
		object->segments[object->segment_count++] = (struct segment){
			s.type,	  s.flags,     s.address,   s.memory_size,
			s.offset, s.file_size, s.alignment,
		};
		if (s.file_size > 0)
			contents_at = min_u64(contents_at, s.offset);
	}
	object->segments_end = source->position;
	object->truncated = !is_counted && source->position + header->segment_size <= contents_at;
	return true;
}

bool headers_read(struct source *source, struct arena *arena, struct object *object,
		  const struct capture_cpu **cpu, struct error *err)
{
	struct bytes head = stream_peek(source->contents);
	struct elf_header header;
	if (!identify(head, object, cpu, err))
		return false;
	if (!elf_parse_header(*cpu, head, &header))
		return error_set(err, ERR_MALFORMED, "its ELF header is damaged or cut short");
	if (!read_segments(source, *cpu, &header, arena, object))
		return error_set(err, ERR_TRUNCATED,
				 "the core ends at byte %ju, before it describes any thread; check "
				 "`ulimit -c` and the free disk space",
				 (uintmax_t)source->position);
	if (arena->failed)
		return error_no_memory(err);
	return !object->truncated ||
	       error_set(err, ERR_LIMIT, "the core has more than %d segments", MAX_MAPPINGS);
}
