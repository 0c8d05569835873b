// old_kernel ERRNO FEATURE COMMAND...: runs a command for which "seccomp" or "landlock" fails.
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	uint32_t refusal = SCMP_ACT_ERRNO(strtoul(argv[1], NULL, 10));
	if (strcmp(argv[2], "seccomp") == 0) {
		seccomp_rule_add(filter, refusal, SCMP_SYS(seccomp), 0);
		seccomp_rule_add(filter, refusal, SCMP_SYS(prctl), 1,
				 SCMP_A0(SCMP_CMP_EQ, PR_SET_SECCOMP));
	} else {
		seccomp_rule_add(filter, refusal, SCMP_SYS(landlock_create_ruleset), 0);
	}
	if (seccomp_load(filter) == 0)
		execv(argv[3], argv + 3);
	return 1;
}
