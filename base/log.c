#include "base/log.h"

#include "base/file.h"
#include "base/json_writer.h"
#include "base/text.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define MAX_MESSAGE_SIZE KIB
#define MAX_LINE_SIZE (7 * MAX_MESSAGE_SIZE) // no byte's escape is longer than six

static enum log_format chosen_format;

void log_set_format(enum log_format format)
{
	chosen_format = format;
}

bool log_is_for_a_person(void)
{
	return chosen_format == LOG_FORMAT_TEXT && isatty(STDERR_FILENO);
}

static void mask_passwords(char *text)
{
	while ((text = strstr(text, "://"))) {
		text += strlen("://");
		char *at = memrchr(text, '@', strcspn(text, "/ "));
		if (at && at > text) {
			*text = '*';
			memmove(text + 1, at, strlen(at) + 1);
		}
	}
}

void log_line(enum log_level level, const char *format, ...)
{
	static const char *const labels[] = { "info", "warning", "error" };
	char now[TEXT_TIME_SIZE], message[MAX_MESSAGE_SIZE];
	text_time(now, time(NULL));
	va_list args;
	va_start(args, format);
	vsnprintf(message, sizeof message, format, args);
	va_end(args);
	mask_passwords(message);

	// It never has to grow, so even the lack of memory can be logged.
	uint8_t room[MAX_LINE_SIZE];
	struct buffer line = { .data = room, .capacity = sizeof room };
	if (chosen_format == LOG_FORMAT_JSON) {
		struct json_writer w = { .out = &line };
		jw_object(&w, NULL);
		jw_string(&w, "time", now);
		jw_string(&w, "level", labels[level]);
		jw_string(&w, "message", message);
		jw_end_object(&w);
	} else {
		buffer_printf(&line, "%s %s: ", now, labels[level]);
		text_append_printable(&line, bytes_of_string(message));
	}
	buffer_byte(&line, '\n');
	file_write_all(STDERR_FILENO, buffer_bytes(&line));
}
