// Stepping through qemu-user's gdb stub, which needs help in three places.
//
// A step into a system call or a signal handler runs one instruction too many, so those are run to
// a breakpoint instead.
//
// A step may break the reservation between a load-linked and its store-conditional, and the loop
// around them then never ends. Once it has gone round in vain, it is run until it leaves.
//
// The stub stops no thread but the one that reports, and two that report at once garble the
// protocol. So of each two clones, the first is followed in the parent, which shows the parent's
// way out of the system call. The second is followed in the child, caught by breakpoints everywhere
// off that way. The thread that is not followed runs until it ends or sleeps.
#include "tests/oracle/child.h"
#include "tests/oracle/fail.h"
#include "tests/oracle/remote.h"
#include "tests/oracle/stepper.h"

#include <glob.h>
#include <sys/wait.h>
#include <unistd.h>

#define GDB_SIGTRAP 5
#define BASE_OF_32_BIT_GUESTS (4 * GIB)
#define LIMIT_OF_64_BIT_GUESTS (UINT64_C(1) << 40) // qemu itself lies above
#define NEARBY 128				   // bytes of code
#define LONGEST_ATOMIC_LOOP 16			   // instructions

struct emulator {
	struct stepper stepper;
	struct remote remote;
	uint64_t handler;
	unsigned long thread, pending_signal;
	bool has_exited;
	address_list breakpoints;

	unsigned clones;
	uint64_t clone_address;
	address_list parents_way;

	struct context recent[LONGEST_ATOMIC_LOOP]; // a ring, of the steps since any breakpoint
	size_t recent_count;
};

static uint8_t hex_byte(const char *text)
{
	unsigned byte = 0;
	for (size_t i = 0; i < 2; i++)
		byte = byte << 4 | (unsigned)(text[i] <= '9' ? text[i] - '0' : text[i] - 'a' + 10);
	return (uint8_t)byte;
}

static void read_context(struct emulator *e)
{
	const struct guest *guest = e->stepper.guest;
	const char *hex = remote_ask(&e->remote, "g");
	uint8_t saved[512];
	size_t size = min_u64(strlen(hex) / 2, sizeof saved);
	for (size_t i = 0; i < size; i++)
		saved[i] = hex_byte(hex + 2 * i);
	struct cursor c = cursor_over((struct bytes){ saved, size }, guest->program.big_endian);
	for (const struct gdb_run *run = guest->cpu->gdb; run->count; run++) {
		cursor_seek(&c, run->offset);
		for (size_t i = 0; i < run->count; i++)
			e->stepper.context.word[run->first_word + i] = cursor_uint(&c, run->width);
	}
	if (c.failed)
		fail("the gdb stub gave only %zu bytes of registers", size);
}

// Each takes a packet of its own, so they are read only when they may have changed.
static void read_floats(struct emulator *e)
{
	size_t first = e->stepper.guest->cpu->gdb_first_float;
	for (size_t i = 0; first && !e->has_exited && i < COUNT_OF(e->stepper.context.floats); i++)
		e->stepper.context.floats[i] =
			strtoull(remote_ask(&e->remote, "p%zx", first + i), NULL, 16);
}

static void take_stop(struct emulator *e, const char *reply)
{
	const char *thread = strstr(reply, "thread:");
	e->has_exited = reply[0] == 'W' || reply[0] == 'X';
	if (e->has_exited)
		return;
	if (reply[0] != 'T' || !thread)
		fail("the gdb stub stopped with \"%s\"", reply);
	e->thread = strtoul(thread + strlen("thread:"), NULL, 16);
	e->pending_signal = hex_byte(reply + 1) == GDB_SIGTRAP ? 0 : hex_byte(reply + 1);
	read_context(e);
}

static void break_at(struct emulator *e, uint64_t address)
{
	if (strcmp(remote_ask(&e->remote, "Z0,%jx,4", (uintmax_t)address), "OK") != 0)
		fail("the gdb stub refused a breakpoint at %#jx", (uintmax_t)address);
	vector_push(&e->breakpoints, address);
}

