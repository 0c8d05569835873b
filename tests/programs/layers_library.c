#include "layers.h"

void library_each(void (*visit)(int), int count)
{
	for (int i = 0; i < count; i++)
		visit(i); // @library_each
}
