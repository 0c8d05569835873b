#include "clients/cli/table.h"

#include "base/text.h"

#define GAP 2
#define MIN_SHRUNK_WIDTH 12
#define MAX_PADDED_WIDTH 100 // one long cell does not push all the other rows apart
#define ELLIPSIS "…"

struct layout {
	const struct column *columns;
	size_t count;
	size_t widths[MAX_COLUMNS]; // 0 for one that is left out
	bool cuts;
};

void table_add(struct table *table, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	vector_push(&table->cells, arena_vprintf(&table->arena, format, args));
	va_end(args);
}

static size_t total_width(const struct layout *layout)
{
	size_t total = 0;
	for (size_t i = 0; i < layout->count; i++)
		total += layout->widths[i] && total ? layout->widths[i] + GAP : layout->widths[i];
	return total;
}

static void shrink(struct layout *layout, size_t room)
{
	for (size_t total = total_width(layout); total > room; total--) {
		size_t *widest = NULL;
		for (size_t i = 0; i < layout->count; i++)
			if (layout->columns[i].may_shrink &&
			    (!widest || layout->widths[i] > *widest))
				widest = &layout->widths[i];
		if (!widest || *widest <= MIN_SHRUNK_WIDTH)
			return;
		--*widest;
	}
}

static struct layout lay_out(const struct table *table)
{
	size_t room = terminal_width();
	struct layout layout = { .columns = table->columns, .count = 1, .cuts = room > 0 };
	while (layout.count < MAX_COLUMNS && table->columns[layout.count].heading)
		layout.count++;
	for (size_t i = 0; i < table->cells.count; i++) {
		const struct column *column = &table->columns[i % layout.count];
		size_t *width = &layout.widths[i % layout.count];
		size_t wanted = text_width(bytes_of_string(table->cells.items[i]));
		if (wanted > 0 && (room == 0 || room >= column->room_needed))
			*width = max_u64(max_u64(*width, min_u64(wanted, room ?: MAX_PADDED_WIDTH)),
					 text_width(bytes_of_string(column->heading)));
	}
	if (room > 0)
		shrink(&layout, room);
	return layout;
}

// As much of the text as fits, and how wide that is.
static struct bytes cut(struct bytes text, size_t room, size_t *width)
{
	*width = 0;
	size_t size = 0;
	while (size < text.size) {
		size_t step = utf8_character_size(bytes_from(text, size)) ?: 1;
		size_t more = text_width(bytes_clip(text, size, step));
		if (*width + more > room)
			break;
		*width += more;
		size += step;
	}
	return bytes_clip(text, 0, size);
}

static void print_row(const struct layout *layout, const char *const *cells, bool is_heading)
{
	size_t owed = 0; // spaces, which are printed only if something follows them
	for (size_t i = 0; i < layout->count; i++) {
		const struct column *column = &layout->columns[i];
		size_t room = layout->widths[i];
		if (room == 0)
			continue;
		struct bytes text = bytes_of_string(cells[i]);
		size_t width = text_width(text);
		bool is_cut = layout->cuts && width > room;
		if (is_cut)
			text = cut(text, room - 1, &width);
		size_t padding = room - min_u64(width + is_cut, room);
		owed += column->is_number ? padding : 0;
		if (*cells[i]) {
			print(STYLE_PLAIN, "%*s", (int)owed, "");
			print(is_heading ? STYLE_FAINT : column->style, "%.*s%s", (int)text.size,
			      (const char *)text.data, is_cut ? ELLIPSIS : "");
			owed = 0;
		}
		owed += GAP + (column->is_number ? 0 : padding);
	}
	end_line();
}

void table_print(struct table *table)
{
	struct layout layout = lay_out(table);
	const char *headings[MAX_COLUMNS] = { 0 };
	for (size_t i = 0; i < layout.count; i++)
		headings[i] = table->columns[i].heading;
	if (table->cells.count > 0)
		print_row(&layout, headings, true);
	for (size_t i = 0; i + layout.count <= table->cells.count; i += layout.count)
		print_row(&layout, table->cells.items + i, false);
	if (table->cells.failed || table->arena.failed)
		complain("out of memory; the table is incomplete");
	vector_deinit(&table->cells);
	arena_deinit(&table->arena);
}
