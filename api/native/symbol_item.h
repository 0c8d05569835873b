// A symbol file as JSON: what it gave, what its module still lacks, and what to do about that.
#pragma once

#include "base/json_writer.h"
#include "store/symbol_list.h"

// Writes members into an object that the caller has open.
void write_symbol_file(struct json_writer *w, const struct listed_file *listed);
