// Calls the library's functions from C++: `captured_api CASE SPOOL`.
#include "../../clients/capture/library/unspool_capture.h"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <unistd.h>

#define EXPECT(call, result) ((call) == (result) ? (void)0 : _exit(__LINE__))

static int *volatile nowhere;

__attribute__((noinline)) static int recurse(int depth)
{
	volatile char ballast[4000];
	ballast[0] = (char)depth;
	return depth < 0 ? 0 : recurse(depth + 1) + ballast[0];
}

static void annotate()
{
	EXPECT(unspool_capture_annotate("gone", "soon"), 0);
	EXPECT(unspool_capture_annotate("version", "1.3"), 0);
	EXPECT(unspool_capture_annotate("version", "1.4"), 0);
	EXPECT(unspool_capture_annotate("gone", nullptr), 0);
	EXPECT(unspool_capture_annotate("long", (std::string(4094, 'x') + "é").c_str()), 0);
	EXPECT(unspool_capture_annotate("", "value"), EINVAL);
	EXPECT(unspool_capture_annotate(std::string(256, 'k').c_str(), "value"), EINVAL);
	for (int i = 2; i <= 64; i++)
		EXPECT(unspool_capture_annotate(std::to_string(i).c_str(), ""),
		       i < 64 ? 0 : ENOSPC);
	EXPECT(unspool_capture_configure("max_bytes", "2G"), 0);
	EXPECT(unspool_capture_configure("max_bytes", nullptr), 0);
	EXPECT(unspool_capture_configure("max_bytes", "2Gb"), EINVAL);
	EXPECT(unspool_capture_configure("max_dumps", "0"), EINVAL);
	EXPECT(unspool_capture_configure("colour", "red"), EINVAL);
	EXPECT(unspool_capture_install(""), EINVAL);
	EXPECT(unspool_capture_install(std::string(5000, 'p').c_str()), ENAMETOOLONG);
}

static void annotate_for_ever()
{
	static std::atomic<int> changes;
	for (char letter : { 'a', 'b', 'c' }) {
		std::thread([letter] {
			for (std::string value(4000, letter);; changes++)
				unspool_capture_annotate("busy", value.c_str());
		}).detach();
	}
	while (changes < 10000)
		std::this_thread::yield();
}

int main(int argc, char **argv)
{
	EXPECT(argc, 3);
	std::string name = argv[1];
	if (name == "earlier_handler")
		signal(SIGSEGV, [](int number) {
			EXPECT(write(STDOUT_FILENO, "handled\n", 8), 8);
			signal(number, SIG_DFL);
		});
	EXPECT(unspool_capture_install(argv[2]), 0);
	if (name == "annotate")
		annotate();
	if (name == "annotate_for_ever")
		annotate_for_ever();
	if (name == "overflow")
		std::thread([] { recurse(0); }).join();
	*nowhere = 1;
}
