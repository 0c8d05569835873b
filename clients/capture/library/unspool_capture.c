// The public functions, and the environment variables that stand for them.
#include "clients/capture/library/libc.h"

#pragma GCC visibility push(default)
#include "clients/capture/library/unspool_capture.h"
#pragma GCC visibility pop

#include "clients/capture/library/alternate_stack.h"
#include "clients/capture/library/dispositions.h"
#include "clients/capture/library/dump.h"
#include "clients/capture/library/interposed.h"
#include "clients/capture/library/reserve.h"
#include "clients/capture/library/settings.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ANNOTATION_PREFIX "UNSPOOL_ANNOTATE_"

static void install_once(void)
{
	reserve_take();
	dump_prepare();
	interposed_engage();
	dispositions_take_over();
}

int unspool_capture_install(const char *spool)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int error = settings_set_spool(spool);
	if (error)
		return error;
	pthread_once(&once, install_once);
	return unspool_capture_prepare_thread();
}

int unspool_capture_annotate(const char *key, const char *value)
{
	return settings_annotate(key, value);
}

int unspool_capture_configure(const char *name, const char *value)
{
	return settings_set(name, value);
}

int unspool_capture_prepare_thread(void)
{
	struct alternate_stack *stack = alternate_stack_get();
	return stack ? alternate_stack_adopt(stack) : ENOMEM;
}

static void check(int error, const char *prefix, const char *name)
{
	if (error)
		dprintf(STDERR_FILENO, "unspool: ignoring %s%s: %s\n", prefix, name,
			strerror(error));
}

// A file of settings with CRLF leaves a CR on each value, and there is no stopping to say so.
static const char *without_cr(const char *value, char room[PATH_MAX])
{
	size_t size = strlen(value);
	if (size == 0 || size > PATH_MAX || value[size - 1] != '\r')
		return value;
	*(char *)mempcpy(room, value, size - 1) = '\0';
	return room;
}

static void annotate_from_environment(void)
{
	for (char **variable = environ; *variable; variable++) {
		if (strncmp(*variable, ANNOTATION_PREFIX, strlen(ANNOTATION_PREFIX)) != 0)
			continue;
		const char *name = *variable + strlen(ANNOTATION_PREFIX);
		const char *end = strchrnul(name, '=');
		char key[512], room[PATH_MAX];
		*(char *)mempcpy(key, name, min_u64((size_t)(end - name), sizeof key - 1)) = '\0';
		check(settings_annotate(key, without_cr(*end ? end + 1 : "", room)),
		      ANNOTATION_PREFIX, key);
	}
}

static void install_from_environment(void)
{
	static const char *const settings[][2] = {
		{ "UNSPOOL_SENDER", "sender" },
		{ "UNSPOOL_MAX_DUMPS", "max_dumps" },
		{ "UNSPOOL_MAX_BYTES", "max_bytes" },
		{ "UNSPOOL_TIMEOUT", "timeout" },
	};
	// Without this one, which a set-user-id program never sees, the others mean nothing.
	char spool_room[PATH_MAX], room[PATH_MAX];
	const char *spool = without_cr(secure_getenv("UNSPOOL_SPOOL") ?: "", spool_room);
	if (!*spool)
		return;
	for (size_t i = 0; i < COUNT_OF(settings); i++) {
		const char *value = without_cr(getenv(settings[i][0]) ?: "", room);
		if (*value)
			check(settings_set(settings[i][1], value), "", settings[i][0]);
	}
	annotate_from_environment();
	check(unspool_capture_install(spool), "", "UNSPOOL_SPOOL");
}

static void after_fork(void)
{
	settings_after_fork();
	dispositions_after_fork();
}

// Ahead of the constructors of a program that is linked with the archive.
__attribute__((constructor(101))) static void on_load(void)
{
	int error = errno;
	libc_find();
	pthread_atfork(NULL, NULL, after_fork);
	install_from_environment();
	interposed_finish_loading();
	errno = error;
}
