#include "base/log.h"

#include "base/file.h"
#include "base/text.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

void log_line(enum log_level level, const char *format, ...)
{
	static const char *const labels[] = { "info", "warning", "error" };
	char now[TEXT_TIME_SIZE], message[KIB];
	text_time(now, time(NULL));
	va_list args;
	va_start(args, format);
	vsnprintf(message, sizeof message, format, args);
	va_end(args);

	struct buffer line = { 0 };
	buffer_printf(&line, "%s %s: ", now, labels[level]);
	text_append_printable(&line, bytes_of_string(message));
	buffer_byte(&line, '\n');
	file_write_all(STDERR_FILENO, buffer_bytes(&line));
	buffer_deinit(&line);
}
