/* libunspool turns a crash snapshot into a report, in the caller's own process.
 *
 *     struct unspool_session *session = unspool_open();
 *     const char *json;
 *     if (unspool_add_symbols(session, "ledger") || unspool_walk(session, dump, size, &json))
 *             fprintf(stderr, "%s\n", unspool_error(session));
 *     else
 *             puts(json);
 *     unspool_close(session);
 *
 * A session belongs to one thread at a time, and sessions share nothing. Every string that comes
 * from one is the session's, and lasts until it next adds, walks, looks up or is closed. No
 * argument may be null unless that is said. docs/libunspool.md is the manual.
 */
#ifndef UNSPOOL_H
#define UNSPOOL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A later version may add to these. */
enum unspool_status {
	UNSPOOL_OK = 0,
	UNSPOOL_CANNOT_READ = 1, /* the system would not open or map a file */
	UNSPOOL_BAD_INPUT = 2,	 /* of another kind, for another CPU, or too damaged to use */
	UNSPOOL_NOT_FOUND = 3,	 /* there is no such file, or no such module has been added */
	UNSPOOL_TOO_LARGE = 4,
	UNSPOOL_NO_MEMORY = 5 /* the session is of no more use, and has to be closed */
};

struct unspool_session;

/* Of the library that is running, such as "1.2.3". The string is static. */
const char *unspool_version(void);

/* Returns null if there is no memory. */
struct unspool_session *unspool_open(void);
/* The session may be null. */
void unspool_close(struct unspool_session *session);

/* Adds a binary, a debug file, a Breakpad file, or a dwz, .dwo or .dwp file, in any order and at
 * any time. The file stays mapped, and must not be written to until the session is closed. */
enum unspool_status unspool_add_symbols(struct unspool_session *session, const char *path);

/* Sets *json to the report of a minidump, a core or a JSON snapshot, or to null on failure. The
 * bytes may be compressed with gzip or zstd, and are not kept. Missing symbols are no failure. */
enum unspool_status unspool_walk(struct unspool_session *session, const void *snapshot, size_t size,
				 const char **json);

/* Sets *json to the function, file, line and inlined calls at a frame's module_offset, or to null
 * on failure. The module is a code_id or a debug_id as in a report, or a path as it was added. */
enum unspool_status unspool_lookup(struct unspool_session *session, const char *module,
				   uint64_t offset, const char **json);

/* Why the last of those three failed, for a person to read; or "" if it did not. */
const char *unspool_error(const struct unspool_session *session);

#ifdef __cplusplus
}
#endif

#endif
