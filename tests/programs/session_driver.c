// Makes the calls that its arguments name, in one session of libunspool, and prints a line for
// each: the status, and then the result or the error.
//
//	add PATH | walk PATH | lookup MODULE OFFSET | version
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unspool.h>

// The bytes are freed at once, so that a sanitizer would see them being kept.
static enum unspool_status walk(struct unspool_session *session, const char *path,
				const char **json)
{
	const size_t room = 16 << 20;
	FILE *file = fopen(path, "rb");
	char *bytes = malloc(room);
	if (!file || !bytes)
		abort();
	size_t size = fread(bytes, 1, room, file);
	fclose(file);
	enum unspool_status status = unspool_walk(session, bytes, size, json);
	free(bytes);
	return status;
}

int main(int argc, char **argv)
{
	struct unspool_session *session = unspool_open();
	for (int i = 1; i < argc; i++) {
		const char *call = argv[i], *result = "";
		enum unspool_status status = UNSPOOL_OK;
		if (strcmp(call, "add") == 0) {
			status = unspool_add_symbols(session, argv[++i]);
		} else if (strcmp(call, "walk") == 0) {
			status = walk(session, argv[++i], &result);
		} else if (strcmp(call, "lookup") == 0) {
			const char *module = argv[++i];
			status = unspool_lookup(session, module, strtoull(argv[++i], NULL, 16),
						&result);
		} else {
			result = unspool_version();
		}
		printf("%d %s%s\n", status, result ? result : "", unspool_error(session));
	}
	unspool_close(session);
	unspool_close(NULL);
	return 0;
}
