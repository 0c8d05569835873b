// amd64 code whose table is wrong at exactly one instruction, for the oracle to catch.
void miscounted(void);

__asm__(".text\n"
	".type miscounted, @function\n"
	"miscounted:\n"
	"	.cfi_startproc\n"
	"	push $1\n"
	"	.cfi_adjust_cfa_offset 16\n" // it is 8
	"	pop %rax\n"
	"	.cfi_adjust_cfa_offset -16\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size miscounted, . - miscounted\n");

int main(void)
{
	miscounted();
	return 0;
}