// qemu patches no code, so a breakpoint inside an instruction is harmless.
static void break_off_the_way(struct emulator *e, const address_list *way)
{
	const struct cpu *cpu = e->stepper.guest->cpu;
	uint64_t pc = stepper_pc(&e->stepper);
	for (uint64_t address = pc + 2; address < pc + NEARBY; address += 2) {
		bool is_on_the_way = false;
		vector_each(visited, way)
			is_on_the_way |= address - *visited <= cpu->delay_slot;
		if (!is_on_the_way)
			break_at(e, address);
	}
}

static void run_to_breakpoint(struct emulator *e)
{
	take_stop(e, e->pending_signal ? remote_ask(&e->remote, "C%02lx", e->pending_signal)
				       : remote_ask(&e->remote, "c"));
	vector_each(address, &e->breakpoints)
		if (!e->has_exited)
			remote_ask(&e->remote, "z0,%jx,4", (uintmax_t)*address);
	e->breakpoints.count = e->recent_count = 0;
	read_floats(e);
}

static bool all_threads_sleep(pid_t pid)
{
	char text[512];
	glob_t found;
	snprintf(text, sizeof text, "/proc/%d/task/*/stat", pid);
	if (glob(text, 0, NULL, &found) != 0)
		fail("qemu is gone");
	bool asleep = true;
	for (size_t i = 0; asleep && i < found.gl_pathc; i++) {
		FILE *status = fopen(found.gl_pathv[i], "re");
		asleep = status && fgets(text, sizeof text, status) && strstr(text, ") S ");
		if (status)
			fclose(status);
	}
	globfree(&found);
	return asleep;
}

// One look could miss a thread that woke another and then slept.
static void await_quiet(pid_t pid)
{
	for (int quiet_looks = 0; quiet_looks < 3; usleep(1000))
		quiet_looks = all_threads_sleep(pid) ? quiet_looks + 1 : 0;
}

static enum event step_through_clone(struct emulator *e, uint64_t next)
{
	bool follows_child = e->clones++ % 2;
	if (follows_child) {
		break_off_the_way(e, &e->parents_way);
		run_to_breakpoint(e);
	} else {
		e->clone_address = stepper_pc(&e->stepper);
		vector_push(&e->parents_way, next);
		take_stop(e, remote_ask(&e->remote, "s"));
	}
	await_quiet(e->stepper.guest->pid);
	return follows_child ? EVENT_CHILD : EVENT_CLONED;
}

// sigreturn comes out at one of `returns`, and so does the parent when its thread exits.
static enum event step_through_system_call(struct emulator *e, uint64_t next,
					   const address_list *returns)
{
	unsigned long thread = e->thread;
	break_at(e, next);
	do {
		vector_each(address, returns)
			if (*address != stepper_pc(&e->stepper))
				break_at(e, *address);
		run_to_breakpoint(e);
		// The parent may have slept in the very instruction that ended its thread.
	} while (!e->has_exited && e->thread != thread && stepper_pc(&e->stepper) == next);
	if (e->has_exited) {
		int status;
		remote_deinit(&e->remote); // qemu waits for an acknowledgement or for this
		waitpid(e->stepper.guest->pid, &status, 0);
		child_require_success(status);
		return EVENT_EXITED;
	}
	return e->thread == thread ? EVENT_STEPPED : EVENT_PARENT;
}

// If the registers are just as they were a few steps ago, lists the addresses in between.
static bool goes_round_in_vain(const struct emulator *e, address_list *loop)
{
	const struct context *now = &e->stepper.context;
	for (size_t age = 1; age <= min_u64(e->recent_count, LONGEST_ATOMIC_LOOP); age++) {
		const struct context *then =
			&e->recent[(e->recent_count - age) % LONGEST_ATOMIC_LOOP];
		uint64_t pc = then->word[e->stepper.guest->cpu->pc];
		if (pc - stepper_pc(&e->stepper) >= NEARBY)
			return false;
		vector_push(loop, pc);
		if (age > 1 && memcmp(then, now, sizeof *now) == 0)
			return true;
	}
	return false;
}

