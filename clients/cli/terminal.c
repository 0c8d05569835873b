#include "clients/cli/terminal.h"

#include "base/text.h"
#include "base/utf8.h"

#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

#define PROGRESS_DELAY_MS 300
#define PROGRESS_INTERVAL_MS 100
#define ERASE_LINE "\r\33[K"

static const char *const escapes[] = {
	[STYLE_STRONG] = "\33[1m",   [STYLE_FAINT] = "\33[2m",	[STYLE_ALARM] = "\33[1;31m",
	[STYLE_CAUTION] = "\33[33m", [STYLE_PLACE] = "\33[36m",
};

static bool is_capable(void)
{
	return strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

static bool wants_colour(void)
{
	static bool decided, wanted;
	if (!decided)
		wanted = isatty(STDOUT_FILENO) && !*(getenv("NO_COLOR") ?: "") && is_capable();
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

void plug_closed_streams(void)
{
	int fd;
	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

static bool has_progress;

// The lock of standard output guards the variables here too.
void hold_terminal(void)
{
	flockfile(stdout);
	if (has_progress)
		fputs(ERASE_LINE, stderr);
	has_progress = false;
}

void release_terminal(void)
{
	funlockfile(stdout);
}

void end_progress(void)
{
	hold_terminal();
	release_terminal();
}

static bool is_time_for_progress(void)
{
	static int64_t due;
	struct timespec clock;
	clock_gettime(CLOCK_MONOTONIC, &clock);
	int64_t now = clock.tv_sec * 1000 + clock.tv_nsec / 1000000;
	if (!due)
		due = isatty(STDERR_FILENO) && is_capable() ? now + PROGRESS_DELAY_MS : INT64_MAX;
	if (now < due)
		return false;
	due = now + PROGRESS_INTERVAL_MS;
	return true;
}

void show_progress(const char *format, ...)
{
	if (!is_time_for_progress())
		return;
	flockfile(stdout);
	fflush(stdout);
	// With wrapping off, a line of any width stays one line.
	fputs(ERASE_LINE "\33[?7l", stderr);
	va_list args;
	va_start(args, format);
	write_printable(stderr, format, args);
	va_end(args);
	fputs("\33[?7h", stderr);
	has_progress = true;
	release_terminal();
}

void print(enum style style, const char *format, ...)
{
	hold_terminal();
	bool coloured = style != STYLE_PLAIN && wants_colour();
	if (coloured)
		fputs(escapes[style], stdout);
	va_list args;
	va_start(args, format);
	write_printable(stdout, format, args);
	va_end(args);
	if (coloured)
		fputs("\33[0m", stdout);
	release_terminal();
}

void end_line(void)
{
	hold_terminal();
	putchar('\n');
	release_terminal();
}

void complain(const char *format, ...)
{
	hold_terminal();
	fflush(stdout); // keeps the two streams in order on one terminal
	fputs("unspool: ", stderr);
	va_list args;
	va_start(args, format);
	write_printable(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	release_terminal();
}

size_t terminal_width(void)
{
	struct winsize size;
	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

// Output is UTF-8 whatever the user's locale, and the program's own stays "C".
static size_t character_width(uint32_t code)
{
	static locale_t unicode;
	if (code < 0x80 || !(unicode = unicode ?: newlocale(LC_CTYPE_MASK, "C.UTF-8", 0)))
		return 1;
	locale_t usual = uselocale(unicode);
	int width = wcwidth((wchar_t)code);
	uselocale(usual);
	return width < 0 ? 1 : (size_t)width;
}

size_t text_width(struct bytes text)
{
	static struct buffer printable;
	printable.size = 0;
	text_append_printable(&printable, text);
	struct bytes rest = buffer_bytes(&printable);
	size_t width = 0;
	uint32_t code;
	for (size_t size; (size = utf8_decode(rest, &code)); rest = bytes_from(rest, size))
		width += character_width(code);
	return width;
}

static struct bytes take_characters(struct bytes *text, size_t count)
{
	struct bytes whole = *text;
	for (; count > 0 && text->size > 0; count--)
		*text = bytes_from(*text, utf8_character_size(*text) ?: 1);
	return bytes_clip(whole, 0, whole.size - text->size);
}

void point_at(const char *text, size_t position, size_t length)
{
	struct bytes rest = bytes_of_string(text);
	struct buffer line = { 0 };
	text_append_printable(&line, rest);
	size_t indent = text_width(take_characters(&rest, position));
	fprintf(stderr, "  %s\n  %*s^", buffer_string(&line), (int)indent, "");
	for (size_t width = text_width(take_characters(&rest, length)); width > 1; width--)
		fputc('~', stderr);
	fputc('\n', stderr);
	buffer_deinit(&line);
}
