#include "clients/capture/cpu.h"

#if defined(__aarch64__)

#include <signal.h>

#define ARCHITECTURE_ARM64 12
#define HAS_CONTROL_AND_INTEGERS 0x400003
#define HAS_FLOATING_POINT 0x400004

_Static_assert(sizeof(struct cpu_context) == 912, "the size of an arm64 context");

void cpu_describe(struct md_system_info *info)
{
	info->architecture = ARCHITECTURE_ARM64;
}

void cpu_context_from_regsets(struct cpu_context *context, const struct user_regs_struct *general,
			      const elf_fpregset_t *floating)
{
	*context = (struct cpu_context){
		.flags = HAS_CONTROL_AND_INTEGERS,
		.cpsr = (uint32_t)general->pstate,
		.sp = general->sp,
		.pc = general->pc,
	};
	memcpy(context->x, general->regs, sizeof context->x);
	if (floating) {
		context->flags |= HAS_FLOATING_POINT;
		context->fpcr = floating->fpcr;
		context->fpsr = floating->fpsr;
		memcpy(context->v, floating->vregs, sizeof context->v);
	}
}

bool cpu_parse_signal_frame(const ucontext_t *frame, uint64_t address, struct interruption *at)
{
	*at = (struct interruption){ frame->uc_mcontext.pc, frame->uc_mcontext.sp };
	// The vector registers are always the first of the records that follow the general ones.
	struct _aarch64_ctx first;
	memcpy(&first, frame->uc_mcontext.__reserved, sizeof first);
	return address % 16 == 0 && first.magic == FPSIMD_MAGIC &&
	       first.size == sizeof(struct fpsimd_context);
}

#endif