static void step_one_instruction(struct emulator *e, unsigned size)
{
	uint64_t pc = stepper_pc(&e->stepper), slot = e->stepper.guest->cpu->delay_slot;
	address_list loop = { 0 };
	if (goes_round_in_vain(e, &loop)) {
		break_off_the_way(e, &loop);
		run_to_breakpoint(e);
	} else {
		e->recent[e->recent_count++ % LONGEST_ATOMIC_LOOP] = e->stepper.context;
		take_stop(e, remote_ask(&e->remote, "s"));
		// qemu stops in a delay slot, where Linux never reports a pc.
		if (slot && size > slot && stepper_pc(&e->stepper) == pc + size - slot)
			take_stop(e, remote_ask(&e->remote, "s"));
	}
	vector_deinit(&loop);
}

static enum event step(struct stepper *stepper, const address_list *returns)
{
	struct emulator *e = (struct emulator *)stepper;
	uint64_t pc = stepper_pc(stepper);
	if (e->has_exited)
		fail("the program ended at %#jx, with no system call", (uintmax_t)pc);
	if (e->pending_signal) {
		break_at(e, e->handler);
		run_to_breakpoint(e);
		return EVENT_HANDLER;
	}
	if (e->clones % 2 && pc - e->clone_address < NEARBY)
		vector_push(&e->parents_way, pc);

	struct instruction instruction = guest_instruction(stepper->guest, &stepper->context);
	if (!instruction.is_system_call) {
		step_one_instruction(e, instruction.size);
		if (instruction.may_write_floats)
			read_floats(e);
		return EVENT_STEPPED;
	}
	if (instruction.number == stepper->guest->cpu->clone_number)
		return step_through_clone(e, pc + instruction.size);
	return step_through_system_call(e, pc + instruction.size, returns);
}

static void run_to(struct stepper *stepper, uint64_t address)
{
	struct emulator *e = (struct emulator *)stepper;
	break_at(e, address);
	run_to_breakpoint(e);
	if (e->has_exited || stepper_pc(stepper) != address)
		fail("the program did not reach %#jx", (uintmax_t)address);
}

static void destroy(struct stepper *stepper)
{
	struct emulator *e = (struct emulator *)stepper;
	vector_deinit(&e->breakpoints);
	vector_deinit(&e->parents_way);
	free(e);
}

static pid_t start_qemu(struct guest *guest, char **command, const char *qemu, const char *sysroot,
			const char *socket)
{
	bool is_32_bit = guest->cpu->word_size == 4;
	guest->host_base = is_32_bit ? BASE_OF_32_BIT_GUESTS : 0;
	guest->limit = is_32_bit ? 4 * GIB : LIMIT_OF_64_BIT_GUESTS;
	const char *base = arena_printf(&guest->arena, "%#jx", (uintmax_t)guest->host_base);
	const char *options[] = { qemu, "-L", sysroot, "-g", socket, "-B", base };

	VECTOR(const char *) words = { 0 };
	for (size_t i = 0; i < COUNT_OF(options) - (is_32_bit ? 0 : 2); i++)
		vector_push(&words, options[i]);
	do
		vector_push(&words, *command);
	while (*command++);
	pid_t pid = child_start((char **)words.items, false);
	vector_deinit(&words);
	return pid;
}

struct stepper *qemu_stepper_create(struct guest *guest, char **command, const char *qemu,
				    const char *sysroot)
{
	char folder[] = P_tmpdir "/oracle-XXXXXX";
	struct emulator *e = calloc(1, sizeof *e);
	if (!e || !mkdtemp(folder))
		fail("cannot prepare for qemu: %m");
	e->stepper = (struct stepper){
		.guest = guest, .step = step, .run_to = run_to, .destroy = destroy
	};
	const char *socket = arena_printf(&guest->arena, "%s/stub", folder);
	pid_t pid = start_qemu(guest, command, qemu, sysroot, socket);
	remote_init(&e->remote, socket, pid);
	unlink(socket);
	rmdir(folder);

	// Having been asked for this, the stub leaves obsolete registers out of `g`.
	remote_ask(&e->remote, "qXfer:features:read:target.xml:0,400");
	take_stop(e, remote_ask(&e->remote, "?"));
	guest_attach(guest, pid, stepper_sp(&e->stepper));
	e->handler = guest_function(guest, "on_signal");
	return &e->stepper;
}
