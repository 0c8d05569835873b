// What the server makes of a worker that has been taken over. The input's first byte picks a
// request, and the rest is all that the worker says.
#include "base/file.h"
#include "store/clock.h"
#include "store/jobs/description.h"
#include "store/jobs/spawn.h"
#include "store/jobs/unpacking.h"
#include "store/jobs/unwinding.h"
#include "store/jobs/worker_main.h"
#include "store/string_pack.h"
#include "tests/fuzz/bare_store.h"
#include "tests/fuzz/fuzz.h"

#include <sys/socket.h>
#include <unistd.h>

#define MOST_SAID (2 * KIB) // so that the socket has room for the answers, which nobody reads
#define NO_PROCESS INT_MAX

static struct bytes speech;
static int workers_end;

// The linker sends the server's calls here, so no process is started.
__typeof__(spawn_self) __wrap_spawn_self;
__typeof__(spawn_end) __wrap_spawn_end;

bool __wrap_spawn_self(const char *const *argv, const int *fds, int fd_count, int niceness,
		       pid_t *pid, struct error *err)
{
	(void)argv, (void)niceness, (void)err;
	require(fd_count > WORKER_CHANNEL_FD);
	workers_end = dup(fds[WORKER_CHANNEL_FD]);
	require(file_write_all(workers_end, speech) && shutdown(workers_end, SHUT_WR) == 0);
	*pid = NO_PROCESS;
	return true;
}

int __wrap_spawn_end(pid_t pid)
{
	require(pid == NO_PROCESS);
	return close(workers_end);
}

static void check_texts(const char *const *texts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		require_utf8(texts[i]);
}

static void check_packs(const struct bytes *packs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		pack_each(text, packs[i])
			require(strlen(text) < packs[i].size);
}

static void describe(struct worker *worker, struct arena *arena, struct error *err)
{
	struct symbol_file file = { .name = "app" };
	struct description is = { 0 };
	if (describe_file(worker, STDERR_FILENO, arena, &file, &is, err) != OUTCOME_DONE)
		return;
	require(file.form);
	check_texts((const char *[]){ file.code_id, file.debug_id, file.arch, is.family }, 4);
	check_packs((struct bytes[]){ is.keys, is.needs, is.offers }, 3);
}

static void unpack(struct worker *worker, struct arena *arena, struct error *err)
{
	struct unpacking unpacking;
	if (unpacking_run(worker, STDERR_FILENO, "app.zip", arena, &unpacking, err) ==
	    OUTCOME_DONE) {
		vector_each(member, &unpacking.members) {
			check_texts((const char *[]){ member->path, member->name, member->reason },
				    3);
			struct spool copy = spool_in(&worker->store->folder, KIB);
			unpacking_extract(&unpacking, member, &copy, err);
			spool_deinit(&copy);
		}
	}
	unpacking_deinit(&unpacking);
}

static void unwind(struct worker *worker, bool is_for_storing, struct error *err)
{
	struct original original = { .attachments = { { .name = "extra" } },
				     .attachment_count = 1 };
	struct unwinding unwinding = { .original = &original, .is_for_storing = is_for_storing };
	const struct report *r = &unwinding.report;
	unwinding_run(worker, &unwinding, err);
	check_texts((const char *[]){ r->signature, r->product, r->version, r->install_id }, 4);
	check_packs((struct bytes[]){ r->annotation_keys, r->traits, r->annotations }, 3);
	unwinding_deinit(&unwinding);
}

void fuzz_replies(const struct input *input)
{
	struct cursor c = cursor_over(input->members[0].contents, false);
	unsigned request = cursor_u8(&c) % 4;
	speech = bytes_clip(cursor_rest(&c), 0, MOST_SAID);
	struct worker worker = { .store = bare_store(),
				 .limits.timeout = 60 * SECOND,
				 .cancel_fd = -1 };
	struct arena arena = { 0 };
	struct error err = { 0 };
	if (request == 0)
		describe(&worker, &arena, &err);
	else if (request == 1)
		unpack(&worker, &arena, &err);
	else
		unwind(&worker, request == 2, &err);
	worker_stop(&worker);
	arena_deinit(&arena);
}
