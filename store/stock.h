// How much the store holds. It reads every group, but no crash.
#pragma once

#include "store/catalog/catalog.h"

struct stock {
	int64_t crashes; // that are kept, and have left the queue
	int64_t groups, symbol_files, broken_modules;
};

// Its context is a stock.
transaction stock_read;
