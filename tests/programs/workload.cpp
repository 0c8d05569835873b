// What the oracle steps through. Each argument names a part to run.
//
// A brisk run steps over any call that has returned before, so there it must return again. That
// rules out pthread_exit, whose callback returns for every frame but the last. Nothing reads a fine
// clock: the vDSO tries again whenever a tick passes, which under the oracle is always.
#include <alloca.h>
#include <arpa/inet.h>
#include <cmath>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <cwchar>
#include <fnmatch.h>
#include <map>
#include <pthread.h>
#include <regex.h>
#include <sstream>
#include <stdexcept>
#include <string>
#include <sys/mman.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))
#define REQUIRE(condition) ((condition) ? (void)0 : (dprintf(2, "%s\n", #condition), _exit(1)))

// Hides a value from the optimiser.
template <typename T> static T opaque(T value)
{
	volatile T copy = value;
	return copy;
}

// Frames of every shape

OWN_FRAME static int leaf(int n)
{
	return n * 3 + 1;
}

OWN_FRAME static int tail_call(int n)
{
	return leaf(n + 1);
}

OWN_FRAME static int large_frame(int n)
{
	volatile char room[40000];
	room[n] = 1;
	return tail_call(n) + room[n];
}

OWN_FRAME static int variable_frame(int n)
{
	auto *room = static_cast<volatile char *>(alloca(n + 40));
	room[n] = 1;
	return large_frame(n) + room[n];
}

OWN_FRAME static int aligned_frame(int n)
{
	alignas(64) volatile char room[64];
	*opaque(&room[n]) = 1;
	return variable_frame(n) + room[n];
}

OWN_FRAME static int recurse(int depth)
{
	if (depth == 0)
		return aligned_frame(opaque(2));
	return opaque(recurse(depth - 1)) + 1;
}

static void frames()
{
	REQUIRE(recurse(opaque(3)) == 16);
}

// libc

static int by_text(const void *a, const void *b)
{
	return strcmp(*static_cast<const char *const *>(a), *static_cast<const char *const *>(b));
}

static void sorting()
{
	const char *words[] = { "pear", "fig", "quince", "apple", "date", "lime", "cherry" };
	qsort(words, sizeof words / sizeof *words, sizeof *words, by_text);
	REQUIRE(strcmp(words[0], "apple") == 0);
}

static void printing()
{
	REQUIRE(printf("%d %-8s %#lx %c %.3f\n", -42, "text", 0xbeefUL, 'c', opaque(3.14159)) > 0);
	REQUIRE(fflush(stdout) == 0);
}

static void allocating()
{
	void *small = opaque(malloc(24)), *zeroed = opaque(calloc(10, 130));
	void *mapped = opaque(malloc(1 << 20));
	small = opaque(realloc(small, 3000));
	REQUIRE(small && zeroed && mapped);
	free(zeroed);
	free(mapped);
	free(small);
}

// Threads

static void *idle_thread(void *result)
{
	return opaque(result);
}

static void *busy_thread(void *result)
{
	free(opaque(malloc(100)));
	frames();
	return result;
}

static void *exiting_thread(void *result)
{
	pthread_exit(result);
}

// Under qemu, the parent's side of the first start is stepped, and the child's side of the second.
template <void *(*body)(void *)> static void threads()
{
	pthread_t thread;
	void *result = nullptr;
	REQUIRE(pthread_create(&thread, nullptr, idle_thread, nullptr) == 0);
	REQUIRE(pthread_join(thread, nullptr) == 0);
	REQUIRE(pthread_create(&thread, nullptr, body, &thread) == 0);
	REQUIRE(pthread_join(thread, &result) == 0 && result == &thread);
}

// Signals and jumps

static sigjmp_buf escape;
static char *guarded_page;
static volatile sig_atomic_t signals_handled;

// The oracle finds this by name.
extern "C" void on_signal(int number)
{
	signals_handled = signals_handled + 1;
	if (number == SIGSEGV)
		mprotect(guarded_page, 1, PROT_READ | PROT_WRITE);
	else if (number == SIGUSR1)
		raise(SIGUSR2);
	else if (number == SIGHUP)
		siglongjmp(escape, 1);
	opaque(leaf(number));
}

// Several CPUs have one signal frame for SA_SIGINFO and another for its absence.
static void handle(int number, int flags)
{
	struct sigaction action = {};
	action.sa_handler = on_signal;
	action.sa_flags = flags;
	REQUIRE(sigaction(number, &action, nullptr) == 0);
}

OWN_FRAME static void fault_in_a_leaf(volatile char *byte)
{
	*byte = 1;
}

