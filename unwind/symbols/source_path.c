#include "unwind/symbols/source_path.h"

#include "unwind/include/engine.h"

struct path {
	char text[UNSPOOL_MAX_NAME_SIZE];
	size_t size;
	size_t floor; // ".." cannot remove this much: the root, or other ".."
};

static bool is_absolute(const char *part)
{
	return part[0] == '/' || (part[0] && part[1] == ':' && (part[2] == '\\' || part[2] == '/'));
}

static void add_step(struct path *path, struct bytes step)
{
	bool up = bytes_equal(step, bytes_of_string(".."));
	if (step.size == 0 || bytes_equal(step, bytes_of_string(".")))
		return;
	if (up && path->size > path->floor) {
		while (path->size > path->floor && path->text[--path->size] != '/')
			;
		return;
	}
	if (step.size + 1 > sizeof path->text - path->size)
		return;
	if (path->size > 0 && path->text[path->size - 1] != '/')
		path->text[path->size++] = '/';
	memcpy(path->text + path->size, step.data, step.size);
	path->size += step.size;
	if (up)
		path->floor = path->size;
}

const char *source_path(struct arena *arena, const char *const *parts, size_t count)
{
	struct path path;
	path.size = path.floor = 0;
	path.text[0] = '/';
	for (size_t i = 0; i < count; i++) {
		if (is_absolute(parts[i])) {
			path.size = path.floor = parts[i][0] == '/';
			path.text[0] = '/';
		}
		struct bytes rest = { (const uint8_t *)parts[i],
				      strnlen(parts[i], sizeof path.text) };
		while (rest.size > 0)
			add_step(&path, bytes_take_until(&rest, '/'));
	}
	return arena_string(arena, (struct bytes){ (const uint8_t *)path.text, path.size });
}
