// Drives the S3 client for tests/system/test_s3.py.
//
//     bucket URL [ENDPOINT]
//
// Each line of input is a command, with tabs between its words. Each gets one line of JSON.
#include "store/blobs/s3/bucket.h"

#include "base/file.h"

#include <fcntl.h>
#include <jansson.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define THREADS 24 // more than the client keeps connections for

static struct bucket *bucket;

static bool put_file(const char *key, const char *path, json_t **result, struct error *err)
{
	struct content content = { 0 };
	bool ok = content_open(&content, path, err) && bucket_put(bucket, key, &content, err);
	if (ok)
		*result = json_integer(lseek(content.fd, 0, SEEK_CUR));
	content_deinit(&content);
	return ok;
}

static bool put_memory(const char *key, const char *path, struct error *err)
{
	struct bytes bytes = { 0 };
	if (!file_map(path, &bytes, err))
		return false;
	struct content content = { 0 };
	buffer_append(&content.memory, bytes.data, bytes.size);
	file_unmap(&bytes);
	bool ok = bucket_put(bucket, key, &content, err);
	content_deinit(&content);
	return ok;
}

static bool write_piece(void *context, struct bytes piece, struct error *err)
{
	return file_write_all(*(int *)context, piece) ||
	       error_set(err, ERR_FULL, "the sink is full");
}

static bool get(const char *key, const char *path, struct error *err)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0)
		return error_from_errno(err, "cannot write %s", path);
	bool ok = bucket_get(bucket, key, write_piece, &fd, err);
	close(fd);
	return ok;
}

static bool note_key(void *context, const char *key, uint64_t size, struct error *err)
{
	json_array_append_new(context, json_pack("[sI]", key, (json_int_t)size));
	return strcmp(key, "unwelcome") != 0 || error_set(err, ERR_CONFLICT, "the visitor stops");
}

struct filler {
	pthread_t thread;
	const char *prefix;
	long first, end;
	struct error err;
};

static void *fill_share(void *context)
{
	struct filler *filler = context;
	for (long i = filler->first; i < filler->end && !filler->err.code; i += THREADS) {
		struct content content = { 0 };
		buffer_printf(&content.memory, "%s%ld", filler->prefix, i);
		bucket_put(bucket, buffer_string(&content.memory), &content, &filler->err);
		content_deinit(&content);
	}
	return NULL;
}

// From many threads, puts objects that hold their own keys.
static bool fill(const char *prefix, long count, struct error *err)
{
	struct filler fillers[THREADS];
	for (long i = 0; i < THREADS; i++) {
		fillers[i] = (struct filler){ .prefix = prefix, .first = i, .end = count };
		if (pthread_create(&fillers[i].thread, NULL, fill_share, &fillers[i]) != 0)
			abort();
	}
	for (long i = 0; i < THREADS; i++) {
		pthread_join(fillers[i].thread, NULL);
		if (fillers[i].err.code)
			*err = fillers[i].err;
	}
	return !err->code;
}

static bool obey(char *line, json_t **result, struct error *err)
{
	const char *verb = strsep(&line, "\t\n");
	const char *key = strsep(&line, "\t\n") ?: "";
	const char *more = strsep(&line, "\t\n") ?: "";
	if (strcmp(verb, "put") == 0)
		return put_file(key, more, result, err);
	if (strcmp(verb, "put-memory") == 0)
		return put_memory(key, more, err);
	if (strcmp(verb, "fill") == 0)
		return fill(key, strtol(more, NULL, 10), err);
	if (strcmp(verb, "get") == 0)
		return get(key, more, err);
	if (strcmp(verb, "remove") == 0)
		return bucket_remove(bucket, key, err);
	if (strcmp(verb, "abort") == 0)
		return bucket_abort_uploads(bucket, key, err);
	if (strcmp(verb, "probe") == 0)
		return bucket_probe(bucket, err);
	if (strcmp(verb, "list") == 0)
		return bucket_list(bucket, key, note_key, *result = json_array(), err);
	if (strcmp(verb, "size") != 0)
		return error_set(err, ERR_INVALID, "no such command: %s", verb);
	uint64_t size = 0;
	bool ok = bucket_size(bucket, key, &size, err);
	*result = json_integer((json_int_t)size);
	return ok;
}

static void answer(bool ok, json_t *result, const struct error *err)
{
	static const char *const names[] = {
		[ERR_INVALID] = "invalid",   [ERR_NOT_FOUND] = "not found", [ERR_IO] = "io",
		[ERR_CONFLICT] = "conflict", [ERR_FULL] = "full",	    [ERR_AWAY] = "away",
	};
	const char *name = err->code < COUNT_OF(names) ? names[err->code] : NULL;
	json_t *line = json_pack("{s:b, s:o?, s:s?, s:s}", "ok", ok, "result", result, "code", name,
				 "message", err->message);
	json_dumpf(line, stdout, 0);
	json_decref(line);
	puts("");
	fflush(stdout);
}

// SIGUSR1 interrupts the bucket, and SIGUSR2 ends this thread.
static void *await_signals(void *signals)
{
	for (int number = 0; sigwait(signals, &number) == 0 && number == SIGUSR1;)
		bucket_interrupt(bucket);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigaddset(&signals, SIGUSR2);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);

	struct error err = { 0 };
	bucket = bucket_open(argv[1], argv[2], &err);
	answer(bucket != NULL, NULL, &err);
	pthread_t waiter;
	if (!bucket || pthread_create(&waiter, NULL, await_signals, &signals) != 0)
		return 0;
	for (char line[4096]; fgets(line, sizeof line, stdin);) {
		json_t *result = NULL;
		err = (struct error){ 0 };
		bool ok = obey(line, &result, &err);
		answer(ok, result, &err);
	}
	pthread_kill(waiter, SIGUSR2);
	pthread_join(waiter, NULL);
	bucket_close(bucket);
	return 0;
}
