// Each thread is sent a signal, and describes itself in the handler. That needs no ptrace, and so
// nobody's permission. The signal is the one with which libc makes all threads change their user:
// for that to work, none of libc's functions will block it.
#include "clients/capture/library/roll_call.h"

#include "clients/capture/folder_reader.h"
#include "clients/capture/library/delivery.h"
#include "clients/capture/library/libc.h"
#include "clients/capture/library/own_memory.h"
#include "clients/capture/library/registers.h"
#include "clients/capture/library/task_files.h"
#include "clients/capture/numerals.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#ifdef __GLIBC__
#define ROLL_SIGNAL 33
#else
#define ROLL_SIGNAL 34
#endif

#define PATIENCE_MS 2000
#define FIRST_PAUSE_MICROSECONDS 50
#define LONGEST_PAUSE_MICROSECONDS 4000
#define QUIET_ROUNDS 3
#define ROOM_FOR_NEWCOMERS 256

// ThreadSanitizer's, if it is there. It sees our calls of memcpy but not our atomics, and would
// report races that are none.
extern void AnnotateIgnoreWritesBegin(const char *file, int line) __attribute__((weak));

enum state {
	CALLED,
	ANSWERING,
	ANSWERED,
	GIVEN_UP
};

struct line {
	uint32_t id;
	_Atomic enum state state;
	const struct signal_event *cause; // if this thread is to blame
};

// Only the thread that takes the roll adds to it. A thread's record is written by whoever moves its
// line on from CALLED.
static struct {
	struct line *lines;
	struct capture_thread *threads;
	size_t capacity;
	_Atomic size_t count;
	int echoed;		    // the signal, if the process sent it to itself with kill
	struct folder_reader tasks; // here to spare the stack
} roll;

static struct line *line_of(uint32_t id)
{
	for (size_t i = 0, count = roll.count; i < count; i++)
		if (roll.lines[i].id == id)
			return &roll.lines[i];
	return NULL;
}

static bool claim(struct line *line, enum state state)
{
	enum state expected = CALLED;
	return atomic_compare_exchange_strong(&line->state, &expected, state);
}

static void describe_self(struct capture_thread *thread, const ucontext_t *context)
{
	thread->id = kernel_thread_id();
	prctl(PR_GET_NAME, thread->name);
	registers_from_context(thread, context);
}

// A handler that gives up may kill its own process, but the signal that it handles has the facts.
static _Noreturn void answer(const ucontext_t *context, const struct signal_event *own)
{
	kernel_block_all();
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	struct line *line;
	while (!(line = line_of(kernel_thread_id())))
		kernel_sleep(1000);
	if (claim(line, ANSWERING)) {
		if (own && own->number == roll.echoed && !signal_event_is_own_kill(*own)) {
			line->cause = own;
			context = own->context;
		}
		describe_self(&roll.threads[line - roll.lines], context);
		line->state = ANSWERED;
	}
	for (;;)
		pause();
}

void roll_call_answer(struct signal_event event)
{
	answer(event.context, &event);
}

static void on_call(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info;
	answer(context, delivery_in_progress(context));
}

// libc refuses a handler for its own signal, but knows how to describe one to the kernel.
static void install_handler(void)
{
	struct sigaction action = { .sa_sigaction = on_call, .sa_flags = SA_SIGINFO | SA_ONSTACK };
	sigfillset(&action.sa_mask);
	libc_bare_sigaction(SIGPWR, &action, NULL);
	kernel_copy_action(SIGPWR, ROLL_SIGNAL);
}

// Zero at the end of the list.
static uint32_t next_thread(void)
{
	for (const char *name; (name = folder_reader_next(&roll.tasks));)
		if (*name != '.')
			return (uint32_t)numeral_take(&name, 10);
	return 0;
}

