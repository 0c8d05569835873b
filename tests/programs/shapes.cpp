// C++ names of each kind on one stack. With an argument, it dies of an uncaught exception instead.
#include <stdexcept>

#define KEEP __attribute__((noinline))
#define INLINE inline __attribute__((always_inline))

static int *volatile nowhere = reinterpret_cast<int *>(0x45);
static volatile int sink;

namespace
{
struct Cell {
	INLINE static void store()
	{
		*nowhere = 1; // @store
	}
};
} // namespace

namespace table
{
template <typename T> struct Row {
	KEEP void parse(T value, const char *name) const
	{
		Cell::store(); // @parse
		sink = value + *name;
	}
};

class Sheet
{
      public:
	INLINE static void add(long value)
	{
		static const Row<int> row{};
		row.parse(static_cast<int>(value), "cell"); // @add
		sink = 2;
	}
};

template <typename T> KEEP T load(T value)
{
	Sheet::add(value); // @load
	return value + sink;
}

KEEP void refuse()
{
	throw std::runtime_error("no such table"); // @refuse
}
} // namespace table

int main(int argc, char **) // NOLINT(bugprone-exception-escape): that is the point
{
	if (argc > 1)
		table::refuse();				 // @main_refuse
	return static_cast<int>(table::load<long>(argc)) + sink; // @main
}
