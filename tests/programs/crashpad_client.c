// Crashes under Crashpad's handler, speaking just enough of its protocol to be dumped.
//
// Usage: crashpad_client HANDLER [ARGUMENT]...
// The handler is to be told --initial-client-fd=3. It lives as long as its client does, so after
// the dump this waits for standard input to close.
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define HANDLER_FD 3

// The layouts are those of util/linux/exception_handler_protocol.h in Crashpad.
struct exception_information {
	uint64_t siginfo_address, context_address, thread_id;
};

struct dump_request {
	int32_t version;
	uint32_t type;
	uint64_t stack_address;
	uint64_t exception_address, sanitization_address, crash_loop_before;
};

struct handler_message {
	uint32_t type;
	int32_t pid;
};

enum {
	PROTOCOL_VERSION = 1,
	REQUEST_DUMP = 1,
	MESSAGE_SET_PTRACER = 2,
};

static int handler_socket;
static int *volatile nowhere = (int *)0x45;
static volatile int sink;

static void request_dump(int number, siginfo_t *info, void *context)
{
	struct exception_information exception = {
		.siginfo_address = (uintptr_t)info,
		.context_address = (uintptr_t)context,
		.thread_id = (uint64_t)gettid(),
	};
	struct dump_request request = {
		.version = PROTOCOL_VERSION,
		.type = REQUEST_DUMP,
		.stack_address = (uintptr_t)&exception,
		.exception_address = (uintptr_t)&exception,
	};
	send(handler_socket, &request, sizeof request, MSG_NOSIGNAL);
	struct handler_message message;
	while (recv(handler_socket, &message, sizeof message, 0) == sizeof message &&
	       message.type == MESSAGE_SET_PTRACER) {
		prctl(PR_SET_PTRACER, message.pid);
		send(handler_socket, &(int32_t){ 0 }, sizeof(int32_t), MSG_NOSIGNAL);
	}
	for (char ignored; read(STDIN_FILENO, &ignored, 1) > 0;)
		continue;
	_exit(128 + number);
}

static int start_handler(char **command)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return -1;
	// The handler learns who its client is from the credentials on the request.
	setsockopt(ends[1], SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int));
	posix_spawn_file_actions_t files;
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, ends[1], HANDLER_FD);
	pid_t handler;
	if (posix_spawn(&handler, command[0], &files, NULL, command, environ) != 0)
		return -1;
	close(ends[1]);
	prctl(PR_SET_PTRACER, handler);
	return ends[0];
}

KEEP static void store_cell(int value)
{
	*nowhere = value; // @store_cell
	sink++;
}

KEEP static void fill_table(int value)
{
	store_cell(value); // @fill_table
	sink++;
}

int main(int argc, char **argv)
{
	if (argc < 2 || (handler_socket = start_handler(argv + 1)) < 0)
		return 1;
	struct sigaction action = { .sa_sigaction = request_dump, .sa_flags = SA_SIGINFO };
	sigaction(SIGSEGV, &action, NULL);
	fill_table(argc); // @main
	return sink;
}
