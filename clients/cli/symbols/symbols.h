// The parts of `unspool symbols`. For the main thread only.
#pragma once

#include "clients/cli/remote.h"

#define SYMBOLS_ROUTE "/api/v1/symbols"

struct upload_options {
	const char *label;    // as parameters, each after an ampersand
	string_list required; // as the server's `lacks` spells them
	string_list excluded; // patterns for the paths in a folder
	uint64_t max_size;    // of what one package unpacks to
};

bool upload_symbols(struct remote *remote, char **operands, const struct upload_options *options);

// Takes its own name and what follows it, and returns an exit status.
int symbols_missing(int argc, char **argv);

// These print one of the server's items. Its notes are its warnings and its advice.
void print_symbol_file(const json_t *file, const char *outcome);
bool has_notes(const json_t *file);
void print_notes(const json_t *file);
bool is_companion(const json_t *file);
