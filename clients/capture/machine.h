// What a dump says about the machine that writes it. No state.
#pragma once

#include "clients/capture/output.h"

// Writes the system information. Unless the process ran here, that names only Linux and the CPU.
struct md_location machine_write_system_info(struct output *out, const struct capture_cpu *cpu,
					     bool ran_here);

// A UUID that stands for the machine id, and from which that cannot be learnt. Fails without one.
bool machine_installation_id(uint8_t uuid[16]);

// As much of a small file as fits the room. Empty if it cannot be read.
struct bytes machine_read_file(const char *path, void *room, size_t size);
