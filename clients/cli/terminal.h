// Printing for people. Whatever passes through here is made harmless to a terminal, so it may hold
// strangers' text. Any thread may complain; the rest is for the main one.
#pragma once

#include "base/bytes.h"

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_ALARM,
	STYLE_CAUTION,
	STYLE_PLACE,
};

// Prints part of a line to standard output, in colour on a terminal unless NO_COLOR is set.
// Control characters, newlines among them, come out as escapes: end the line with end_line.
void print(enum style style, const char *format, ...) PRINTF_LIKE(2, 3);
void end_line(void);

// Puts /dev/null in the place of a standard stream that is closed, where a message would otherwise
// land in the next file to be opened. A program that we start still finds the stream closed.
void plug_closed_streams(void);

// Keeps other threads' complaints out of a line that is printed in parts, or by other means.
void hold_terminal(void);
void release_terminal(void);

// Shows one line on standard error, in place of the last, if that is a terminal and the command has
// taken a while. Printing anything else takes it away.
void show_progress(const char *format, ...) PRINTF_LIKE(1, 2);
void end_progress(void);

// Prints "unspool: MESSAGE" as one line on standard error.
void complain(const char *format, ...) PRINTF_LIKE(1, 2);
// Follows a complaint with the text, and under it a mark as long as the mistake. Both numbers count
// characters.
void point_at(const char *text, size_t position, size_t length);

// The columns of standard output, or 0 if that is no terminal.
size_t terminal_width(void);
// The columns that the text takes when it is printed.
size_t text_width(struct bytes text);
