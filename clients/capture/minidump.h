// The project's one minidump writer.
//
// Everything in this folder needs libc alone and may run in a signal handler: there is no malloc,
// no stdio, no lock and no global state. Working memory is one anonymous mapping. The writer
// borrows the description for the length of the call, and trusts nothing that it reads from the
// process, which must stay still meanwhile.
#pragma once

#include "clients/capture/cpu.h"

#define CAPTURE_MAX_THREADS 32768
#define CAPTURE_MAX_MAPPINGS 262144
#define CAPTURE_MAX_EXTRAS 16

struct capture_memory {
	// Returns how many bytes it could read from the start of the range.
	size_t (*read)(void *context, uint64_t address, void *into, size_t size);
	void *context;
};

struct capture_thread {
	uint32_t id;
	char name[16];		 // need not be terminated
	uint64_t thread_pointer; // 0 if unknown
	struct cpu_context context;
};

struct capture_signal {
	int number, code;
	uint64_t address;
};

struct capture_annotation {
	struct bytes key, value;
};

struct capture_extra {
	uint64_t address, size;
};

struct capture_process {
	uint32_t pid;
	uint8_t report_id[16]; // a UUID, in the order in which it is printed
	struct capture_signal signal;
	const struct capture_thread *threads;
	size_t thread_count, crashing_thread;
	struct bytes maps, auxv; // as in /proc
	struct capture_memory memory;
	const struct capture_annotation *annotations;
	size_t annotation_count;
	struct capture_extra extras[CAPTURE_MAX_EXTRAS]; // more memory to include
	size_t extra_count;
};

// Writes to an empty, seekable file. Fails with errno set.
bool minidump_write(int fd, const struct capture_process *process);

static inline bool capture_read(const struct capture_memory *memory, uint64_t address, void *into,
				size_t size)
{
	return memory->read(memory->context, address, into, size) == size;
}
