#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

bool error_set(struct error *err, enum error_code code, const char *format, ...)
{
	// Formatted aside, so that an argument may be the error's own message.
	struct error fresh = { .code = code };
	va_list args;
	va_start(args, format);
	vsnprintf(fresh.message, sizeof fresh.message, format, args);
	va_end(args);
	*err = fresh;
	return false;
}

bool error_from_errno(struct error *err, const char *format, ...)
{
	int cause = errno;
	char what[sizeof err->message], why[128];
	va_list args;
	va_start(args, format);
	vsnprintf(what, sizeof what, format, args);
	va_end(args);
	enum error_code code = cause == ENOENT	 ? ERR_NOT_FOUND
			       : cause == ENOMEM ? ERR_NO_MEMORY
						 : ERR_IO;
	return error_set(err, code, "%s: %s", what, strerror_r(cause, why, sizeof why));
}

bool error_no_memory(struct error *err)
{
	return error_set(err, ERR_NO_MEMORY, "out of memory");
}
