// The oracle: steps a program from its entry point to its exit, and at each instruction compares
// Unspool's walk of a snapshot with a shadow call stack. docs/accuracy.md gives the method.
#include "tests/oracle/fail.h"
#include "tests/oracle/judge.h"
#include "tests/oracle/stepper.h"

struct session {
	struct stepper *stepper;
	struct judge judge;
	struct shadow shadow, parent; // `parent` is empty unless a second thread is being followed
	address_list returns;

	bool is_brisk;
	struct interner calls;	 // each a call site and a callee
	VECTOR(bool) is_routine; // for each of those, whether it has been seen simply to return
};

static bool *is_routine(struct session *s, const struct caller *caller)
{
	uint64_t key[] = { caller->pc, caller->callee };
	uint32_t number = intern(&s->calls, (struct bytes){ (const uint8_t *)key, sizeof key });
	if (number == s->is_routine.count && !vector_push(&s->is_routine, false))
		fail("out of memory");
	return &s->is_routine.items[number];
}

static enum event step(struct session *s)
{
	s->returns.count = 0;
	vector_each(caller, &s->shadow.callers)
		vector_push(&s->returns, caller->pc);
	vector_each(caller, &s->parent.callers)
		vector_push(&s->returns, caller->pc);
	return s->stepper->step(s->stepper, &s->returns);
}

static void finish_call(struct session *s)
{
	struct caller caller = s->shadow.callers.items[--s->shadow.callers.count];
	s->stepper->run_to(s->stepper, caller.pc);
	while (stepper_sp(s->stepper) < caller.sp) { // a recursive call got there first
		step(s);
		s->stepper->run_to(s->stepper, caller.pc);
	}
}

static void follow_instruction(struct session *s, const struct context *before)
{
	const struct context *after = &s->stepper->context;
	struct caller left;
	enum move move = shadow_step(&s->shadow, s->stepper->guest, before, after, &left);
	s->judge.moves[move]++;
	if (move == MOVE_JUMP)
		judge_landing(&s->judge, after, &s->shadow);
	else if (move == MOVE_RETURN)
		*is_routine(s, &left) = !left.is_eventful;
	else if (move == MOVE_CALL && s->is_brisk &&
		 *is_routine(s, vector_last(&s->shadow.callers)))
		finish_call(s);
}

// Returns false when the program has ended.
static bool advance(struct session *s)
{
	struct stepper *stepper = s->stepper;
	struct context before = stepper->context;
	switch (step(s)) {
	case EVENT_EXITED:
		return false;
	case EVENT_STEPPED:
		follow_instruction(s, &before);
		return true;
	case EVENT_HANDLER:
		s->judge.signals++;
		shadow_enter_handler(&s->shadow, stepper->guest, &before, &stepper->context);
		break;
	case EVENT_CLONED:
		shadow_mark_eventful(&s->shadow);
		break;
	case EVENT_CHILD:
		s->judge.threads++;
		shadow_mark_eventful(&s->shadow);
		s->parent = s->shadow;
		s->shadow = (struct shadow){ 0 };
		break;
	case EVENT_PARENT:
		shadow_deinit(&s->shadow);
		s->shadow = s->parent;
		s->parent = (struct shadow){ 0 };
		shadow_catch_up(&s->shadow, stepper_pc(stepper), stepper_sp(stepper));
		break;
	}
	guest_read_regions(stepper->guest);
	return true;
}

static void session_deinit(struct session *s)
{
	s->stepper->destroy(s->stepper);
	shadow_deinit(&s->shadow);
	vector_deinit(&s->returns);
	vector_deinit(&s->is_routine);
	interner_deinit(&s->calls);
}

int main(int argc, char **argv)
{
	struct session s = { 0 };
	struct keeping *keeping = &s.judge.keeping;
	const char *qemu = NULL, *sysroot = "/", *only_source = NULL, *sample = "0";
	string_list symbol_files = { 0 };
	const struct option_spec options[] = {
		{ "qemu", "PROGRAM", "run under this emulator, not ptrace", .text = &qemu },
		{ "sysroot", "DIR", "where the emulator finds libraries", .text = &sysroot },
		{ "brisk", NULL, "do not step again through a call that has returned before",
		  .flag = &s.is_brisk },
		{ "only", "TABLE", "walk by this kind of table alone, or by none",
		  .text = &only_source },
		{ "symbols", "FILE", "another file for a module", .list = &symbol_files },
		{ "folder", "DIR", "where to keep snapshots", .text = &keeping->folder },
		{ "keep", "MODULE+OFFSET", "keep the snapshot taken there",
		  .text = &keeping->place },
		{ "sample", "N", "keep the snapshot of every Nth distinct address",
		  .text = &sample },
		{ 0 },
	};
	const struct usage usage = {
		.command = "oracle",
		.operands = "PROGRAM [ARGUMENT]...",
		.about = "Checks Unspool's walk at every instruction of a program.",
		.options = options,
		.min_operands = 1,
		.max_operands = SIZE_MAX,
		.operands_end_options = true,
	};
	char **command = argv + options_parse(&usage, argc, argv);
	keeping->sample = strtoul(sample, NULL, 10);

	struct guest guest;
	guest_init(&guest, command[0]);
	s.stepper = qemu ? qemu_stepper_create(&guest, command, qemu, sysroot)
			 : ptrace_stepper_create(&guest, command);
	// Here the libraries are loaded, and the stack is empty again.
	s.stepper->run_to(s.stepper, guest_entry(&guest));
	guest_find_images(&guest);

	struct subject subject;
	subject_init(&subject, &guest, &symbol_files, only_source);
	s.judge.subject = &subject;
	do
		judge_instruction(&s.judge, &guest, &s.stepper->context, &s.shadow);
	while (advance(&s));
	judge_finish(&s.judge);

	session_deinit(&s);
	subject_deinit(&subject);
	guest_deinit(&guest);
	vector_deinit(&symbol_files);
	return EXIT_DONE;
}
