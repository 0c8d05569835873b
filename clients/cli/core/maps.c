#include "clients/cli/core/maps.h"

#include <inttypes.h>

struct line {
	struct mapping mapping; // has no path if it is a segment's
	uint32_t flags;
};

typedef VECTOR(struct line) line_list;

// A file comes before the segment that holds its contents.
static int by_start(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(!a->path, !b->path) ?: COMPARE(a->end, b->end);
}

static void list_lines(const struct core *core, line_list *lines)
{
	const struct object *object = &core->object;
	for (size_t i = 0; i < object->segment_count; i++) {
		const struct segment *s = &object->segments[i];
		struct mapping mapping = { .start = s->address,
					   .end = add_saturating(s->address, s->memory_size) };
		if (s->type == PT_LOAD)
			vector_push(lines, (struct line){ mapping, s->flags });
	}
	// gdb has no segment for a file that it leaves out.
	struct core_files files = core->files;
	struct mapping file;
	for (size_t i = 0; i < MAX_MAPPINGS && core_files_next(&files, &file); i++)
		vector_push(lines, (struct line){ file, PF_R });
	vector_sort(lines, by_start);
}

static const char *label_of(const struct core *core, const struct mapping *m)
{
	if (core->vdso && m->start == core->vdso)
		return "[vdso]";
	bool has_arguments = m->start < core->executable_name && core->executable_name < m->end;
	return has_arguments ? "[stack]" : "";
}

static void write_line(const struct core *core, struct line line, struct buffer *out)
{
	const struct mapping *m = &line.mapping;
	buffer_printf(out, "%08" PRIx64 "-%08" PRIx64 " %c%c%cp %08" PRIx64 " 00:00 0 ", m->start,
		      m->end, line.flags & PF_R ? 'r' : '-', line.flags & PF_W ? 'w' : '-',
		      line.flags & PF_X ? 'x' : '-', m->file_offset);
	for (const char *c = m->path ?: label_of(core, m); *c; c++)
		if (*c == '\n')
			buffer_text(out, "\\012");
		else
			buffer_byte(out, (uint8_t)*c);
	buffer_byte(out, '\n');
}

void maps_write(const struct core *core, struct buffer *out)
{
	line_list lines = { 0 };
	list_lines(core, &lines);
	uint64_t floor = 0;
	for (size_t i = 0; i < lines.count; i++) {
		struct line line = lines.items[i];
		if (i + 1 < lines.count && lines.items[i + 1].mapping.start == line.mapping.start)
			line.flags = lines.items[++i].flags;
		if (line.mapping.start < floor || line.mapping.end <= line.mapping.start)
			continue;
		write_line(core, line, out);
		floor = line.mapping.end;
	}
	out->failed |= lines.failed;
	vector_deinit(&lines);
}