static void signals()
{
	static char other_stack[65536];
	stack_t stack = {};
	stack.ss_sp = other_stack;
	stack.ss_size = sizeof other_stack;
	REQUIRE(sigaltstack(&stack, nullptr) == 0);
	handle(SIGUSR1, 0);
	handle(SIGUSR2, SA_SIGINFO);
	handle(SIGSEGV, SA_SIGINFO | SA_ONSTACK);
	handle(SIGHUP, SA_SIGINFO);

	raise(SIGUSR1);
	guarded_page = static_cast<char *>(
		mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	fault_in_a_leaf(guarded_page);
	if (sigsetjmp(escape, 1) == 0)
		raise(SIGHUP);
	REQUIRE(signals_handled == 4);
}

OWN_FRAME static int jump_from(jmp_buf target, int depth)
{
	if (depth == 0 && opaque(true))
		longjmp(target, 1); // NOLINT(cert-err52-cpp)
	return depth ? opaque(jump_from(target, depth - 1)) + 1 : 0;
}

static void jumping()
{
	jmp_buf target;
	if (setjmp(target) == 0) // NOLINT(cert-err52-cpp)
		REQUIRE(jump_from(target, opaque(2)) < 0);
}

// Exceptions

OWN_FRAME static void thrower(const std::string &text)
{
	if (opaque(true))
		throw std::runtime_error(text);
}

OWN_FRAME static void cleans_up()
{
	thrower(std::string(opaque(40), 'x'));
}

OWN_FRAME static void rethrows()
{
	try {
		cleans_up();
	} catch (...) {
		throw;
	}
}

static void exceptions()
{
	size_t size = 0;
	try {
		rethrows();
	} catch (const std::exception &caught) {
		size = strlen(caught.what());
	}
	REQUIRE(size == 40);
}

// Breadth: more of the libraries' code, for the sake of distinct addresses

static void numbers()
{
	char text[128];
	double real = 0;
	int whole = 0;
	// NOLINTNEXTLINE(cert-err34-c)
	REQUIRE(sscanf("0x1f 2.5e-30 word", "%i %lf %9[a-z]", &whole, &real, text) == 3);
	REQUIRE(snprintf(text, sizeof text, "%2$a %1$+08d %2$g %3$Le", whole, real, 1e40L) > 0);
	REQUIRE(strtof(opaque("0.333333333333"), nullptr) <
		strtold(opaque("12345.678e9"), nullptr));
}

static void mathematics()
{
	double x = opaque(0.7);
	REQUIRE(sin(x) + tan(x) + exp(x) + log(x) + pow(x, 2.5) + atan2(x, 3) + tgamma(x) > 0);
}

static void patterns()
{
	regex_t pattern;
	regmatch_t groups[3];
	REQUIRE(regcomp(&pattern, "^(a|bc)+[0-9]{2}(x?)$", REG_EXTENDED) == 0);
	REQUIRE(regexec(&pattern, "abc42x", 3, groups, 0) == 0);
	regfree(&pattern);
	REQUIRE(fnmatch("*.[ch]pp", "workload.cpp", FNM_PATHNAME) == 0);
}

static void dates()
{
	char text[128];
	struct tm date = {};
	struct timespec resolution;
	REQUIRE(time(nullptr) > 0 && clock_getres(CLOCK_MONOTONIC, &resolution) == 0);
	REQUIRE(setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1) == 0);
	REQUIRE(strptime("31 Jan 2026 12:30", "%d %b %Y %H:%M", &date) && mktime(&date) > 0);
	REQUIRE(strftime(text, sizeof text, "%A %F %T %Z week %V", &date) > 0);
}

static void texts()
{
	wchar_t wide[64];
	char text[INET6_ADDRSTRLEN], *line = nullptr;
	size_t size = 0;
	in6_addr address;
	REQUIRE(swprintf(wide, 64, L"%5d %s %ls", 7, "narrow", L"wide") > 0);
	REQUIRE(inet_pton(AF_INET6, "2001:db8::7", &address) == 1);
	REQUIRE(inet_ntop(AF_INET6, &address, text, sizeof text) && strstr(text, opaque("db8")));
	FILE *file = fmemopen(text, strlen(text), "r");
	REQUIRE(file && getdelim(&line, &size, ':', file) == 5 && fseek(file, 0, SEEK_SET) == 0);
	REQUIRE(fclose(file) == 0);
	free(line);
}

static void streams()
{
	std::map<std::string, double> prices = { { "fig", 2.5 }, { "date", 4 }, { "lime", 0.25 } };
	std::stringstream stream;
	prices.erase("fig");
	for (const auto &[name, price] : prices)
		stream << name << ' ' << price << ' ' << name.size() << '\n';
	std::string name;
	double price = 0;
	long size = 0;
	REQUIRE(stream >> name >> price >> size && name == "date" && size == 4);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)();
	} parts[] = {
		{ "frames", frames },
		{ "qsort", sorting },
		{ "printf", printing },
		{ "malloc", allocating },
		{ "signals", signals },
		{ "longjmp", jumping },
		{ "exceptions", exceptions },
		{ "threads", threads<busy_thread> },
		{ "pthread_exit", threads<exiting_thread> },
		{ "numbers", numbers },
		{ "libm", mathematics },
		{ "patterns", patterns },
		{ "dates", dates },
		{ "texts", texts },
		{ "streams", streams },
	};
	for (int i = 1; i < argc; i++) {
		const auto *part = std::begin(parts);
		while (part < std::end(parts) && strcmp(part->name, argv[i]) != 0)
			part++;
		REQUIRE(part < std::end(parts));
		part->run();
	}
	return 0;
}
