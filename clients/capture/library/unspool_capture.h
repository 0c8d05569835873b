/* libunspool-capture writes a minidump when its process is about to die of a signal.
 *
 *     unspool_capture_install("/var/spool/ledger");
 *     unspool_capture_annotate("version", "1.4");
 *
 * Any thread may call any of these, at any time and in any order, but not from a signal handler.
 * Strings are copied. Each function returns 0, or an errno value. docs/libunspool-capture.md is the
 * manual.
 */
#ifndef UNSPOOL_CAPTURE_H
#define UNSPOOL_CAPTURE_H

#ifdef __cplusplus
extern "C" {
#endif

/* From now on, a crash of this process or of one that it forks leaves a dump in the folder, which
 * is made when it is needed. A relative path starts from the present working folder. Calling again
 * changes the folder. */
int unspool_capture_install(const char *spool);

/* Adds a fact to any later dump, or replaces it. A null value removes it. There is room for 64
 * (then ENOSPC), with keys of 255 bytes (then EINVAL). A value is cut at 4,095 bytes. */
int unspool_capture_annotate(const char *key, const char *value);

/* Changes a setting. A null value restores the default. EINVAL means an unknown name or bad value.
 *
 *     "sender"      a shell command to start after each dump, whose path is its "$1"
 *     "max_dumps"   how many dumps the folder may hold
 *     "max_bytes"   and how many bytes, with K, M or G if wanted
 *     "timeout"     the seconds that writing a dump may take
 */
int unspool_capture_configure(const char *name, const char *value);

/* Lets the calling thread report an overflow of its stack. Only needed by a thread that the library
 * did not see pthread_create make, as when the library was loaded with dlopen. */
int unspool_capture_prepare_thread(void);

#ifdef __cplusplus
}
#endif

#endif
