#include "base/shortage.h"

#include <stdlib.h>

static _Thread_local bool in_thread;
static _Atomic bool in_process;

void shortage_note_if(bool has_failed)
{
	if (has_failed)
		in_process = in_thread = true;
}

void *shortage_malloc(size_t size)
{
	return shortage_watch(malloc(size));
}

void shortage_forget(void)
{
	in_thread = false;
}

bool shortage_in_thread(void)
{
	return in_thread;
}

bool shortage_in_process(void)
{
	return in_process;
}