static bool make_room(void)
{
	size_t capacity = ROOM_FOR_NEWCOMERS;
	while (next_thread())
		capacity++;
	capacity = min_u64(capacity, CAPTURE_MAX_THREADS);
	void *memory = mmap(NULL, capacity * (sizeof *roll.threads + sizeof *roll.lines),
			    PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return false;
	roll.count = 0;
	roll.capacity = capacity;
	roll.threads = memory;
	roll.lines = (struct line *)(roll.threads + capacity);
	return true;
}

static void call_newcomers(void)
{
	folder_reader_init(&roll.tasks, roll.tasks.fd);
	for (uint32_t id; roll.count < roll.capacity && (id = next_thread());) {
		if (line_of(id))
			continue;
		struct line *line = &roll.lines[roll.count];
		line->id = id;
		roll.count++;
		syscall(SYS_tgkill, getpid(), id, ROLL_SIGNAL);
	}
}

static bool all_have_answered(void)
{
	for (size_t i = 0; i < roll.count; i++)
		if (roll.lines[i].state < ANSWERED)
			return false;
	return true;
}

static bool any_other_is_busy(void)
{
	for (size_t i = 1; i < roll.count; i++)
		if (task_is_busy(roll.lines[i].id))
			return true;
	return false;
}

// Until it stops, a thread can make more. One that sleeps through the signal never will answer.
static void call_until_settled(void)
{
	uint64_t deadline = kernel_milliseconds() + PATIENCE_MS;
	unsigned pause = FIRST_PAUSE_MICROSECONDS, quiet = 0;
	while (quiet < QUIET_ROUNDS && kernel_milliseconds() < deadline) {
		bool settled = all_have_answered();
		size_t known = roll.count;
		call_newcomers();
		if (settled && roll.count == known)
			return;
		kernel_sleep(pause);
		if (pause < LONGEST_PAUSE_MICROSECONDS)
			pause *= 2;
		else
			quiet = roll.count > known || any_other_is_busy() ? 0 : quiet + 1;
	}
}

// The kernel tells where a sleeping thread is. An emulator's own threads have no stack that we see.
static bool describe_absentee(struct capture_thread *thread, uint32_t id)
{
	uintptr_t sp, pc;
	if (!task_whereabouts(id, &sp, &pc) || !own_memory_is_readable(sp))
		return false;
	thread->id = id;
	task_name(id, thread->name);
	registers_from_pointers(thread, sp, pc);
	return true;
}

static struct roll close_roll(struct signal_event event)
{
	struct roll taken = { .threads = roll.threads, .cause = event };
	for (size_t i = 0; i < roll.count; i++) {
		struct line *line = &roll.lines[i];
		bool absent = claim(line, GIVEN_UP);
		for (int waited = 0; line->state == ANSWERING && waited < PATIENCE_MS; waited++)
			kernel_sleep(1000);
		if (absent ? !describe_absentee(&roll.threads[i], line->id)
			   : line->state != ANSWERED)
			continue;
		if (line->cause) {
			taken.culprit = taken.count;
			taken.cause = *line->cause;
		}
		roll.threads[taken.count++] = roll.threads[i];
	}
	return taken;
}

struct roll roll_of_one(struct signal_event event, struct capture_thread *self)
{
	describe_self(self, event.context);
	return (struct roll){ .threads = self, .count = 1, .cause = event };
}

struct roll roll_call_take(struct signal_event event, struct capture_thread *self)
{
	if (AnnotateIgnoreWritesBegin)
		AnnotateIgnoreWritesBegin(__FILE__, __LINE__); // which covers reads too
	struct roll taken = roll_of_one(event, self);
	int tasks = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	folder_reader_init(&roll.tasks, tasks);
	if (make_room()) {
		roll.echoed = signal_event_is_own_kill(event) ? event.number : 0;
		roll.threads[0] = *self;
		roll.lines[0].id = self->id;
		roll.lines[0].state = ANSWERED;
		roll.count = 1;
		install_handler();
		call_until_settled();
		taken = close_roll(event);
	}
	close(tasks);
	return taken;
}
