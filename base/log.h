// One line an event, on standard error. Safe from any thread or process: a line is a single write,
// needs no memory, and nothing that an argument holds can end it or move a terminal's cursor.
//
// Logs are copied far and wide, so no secret may be passed. Other libraries' messages may quote a
// URL, and whatever comes before its @ is masked.
#pragma once

#include "base/bytes.h"

enum log_level {
	LOG_LEVEL_INFO,
	LOG_LEVEL_WARNING,
	LOG_LEVEL_ERROR,
};

enum log_format {
	LOG_FORMAT_TEXT,
	LOG_FORMAT_JSON,
};

// Before there is a second thread.
void log_set_format(enum log_format format);
// Whether it is text on a terminal, which a person reads and nothing collects.
bool log_is_for_a_person(void);

void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_line(LOG_LEVEL_ERROR, __VA_ARGS__)
