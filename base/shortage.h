// Whether an allocation has failed. Buffers, vectors and arenas drop what they cannot hold, so that
// code can go straight on, and some libraries blame their input. Each notes it here, and whoever is
// about to commit, answer or send a result asks once, in place of every caller in between.
//
// An arena that has only spent its budget is no shortage. Safe from any thread.
#pragma once

#include <stdbool.h>
#include <stddef.h>

void shortage_note_if(bool has_failed);
// malloc, for a library that takes an allocator.
void *shortage_malloc(size_t size);

// Notes a NULL, and passes on what an allocator returned.
static inline void *shortage_watch(void *memory)
{
	shortage_note_if(!memory);
	return memory;
}

// A thread begins afresh with each piece of work.
void shortage_forget(void);
bool shortage_in_thread(void);
// In any thread, and ever.
bool shortage_in_process(void);
