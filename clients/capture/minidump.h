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
#define CAPTURE_MAX_PERF_FILES 8

struct capture_memory {
	// Returns how many bytes it could read from the start of the range.
	size_t (*read)(void *context, uint64_t address, void *into, size_t size);
	void *context;
};

struct capture_thread {
	uint32_t id;
	char name[16];		 // need not be terminated
	uint64_t thread_pointer; // 0 if unknown, or if it is among the general registers
	struct capture_registers registers;
};

// In the numbers of the process's CPU.
struct capture_signal {
	int number, code;
	uint64_t address;
};

struct capture_annotation {
	struct bytes key, value;
};

struct capture_module {
	uint64_t start, end;
	struct bytes path, id; // the build id may be empty
};

struct capture_stream {
	uint32_t type; // 0 for none
	struct bytes contents;
};

struct capture_process {
	const struct capture_cpu *cpu;
	uint32_t pid;
	uint8_t report_id[16]; // a UUID, in the order in which it is printed
	bool is_requested;     // it has not crashed, so `signal` is ignored
	struct capture_signal signal;
	int64_t time;	    // of the crash, in seconds since 1970; 0 for now
	uint64_t uptime_ms; // the process's age at that time; 0 if unknown
	bool ran_here;	    // so this machine's kernel, CPU model and id describe it
	const struct capture_thread *threads;
	size_t thread_count;
	size_t crashing_thread;	 // an index; of a requested dump, the thread to show first
	struct bytes maps, auxv; // as in /proc
	struct capture_memory memory;
	// The writer adds the uptime, and defaults for the version and the installation.
	const struct capture_annotation *annotations;
	size_t annotation_count;
	// Perf maps and jitdumps, besides those that the writer finds for a process that ran here.
	const struct bytes *perf_files;
	size_t perf_file_count;
	// If NULL, they are found through the maps, and a file is read where memory has no id.
	const struct capture_module *modules;
	size_t module_count;
	struct capture_stream own_stream; // written as it is
};

// Writes to an empty, seekable file. Fails with errno set.
bool minidump_write(int fd, const struct capture_process *process);

// The age of a process on this machine, or with a pid of 0, of the caller. 0 if unknown.
uint64_t capture_uptime_ms(uint32_t pid);

static inline bool capture_read(const struct capture_memory *memory, uint64_t address, void *into,
				size_t size)
{
	return memory->read(memory->context, address, into, size) == size;
}
