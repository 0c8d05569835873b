// Crashes in a function whose name runs to hundreds of characters, while as many threads as its
// argument says wait at four different depths.
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <string>
#include <vector>

namespace inventory
{

using Shelves = std::map<std::string, std::vector<std::pair<std::string, double>>>;

template <typename Table> struct Auditor {
	__attribute__((noinline)) static void audit(const Table &table, volatile int *total)
	{
		*total = static_cast<int>(table.size());
	}
};

} // namespace inventory

static pthread_barrier_t all_started;
static int *volatile nowhere;

__attribute__((noinline)) static void wait_at(long depth)
{
	if (depth > 0)
		wait_at(depth - 1);
	pthread_barrier_wait(&all_started);
	pause();
}

static void *work(void *number)
{
	wait_at(*static_cast<long *>(number) % 4);
	return nullptr;
}

int main(int, char **argv)
{
	std::vector<long> numbers(strtol(argv[1], nullptr, 10));
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 65536);
	pthread_barrier_init(&all_started, nullptr, numbers.size() + 1);
	for (long &number : numbers) {
		pthread_t thread;
		number = &number - numbers.data();
		pthread_create(&thread, &small, work, &number);
	}
	pthread_barrier_wait(&all_started);
	inventory::Auditor<inventory::Shelves>::audit({}, nowhere);
}
