// amd64 code whose table is wrong at exactly one instruction, for the oracle to catch.
void miscounted(void);

__asm__(".text\n"
	".type miscounted, @function\n"
	"miscounted:\n"
	"	.cfi_startproc\n"
	"	push $1\n"
	"	pop %rax\n" // no row tells of the push
	"	ret\n"
	"	.cfi_endproc\n"
	".size miscounted, . - miscounted\n");

int main(void)
{
	miscounted();
	return 0;
}
