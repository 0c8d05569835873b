// Each CPU names three registers, and gives the two sets in the order in which ptrace would.
#include "clients/capture/library/registers.h"

#include <pthread.h>

static void set_general(struct capture_registers *to, size_t first, const void *words, size_t count)
{
	memcpy(to->general + first * sizeof(long), words, count * sizeof(long));
}

static void set_floating(struct capture_registers *to, size_t at, const void *bytes, size_t size)
{
	memcpy(to->floating + at, bytes, size);
	to->has_floating = true;
}

#if defined(__x86_64__) && defined(__LP64__)

#define STACK_POINTER(m) (m).gregs[REG_RSP]
#define LINK_REGISTER(m) 0
#define THREAD_POINTER() pthread_self()
#define FXSAVE_SIZE 512

static void convert(struct capture_registers *to, const ucontext_t *context)
{
	const greg_t *r = context->uc_mcontext.gregs;
	greg_t cs = r[REG_CSGSFS] & 0xffff, ss = r[REG_CSGSFS] >> 48 & 0xffff, no_syscall = -1;
	greg_t general[] = {
		r[REG_R15], r[REG_R14],
		r[REG_R13], r[REG_R12],
		r[REG_RBP], r[REG_RBX],
		r[REG_R11], r[REG_R10],
		r[REG_R9],  r[REG_R8],
		r[REG_RAX], r[REG_RCX],
		r[REG_RDX], r[REG_RSI],
		r[REG_RDI], no_syscall,
		r[REG_RIP], cs,
		r[REG_EFL], r[REG_RSP],
		ss,	    (greg_t)THREAD_POINTER(),
	};
	set_general(to, 0, general, COUNT_OF(general));
	if (context->uc_mcontext.fpregs)
		set_floating(to, 0, context->uc_mcontext.fpregs, FXSAVE_SIZE);
}

#elif defined(__i386__)

#define STACK_POINTER(m) (m).gregs[REG_ESP]
#define LINK_REGISTER(m) 0
#define THREAD_POINTER() pthread_self()
#define FSAVE_SIZE 108

static void convert(struct capture_registers *to, const ucontext_t *context)
{
	const greg_t *r = context->uc_mcontext.gregs;
	greg_t no_syscall = -1;
	greg_t general[] = {
		r[REG_EBX], r[REG_ECX], r[REG_EDX], r[REG_ESI], r[REG_EDI], r[REG_EBP],
		r[REG_EAX], r[REG_DS],	r[REG_ES],  r[REG_FS],	r[REG_GS],  no_syscall,
		r[REG_EIP], r[REG_CS],	r[REG_EFL], r[REG_ESP], r[REG_SS],
	};
	set_general(to, 0, general, COUNT_OF(general));
	if (context->uc_mcontext.fpregs)
		set_floating(to, 0, context->uc_mcontext.fpregs, FSAVE_SIZE);
}

#elif defined(__aarch64__)

#define STACK_POINTER(m) (m).sp
#define LINK_REGISTER(m) (m).regs[30]
#define THREAD_POINTER() __builtin_thread_pointer()

static void convert(struct capture_registers *to, const ucontext_t *context)
{
	const mcontext_t *m = &context->uc_mcontext;
	set_general(to, 0, m->regs, 31);
	set_general(to, 31, (unsigned long[]){ m->sp, m->pc, m->pstate }, 3);
	// The first of the records that follow: magic and size, fpsr and fpcr, v0 to v31.
	const uint8_t *record = (const uint8_t *)m->__reserved;
	set_floating(to, 0, record + 16, 32 * 16);
	set_floating(to, 32 * 16, record + 8, 8);
}

#elif defined(__arm__)

#define STACK_POINTER(m) (m).arm_sp
#define LINK_REGISTER(m) (m).arm_lr
#define THREAD_POINTER() __builtin_thread_pointer()
#define VFP_MAGIC 0x56465001
#define VFP_SIZE 260 // d0 to d31, and fpscr

static void convert(struct capture_registers *to, const ucontext_t *context)
{
	const uint8_t *m = (const uint8_t *)&context->uc_mcontext;
	set_general(to, 0, m + offsetof(mcontext_t, arm_r0), 17); // r0 to r15, and cpsr
	// A record for each coprocessor, if there is any, headed by its magic and its size.
	const uint8_t *records = (const uint8_t *)context->uc_regspace;
	uint32_t head[2];
	for (size_t at = 0; at + sizeof head + VFP_SIZE <= sizeof context->uc_regspace;
	     at += head[1]) {
		memcpy(head, records + at, sizeof head);
		if (head[0] == VFP_MAGIC)
			set_floating(to, 0, records + at + sizeof head, VFP_SIZE);
		if (head[0] == 0 || head[1] == 0)
			break;
	}
}

#elif defined(__mips__) && _MIPS_SIM != _ABIN32

#define STACK_POINTER(m) (m).gregs[29]
#define LINK_REGISTER(m) (m).gregs[31]
#define THREAD_POINTER() __builtin_thread_pointer()
#define FIRST_GENERAL (sizeof(long) == 4 ? 6 : 0) // o32's set starts with room for arguments

// A signal frame has 64 bits for each register, whatever the CPU has.
static void convert(struct capture_registers *to, const ucontext_t *context)
{
	const mcontext_t *m = &context->uc_mcontext;
	unsigned long general[35] = { [32] = m->mdlo, m->mdhi, m->pc };
	for (size_t i = 0; i < 32; i++)
		general[i] = m->gregs[i];
	set_general(to, FIRST_GENERAL, general, COUNT_OF(general));
	if (m->used_math) {
		set_floating(to, 0, &m->fpregs, 32 * 8);
		set_floating(to, 32 * 8, &m->fpc_csr, 4);
	}
}

#else
#error "libunspool-capture runs on amd64, x86, arm64, arm and mips"
#endif

uintptr_t registers_stack_pointer(const ucontext_t *context)
{
	return (uintptr_t)STACK_POINTER(context->uc_mcontext);
}

uintptr_t registers_link(const ucontext_t *context)
{
	(void)context;
	return (uintptr_t)LINK_REGISTER(context->uc_mcontext);
}

void registers_from_context(struct capture_thread *thread, const ucontext_t *context)
{
	thread->thread_pointer = (uintptr_t)THREAD_POINTER();
	convert(&thread->registers, context);
}

void registers_from_pointers(struct capture_thread *thread, uintptr_t sp, uintptr_t pc)
{
	const struct cpu_layout *layout = capture_cpu_of_host()->layout;
	set_general(&thread->registers, layout->sp_at / sizeof(long), &sp, 1);
	set_general(&thread->registers, layout->pc_at / sizeof(long), &pc, 1);
}
