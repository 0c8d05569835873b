#include "clients/cli/delivery/spool_sender.h"

#include "clients/cli/stopwatch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define TURN_FILE ".sender"
#define CLAIM_PATIENCE_MS 200
#define FIRST_PAUSE_MS 500
#define MAX_PAUSE_MS (5 * 60 * 1000)
#define WATCH_INTERVAL_MS 1000
#define MAX_FAILURES_IN_A_ROW 3 // after that, it is not the dumps' fault

struct listing {
	struct arena arena;
	VECTOR(const char *) names;
};

// One pass over the spool.
struct round {
	bool has_progressed, is_hopeless;
	unsigned failures_in_a_row;
	long retry_after;
	struct error failure; // the last one, if any
};

static bool is_regular(int folder, const char *name)
{
	struct stat status;
	return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode);
}

static bool has_name(int fd)
{
	struct stat status;
	return fstat(fd, &status) != 0 || status.st_nlink > 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void list_entry(int folder, const char *name, struct listing *due)
{
	if (fnmatch("*.dmp" REFUSAL_SUFFIX, name, FNM_PERIOD) == 0) {
		int stem = (int)(strlen(name) - strlen(REFUSAL_SUFFIX));
		if (!is_regular(folder, arena_printf(&due->arena, "%.*s", stem, name)))
			unlinkat(folder, name, 0); // its dump has been dropped or taken away
	} else if (fnmatch("*.dmp", name, FNM_PERIOD) == 0 && is_regular(folder, name)) {
		if (!is_regular(folder, arena_printf(&due->arena, "%s" REFUSAL_SUFFIX, name)))
			vector_push(&due->names, arena_string(&due->arena, bytes_of_string(name)));
	}
}

static bool list_due(struct spool_sender *s, DIR *folder, struct listing *due, struct error *err)
{
	rewinddir(folder);
	for (struct dirent *entry; (entry = readdir(folder));)
		list_entry(dirfd(folder), entry->d_name, due);
	vector_sort(&due->names, compare_names);
	s->unsent = due->names.count;
	return !(due->arena.failed || due->names.failed) || error_no_memory(err);
}

static void listing_deinit(struct listing *listing)
{
	vector_deinit(&listing->names);
	arena_deinit(&listing->arena);
}

static bool mark_refused(int folder, const char *name, const char *reason)
{
	char mark[NAME_MAX + sizeof REFUSAL_SUFFIX];
	snprintf(mark, sizeof mark, "%s" REFUSAL_SUFFIX, name);
	int fd = openat(folder, mark, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return false;
	dprintf(fd, "%s\n", reason); // on a full disk, an empty mark does the job
	close(fd);
	return true;
}

// Takes the dump off the list of those that are due, if the verdict allows. Where the folder does
// not, another round would only send it again.
static bool settle(int folder, const char *name, const char *path, const struct post_result *result,
		   struct round *round)
{
	bool is_stored = result->verdict == VERDICT_STORED;
	if (!is_stored && result->verdict != VERDICT_REFUSED) {
		round->failure = result->err;
		round->retry_after = result->reply.http.retry_after;
		round->is_hopeless = result->verdict == VERDICT_DENIED;
		return false;
	}
	if (is_stored ? unlinkat(folder, name, 0) == 0 || errno == ENOENT
		      : mark_refused(folder, name, result->err.message))
		return true;
	round->is_hopeless = true;
	return error_from_errno(&round->failure, "cannot %s %s", is_stored ? "delete" : "set aside",
				path);
}

// Opens a dump and locks it, so that no writer counts it as dropped while it is on its way.
static int claim(int folder, const char *name)
{
	// Whoever writes to the spool may have fewer rights than we do, so no link is followed.
	int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return -1;
	uint64_t deadline = stopwatch_ms() + CLAIM_PATIENCE_MS;
	while (flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
	       stopwatch_ms() < deadline)
		sleep_ms(1);
	if (has_name(fd))
		return fd;
	close(fd);
	errno = ENOENT;
	return -1;
}

// Returns whether to go on to the next.
static bool send_one(struct spool_sender *s, int folder, const char *name, struct round *round)
{
	char path[PATH_MAX];
	bool has_slash = s->folder[strlen(s->folder) - 1] == '/';
	snprintf(path, sizeof path, "%s%s%s", s->folder, has_slash ? "" : "/", name);
	int fd = claim(folder, name);
	if (fd < 0) {
		if (errno == ENOENT) // a writer has made room
			s->unsent--;
		else
			error_from_errno(&round->failure, "cannot read %s", path);
		return true;
	}
	struct post_result result;
	post_dump(&s->post, fd, name, &result);
	bool is_settled = settle(folder, name, path, &result, round);
	close(fd);
	s->on_try(s->context, path, &result);
	remote_reply_deinit(&result.reply);
	s->unsent -= is_settled;
	round->has_progressed |= is_settled;
	round->failures_in_a_row = is_settled ? 0 : round->failures_in_a_row + 1;
	return is_settled || (result.verdict == VERDICT_FAILED &&
			      round->failures_in_a_row < MAX_FAILURES_IN_A_ROW);
}

// Returns whether anything was due.
static bool send_round(struct spool_sender *s, DIR *folder, struct round *round)
{
	struct listing due = { 0 };
	*round = (struct round){ 0 };
	round->is_hopeless = !list_due(s, folder, &due, &round->failure);
	vector_each(name, &due.names)
		if (round->is_hopeless || !send_one(s, dirfd(folder), *name, round))
			break;
	bool was_due = due.names.count > 0;
	listing_deinit(&due);
	return was_due || round->is_hopeless;
}

// Chance keeps a fleet that lost its server at one moment from all coming back at another.
static uint64_t choose_pause(uint64_t usual, long retry_after)
{
	uint32_t chance = (uint32_t)getpid(); // early in a boot, the kernel may have nothing better
	(void)!getrandom(&chance, sizeof chance, GRND_NONBLOCK);
	uint64_t asked =
		retry_after > 0 ? min_u64((uint64_t)retry_after, MAX_RETRY_AFTER_SECONDS) : 0;
	return max_u64(1000 * asked, usual / 2) + chance % (usual / 2);
}

static bool send_until_empty(struct spool_sender *s, DIR *folder, struct error *err)
{
	uint64_t usual = FIRST_PAUSE_MS, last_progress = stopwatch_ms();
	for (struct round round; send_round(s, folder, &round);) {
		if (round.has_progressed) {
			usual = FIRST_PAUSE_MS;
			last_progress = stopwatch_ms();
		}
		if (!round.failure.code)
			continue;
		*err = round.failure;
		uint64_t pause = choose_pause(usual, round.retry_after);
		if (round.is_hopeless ||
		    (stopwatch_ms() - last_progress + pause) / 1000 >= s->patience)
			return false;
		if (s->on_pause)
			s->on_pause(s->context, pause, err);
		sleep_ms(pause);
		usual = min_u64(2 * usual, MAX_PAUSE_MS);
	}
	return true;
}

// The folder's own lock is the writers'. Ours is on a file that exists only while someone sends.
// Returns -1 with EWOULDBLOCK if someone does.
static int take_turn(int folder)
{
	for (;;) {
		int fd = openat(folder, TURN_FILE,
				O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644);
		if (fd < 0)
			return -1;
		bool is_locked = flock(fd, LOCK_EX | LOCK_NB) == 0;
		if (is_locked && has_name(fd))
			return fd;
		close(fd);
		if (!is_locked)
			return -1;
	}
}

static void end_turn(int folder, int turn)
{
	if (turn < 0)
		return;
	unlinkat(folder, TURN_FILE, 0);
	close(turn);
}

// A sender that comes out of turn leaves its dump to the one at work. So that one looks once more
// after its turn, when any later sender will get its own.
static bool send_in_turn(struct spool_sender *s, DIR *folder, struct error *err)
{
	for (;;) {
		struct listing due = { 0 };
		bool ok = list_due(s, folder, &due, err);
		listing_deinit(&due);
		if (!ok || s->unsent == 0)
			return ok;
		// On a disk too full for the lock it goes on without: the server knows a resend.
		int turn = take_turn(dirfd(folder));
		s->is_left_to_another = turn < 0 && errno == EWOULDBLOCK;
		if (s->is_left_to_another)
			return true;
		ok = send_until_empty(s, folder, err);
		end_turn(dirfd(folder), turn);
		if (!ok)
			return false;
	}
}

static bool send_spool(struct spool_sender *s, struct error *err)
{
	s->is_left_to_another = false;
	DIR *folder = access(s->folder, W_OK | X_OK) == 0 ? opendir(s->folder) : NULL;
	if (!folder && errno == ENOENT) // nothing has crashed yet
		return true;
	if (!folder)
		return error_from_errno(err, "cannot use %s as a spool", s->folder);
	bool ok = send_in_turn(s, folder, err);
	closedir(folder);
	return ok;
}

bool spool_sender_run(struct spool_sender *sender, struct error *err)
{
	while (send_spool(sender, err)) {
		if (!sender->watches)
			return true;
		sleep_ms(WATCH_INTERVAL_MS);
	}
	return false;
}
