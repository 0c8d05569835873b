#include "clients/cli/terminal.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const escapes[] = {
	[STYLE_STRONG] = "\33[1m",   [STYLE_FAINT] = "\33[2m",	[STYLE_ALARM] = "\33[1;31m",
	[STYLE_CAUTION] = "\33[33m", [STYLE_PLACE] = "\33[36m",
};

static bool wants_colour(void)
{
	static bool decided, wanted;
	if (!decided)
		wanted = isatty(STDOUT_FILENO) && !*(getenv("NO_COLOR") ?: "") &&
			 strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
	decided = true;
	return wanted;
}

static PRINTF_LIKE(2, 0) void write_printable(FILE *to, const char *format, va_list args)
{
	static struct buffer raw, printable; // a backtrace is thousands of small pieces
	raw.size = printable.size = 0;
	buffer_vprintf(&raw, format, args);
	text_append_printable(&printable, buffer_bytes(&raw));
	fputs(buffer_string(&printable), to);
}

void print(enum style style, const char *format, ...)
{
	bool coloured = style != STYLE_PLAIN && wants_colour();
	if (coloured)
		fputs(escapes[style], stdout);
	va_list args;
	va_start(args, format);
	write_printable(stdout, format, args);
	va_end(args);
	if (coloured)
		fputs("\33[0m", stdout);
}

void end_line(void)
{
	putchar('\n');
}

void complain(const char *format, ...)
{
	fflush(stdout); // keeps the two streams in order on one terminal
	fputs("unspool: ", stderr);
	va_list args;
	va_start(args, format);
	write_printable(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
}
