// An exception that nothing catches, so the stack that threw it is still there at the abort.
#include <stdexcept>

static volatile int sink;

extern "C" __attribute__((noinline)) void thrower()
{
	if (sink == 0)
		throw std::runtime_error("nobody is listening");
}

int main()
{
	thrower();
	return sink;
}
