// More bugs, in the manner of bugs.c.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

// NOLINTBEGIN: every finding here is meant

#define APART __attribute__((noinline))
#define STAY() __asm__ volatile("" ::: "memory")

static volatile long sink, many = 200;
static int *volatile no_number;
static bool route;

// Rust's standard library has this name too.
namespace core
{
struct quota_error : std::runtime_error {
	using std::runtime_error::runtime_error;
};

APART std::string open_account(const std::string &name)
{
	if (many)
		throw std::invalid_argument("no account named " + name);
	return name;
}

APART void charge()
{
	if (many)
		throw quota_error("over quota");
}

template <typename T> struct Grid {
	T *cells;

	void operator()(long at) const
	{
		cells[at] = T(many);
	}
};
} // namespace core

struct Shape {
	virtual ~Shape()
	{
		describe();
	}
	APART void describe()
	{
		sink = area();
	}
	virtual long area() = 0;
};

void work()
{
	if (many)
		std::abort();
}

namespace
{
void open()
{
	// The program's own last words are no part of the bug.
	if (route)
		std::set_terminate([] {
			std::fputs("terminating\n", stderr);
			std::abort();
		});
	sink = (long)core::open_account("bob").size();
}

void pick_column()
{
	std::vector<int> columns(3);
	sink = columns.at(many);
}

void pick_row()
{
	std::vector<long> rows(3);
	sink = rows.at(many);
}

void append_row()
{
	reinterpret_cast<std::vector<int> *>(no_number)->push_back(1);
	STAY();
}

void index_grid()
{
	if (route)
		core::Grid<int>{ no_number }(1);
	else
		core::Grid<char>{ (char *)no_number }(2);
}

void sort_rows()
{
	std::vector<int> rows{ 3, 1, 2 };
	std::sort(rows.begin(), rows.end(), [](int a, int b) { return ++no_number[a] < b; });
	sink = rows[0];
}

void run_task()
{
	static std::function<void(int)> task;
	task = [](auto step) { no_number[step] = 1; };
	task(2);
	STAY();
}

void drop_shape()
{
	struct Square : Shape {
		long area() override
		{
			return 4;
		}
	};
	static Shape *volatile shape = new Square;
	delete shape;
}

// At -O2 it is called straight from libstdc++, as a terminate handler is.
void start_worker()
{
	std::thread(work).join();
}
} // namespace

int main(int argc, char **argv)
{
	const std::pair<std::string, void (*)()> bugs[] = {
		{ "open", open },
		{ "charge", core::charge },
		{ "pick_column", pick_column },
		{ "pick_row", pick_row },
		{ "append_row", append_row },
		{ "index_grid", index_grid },
		{ "sort_rows", sort_rows },
		{ "run_task", run_task },
		{ "drop_shape", drop_shape },
		{ "start_worker", start_worker },
	};
	route = argc > 2;
	for (const auto &bug : bugs)
		if (argc > 1 && bug.first == argv[1])
			bug.second();
}

// NOLINTEND
