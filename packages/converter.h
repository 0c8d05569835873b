// PDB, PE and Mach-O files, made into Breakpad's text by Mozilla's dump_syms. A conversion belongs
// to the thread that opened it.
#pragma once

#include "base/arena.h"
#include "base/stream.h"
#include "packages/unpack.h"

// A list of symbol servers that names none overrides the one in the user's home folder.
#define CONVERTER_INPUT_NAME "0"
#define CONVERTER_ARGUMENTS \
	"--inlines", "--symbol-server=none", ("/proc/self/fd/" CONVERTER_INPUT_NAME)
#define MAX_SLICES 44 // with more, it would be a Java class file

// Lists the part for each CPU of a universal Mach-O file, or just the file if it is any other.
// Parts that are static libraries are left out. On failure, those that are sound are still listed.
bool foreign_slices(struct bytes file, struct bytes slices[MAX_SLICES], size_t *count,
		    struct error *damage);

// The .sym of one slice, in which the module is called `name` unless it has a name of its own. The
// arguments are borrowed. This fails only for the machine's own trouble.
struct stream *converter_open(const struct unpack_options *options, struct bytes slice,
			      const char *name, struct error *err);
void converter_close(struct stream *output);

// How to convert a file by hand, for a shell.
const char *converter_command(struct arena *arena, const char *path);
// What to tell someone who has no dump_syms.
const char *converter_advice(struct arena *arena, struct bytes file, const char *path);
