#include "base/child.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static int status_of(const char *const *argv, unsigned seconds)
{
	int nothing = open("/dev/null", O_RDWR), status = 0;
	pid_t pid;
	struct error err;
	assert_true(child_start(argv, (int[]){ nothing, nothing, nothing }, seconds, &pid, &err));
	assert_true(child_wait(pid, &status, &err));
	close(nothing);
	return status;
}

TEST(a_child_is_stopped_on_time_whatever_its_parent_does_with_alarms)
{
	sigset_t alarms;
	sigemptyset(&alarms);
	sigaddset(&alarms, SIGALRM);
	sigprocmask(SIG_BLOCK, &alarms, NULL);
	signal(SIGALRM, SIG_IGN);
	int status = status_of((const char *[]){ "/bin/sleep", "60", NULL }, 1);
	assert_true(WIFSIGNALED(status));
	assert_int_equal(WTERMSIG(status), SIGALRM);
}

TEST(a_child_has_only_three_descriptors)
{
	assert_int_equal(dup2(STDERR_FILENO, 9), 9);
	const char *argv[] = { "/bin/sh", "-c", "test -e /dev/fd/2 && ! test -e /dev/fd/9", NULL };
	assert_int_equal(status_of(argv, 60), 0);
	close(9);
}

TEST(a_program_that_is_not_there)
{
	int status = status_of((const char *[]){ "/dev/null/program", NULL }, 60);
	assert_int_equal(WEXITSTATUS(status), CHILD_CANNOT_RUN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_child_is_stopped_on_time_whatever_its_parent_does_with_alarms),
		cmocka_unit_test(a_child_has_only_three_descriptors),
		cmocka_unit_test(a_program_that_is_not_there),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
