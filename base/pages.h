// A first touch of a page costs a fault, which is more than all the work done on the page. These
// get many pages at once. They are advice, and safe from any thread.
#pragma once

#include <stddef.h>

#define HUGE_PAGE_SIZE ((size_t)2 << 20)

// For memory that the caller owns, and is about to fill.
void pages_prepare(void *memory, size_t size);
