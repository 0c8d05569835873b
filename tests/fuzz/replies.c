// What the server makes of a worker that has been taken over. The input's first byte picks a
// request, and how many descriptors the worker sends. The rest is all that it says.
#include "base/file.h"
#include "store/clock.h"
#include "store/jobs/description.h"
#include "store/jobs/index.h"
#include "store/jobs/lanes.h"
#include "store/jobs/spawn.h"
#include "store/jobs/unpacking.h"
#include "store/jobs/unwinding.h"
#include "store/jobs/worker_main.h"
#include "store/string_pack.h"
#include "tests/fuzz/bare_store.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/socket.h>
#include <unistd.h>

#define MOST_SAID (2 * KIB) // so that the socket has room for the answers, which nobody reads
#define NO_PROCESS INT_MAX

#define REQUESTS 4
#define HELD_HASH "ab12"

static struct bytes speech;
static size_t descriptor_count;
static int workers_end;

static void speak(void)
{
	union {
		struct cmsghdr head;
		char room[CMSG_SPACE(2 * MAX_DESCRIPTORS * sizeof(int))];
	} control = { .room = { 0 } }; // so each of them is standard input
	control.head = (struct cmsghdr){ .cmsg_len = CMSG_LEN(descriptor_count * sizeof(int)),
					 .cmsg_level = SOL_SOCKET,
					 .cmsg_type = SCM_RIGHTS };
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)speech.data, speech.size },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = control.head.cmsg_len };
	require(sendmsg(workers_end, &message, 0) == (ssize_t)speech.size);
}

// The linker sends the server's calls here, so no process is started.
__typeof__(spawn_self) __wrap_spawn_self;
__typeof__(spawn_end) __wrap_spawn_end;

bool __wrap_spawn_self(const char *const *argv, const int *fds, int fd_count, int niceness,
		       pid_t *pid, struct error *err)
{
	(void)argv, (void)niceness, (void)err;
	require(fd_count > WORKER_CHANNEL_FD);
	workers_end = dup(fds[WORKER_CHANNEL_FD]);
	speak();
	require(shutdown(workers_end, SHUT_WR) == 0);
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

static void save_module(struct db *db, void *unused)
{
	(void)unused;
	int64_t module = module_save(db, &(struct module){ .id = "app", .files_hash = HELD_HASH });
	module_add_key(db, module, "id:AB");
	module_add_key(db, module, "name:app");
}

static void open_reader(struct db *db, void *unused)
{
	(void)unused;
	require(module_number(db, "app"));
}

// So that there is an index to ask for, and to call damaged.
static void hold_module(struct store *store, struct error *err)
{
	if (!store->lanes)
		require(lanes_create(store, err) &&
			catalog_write(store->catalog, save_module, NULL, err) &&
			catalog_read(store->catalog, open_reader, NULL, err));
	struct path index = index_path(store, HELD_HASH), folder = index;
	require(file_make_folders(dirname(folder.text), err));
	require(close(open(index.text, O_WRONLY | O_CREAT, 0600)) == 0);
}

static void unwind(struct worker *worker, bool is_for_storing, struct error *err)
{
	struct original original = { .attachments = { { .name = "extra" } },
				     .attachment_count = 1 };
	struct unwinding unwinding = { .original = &original, .is_for_storing = is_for_storing };
	const struct report *r = &unwinding.report;
	bool is_done = unwinding_run(worker, &unwinding, err) == OUTCOME_DONE;
	check_texts((const char *[]){ r->signature, r->product, r->version, r->install_id }, 4);
	check_packs((struct bytes[]){ r->annotation_keys, r->traits, r->annotations }, 3);
	if (is_done && !is_for_storing) {
		struct buffer json = unwinding_take_json(&unwinding);
		require(json.size <= json.capacity);
		buffer_deinit(&json);
	}
	unwinding_deinit(&unwinding);
}

static int lowest_free_descriptor(void)
{
	int fd = dup(STDERR_FILENO);
	close(fd);
	return fd;
}

void fuzz_replies(const struct input *input)
{
	struct cursor c = cursor_over(input->members[0].contents, false);
	unsigned choice = cursor_u8(&c), request = choice % REQUESTS;
	descriptor_count = choice / REQUESTS * 2;
	speech = bytes_clip(cursor_rest(&c), 0, MOST_SAID);
	struct worker worker = { .store = bare_store(),
				 .limits.timeout = 60 * SECOND,
				 .cancel_fd = -1 };
	struct arena arena = { 0 };
	struct error err = { 0 };
	hold_module(worker.store, &err);
	int first_free = lowest_free_descriptor();
	if (request == 0)
		describe(&worker, &arena, &err);
	else if (request == 1)
		unpack(&worker, &arena, &err);
	else
		unwind(&worker, request == 2, &err);
	worker_stop(&worker);
	arena_deinit(&arena);
	require(lowest_free_descriptor() == first_free);
}
