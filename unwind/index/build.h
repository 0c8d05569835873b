// Building an index from less than everything, to see what one kind of table says by itself.
#pragma once

#include "unwind/include/engine.h"

struct build_options {
	unsigned threads;
	unsigned sources; // a bit for each enum rule_source to use
	bool skip_lines;
	bool read_code;	 // to derive rules where those tables give none
	bool is_hurried; // a crash is waiting: unpack nothing, and trace only so much
};

// As unspool_build_index.
bool index_build(const struct bytes *files, size_t file_count, struct build_options options,
		 struct buffer *out, struct error *err);
