#include "tests/oracle/child.h"

#include "tests/oracle/fail.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

// glibc picks its string functions and its resolver by processor. These leave it the same choice on
// any.
static char same_everywhere[] =
	"GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW,-AVX2,-AVX,-FMA,-FMA4,-ERMS,"
	"-RTM,-AVX_Fast_Unaligned_Load,-Fast_Unaligned_Load,-Fast_Unaligned_Copy,-Fast_Rep_String,"
	"-Fast_Copy_Backward,-Slow_BSF,-Slow_SSE4_2,-Prefer_PMINUB_for_stringop,-XSAVEC,-XSAVE";

pid_t child_start(char **command, bool is_traced)
{
	pid_t pid = fork();
	if (pid < 0)
		fail("fork: %m");
	if (pid > 0)
		return pid;
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
	    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO) >= 0 &&
	    (!is_traced || ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0))
		execvpe(command[0], command,
			(char *[]){ is_traced ? same_everywhere : NULL, NULL });
	fprintf(stderr, "oracle: cannot start %s: %m\n", command[0]);
	_exit(127);
}

void child_require_success(int status)
{
	if (WIFSIGNALED(status))
		fail("the program was killed by signal %d", WTERMSIG(status));
	if (WEXITSTATUS(status) != 0)
		fail("the program exited with status %d", WEXITSTATUS(status));
}
