#include "clients/capture/cpu.h"

#if defined(__x86_64__)

#include <cpuid.h>

#define ARCHITECTURE_AMD64 9
#define HAS_CONTROL_INTEGERS_AND_SEGMENTS 0x100007
#define HAS_FLOATING_POINT 0x100008
#define USER_CODE_SEGMENT 0x33

_Static_assert(sizeof(struct cpu_context) == 1232, "the size of an amd64 context");

void cpu_describe(struct md_system_info *info)
{
	info->architecture = ARCHITECTURE_AMD64;
	uint32_t highest, vendor[3], version, brand, more_features, features;
	__cpuid(0, highest, vendor[0], vendor[2], vendor[1]);
	__cpuid(1, version, brand, more_features, features);
	uint32_t family = (version >> 8 & 0xf) + (version >> 20 & 0xff);
	uint32_t model = (version >> 4 & 0xf) | (version >> 12 & 0xf0);
	info->cpu_level = (uint16_t)family;
	info->cpu_revision = (uint16_t)(model << 8 | (version & 0xf));
	uint32_t details[] = { vendor[0], vendor[1], vendor[2], version, features, 0 };
	memcpy(info->cpu_details, details, sizeof details);
}

void cpu_context_from_regsets(struct cpu_context *context, const struct user_regs_struct *general,
			      const elf_fpregset_t *floating)
{
	*context = (struct cpu_context){
		.flags = HAS_CONTROL_INTEGERS_AND_SEGMENTS,
		.cs = (uint16_t)general->cs,
		.ds = (uint16_t)general->ds,
		.es = (uint16_t)general->es,
		.fs = (uint16_t)general->fs,
		.gs = (uint16_t)general->gs,
		.ss = (uint16_t)general->ss,
		.eflags = (uint32_t)general->eflags,
		.rax = general->rax,
		.rcx = general->rcx,
		.rdx = general->rdx,
		.rbx = general->rbx,
		.sp = general->rsp,
		.rbp = general->rbp,
		.rsi = general->rsi,
		.rdi = general->rdi,
		.r8 = general->r8,
		.r9 = general->r9,
		.r10 = general->r10,
		.r11 = general->r11,
		.r12 = general->r12,
		.r13 = general->r13,
		.r14 = general->r14,
		.r15 = general->r15,
		.pc = general->rip,
	};
	if (floating) {
		context->flags |= HAS_FLOATING_POINT;
		context->mxcsr = floating->mxcsr;
		memcpy(context->fxsave, floating, sizeof context->fxsave);
	}
}

bool cpu_parse_signal_frame(const ucontext_t *frame, uint64_t address, struct interruption *at)
{
	const greg_t *saved = frame->uc_mcontext.gregs;
	*at = (struct interruption){ (uint64_t)saved[REG_RIP], (uint64_t)saved[REG_RSP] };
	// The floating-point state follows the frame closely, and the frame points at it.
	uint64_t distance = (uintptr_t)frame->uc_mcontext.fpregs - address;
	return (saved[REG_CSGSFS] & 0xffff) == USER_CODE_SEGMENT && distance < KIB;
}

#endif
