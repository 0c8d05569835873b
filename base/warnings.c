#include "base/warnings.h"

#include <stdio.h>

void warn(struct warnings *list, const char *format, ...)
{
	if (list->count == MAX_WARNINGS)
		return;
	char text[KIB];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i], text) == 0)
			return;
	bool last = list->count == MAX_WARNINGS - 1;
	list->items[list->count++] = last ? "further warnings were left out"
					  : arena_string(list->arena, bytes_of_string(text));
}
