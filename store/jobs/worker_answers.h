// A worker's questions about symbols, and the answers that it keeps: see answers.h. For the
// worker's one thread.
#pragma once

#include "base/interner.h"
#include "unwind/include/engine.h"

struct service;

// A zeroed one is empty. It borrows indexes, so clear it when any is unmapped.
struct memo {
	struct interner questions;
	VECTOR(struct memo_entry) entries; // one for each of those
	struct buffer question;
	struct arena arena;
};

void memo_clear(struct memo *memo);

// Asks the server for what the service's memo lacks. It may set the service's `lookup_err`.
struct symbol_source service_symbols(struct service *service);
