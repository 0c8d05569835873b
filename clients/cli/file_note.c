// A note is a checksum and then its fields. Text ends with a NUL, and is empty where there is none.
#include "clients/cli/file_note.h"

#include "base/cursor.h"
#include "base/interner.h"
#include "base/text.h"
#include "clients/cli/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

// Some keys come of the file's name, and a link gives the same file another.
static uint64_t name_of(const struct local_file *file)
{
	uint64_t version = hash_bytes(bytes_of_string(UNSPOOL_VERSION), UNSPOOL_INDEX_VERSION);
	return hash_bytes(bytes_of_string(text_base_name(file->path)), file->stamp + version);
}

static void write_text(struct buffer *out, const char *text)
{
	buffer_text(out, text ?: "");
	buffer_byte(out, 0);
}

static const char *read_text(struct cursor *c)
{
	const char *text = cursor_string(c);
	return *text ? text : NULL;
}

static void write_links(struct buffer *out, struct symbol_links links)
{
	buffer_uleb(out, links.count);
	for (size_t i = 0; i < links.count; i++) {
		write_text(out, links.items[i].id);
		write_text(out, links.items[i].path);
	}
}

static struct symbol_links read_links(struct cursor *c, struct arena *arena)
{
	uint64_t count = cursor_uleb(c);
	struct symbol_link *items =
		count && cursor_has(c, count) ? arena_array(arena, count, sizeof *items) : NULL;
	for (size_t i = 0; items && i < count; i++) {
		items[i].id = cursor_string(c);
		items[i].path = read_text(c);
	}
	return (struct symbol_links){ items, items ? count : 0 };
}

static void write_fields(struct buffer *out, const struct local_file *file)
{
	const struct object_summary *s = &file->summary;
	buffer_append(out,
		      (uint8_t[]){ s->form, s->has_unwind_tables, s->has_names, s->has_lines,
				   s->has_inlines, (uint8_t)s->key_count },
		      6);
	for (size_t i = 0; i < s->key_count; i++)
		write_text(out, s->keys[i]);
	write_text(out, s->code_id);
	write_text(out, s->debug_id);
	write_text(out, s->family);
	write_text(out, s->arch);
	write_text(out, file->debug_link);
	write_links(out, s->needs);
	write_links(out, s->offers);
}

static void read_fields(struct cursor *c, struct local_file *file, struct arena *arena)
{
	struct object_summary *s = &file->summary;
	s->form = cursor_u8(c);
	s->has_unwind_tables = cursor_u8(c);
	s->has_names = cursor_u8(c);
	s->has_lines = cursor_u8(c);
	s->has_inlines = cursor_u8(c);
	s->key_count = min_u64(cursor_u8(c), COUNT_OF(s->keys));
	for (size_t i = 0; i < s->key_count; i++)
		s->keys[i] = cursor_string(c);
	s->code_id = read_text(c);
	s->debug_id = read_text(c);
	s->family = read_text(c);
	s->arch = read_text(c);
	file->debug_link = read_text(c);
	s->needs = read_links(c, arena);
	s->offers = read_links(c, arena);
}

// Mapping so small a file would take longer than reading it.
static struct bytes read_whole(const char *path, struct arena *arena)
{
	int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	if (fd < 0)
		return (struct bytes){ 0 };
	struct stat status;
	uint8_t *data =
		fstat(fd, &status) == 0 ? arena_array(arena, (size_t)status.st_size, 1) : NULL;
	ssize_t size = data ? read(fd, data, (size_t)status.st_size) : 0;
	close(fd);
	return (struct bytes){ data, size > 0 ? (size_t)size : 0 };
}

bool file_note_recall(struct local_file *file, const char *cache_folder, struct arena *arena)
{
	uint64_t name = name_of(file);
	struct bytes note = read_whole(cache_path(arena, cache_folder, CACHE_NOTE, name), arena);
	struct cursor c = cursor_over(note, false);
	if (cursor_u64(&c) != hash_bytes(bytes_from(note, sizeof name), name) || c.failed)
		return false;
	read_fields(&c, file, arena);
	return file->is_inspected = true;
}

void file_note_save(const struct local_file *file, const char *cache_folder)
{
	uint64_t name = name_of(file);
	struct arena scratch = { 0 };
	struct buffer fields = { 0 }, note = { 0 };
	write_fields(&fields, file);
	buffer_uint(&note, hash_bytes(buffer_bytes(&fields), name), sizeof name, false);
	buffer_append(&note, fields.data, fields.size);
	if (!fields.failed && !note.failed)
		cache_save(cache_path(&scratch, cache_folder, CACHE_NOTE, name),
			   buffer_bytes(&note), &(struct error){ 0 });
	buffer_deinit(&fields);
	buffer_deinit(&note);
	arena_deinit(&scratch);
}
