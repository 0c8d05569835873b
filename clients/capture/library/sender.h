// Starts the command that sends a dump, and leaves it to outlive the program.
#pragma once

// Copies the environment for the command, while that can be trusted. One thread at a time.
// Returns 0 or an errno.
int sender_prepare(void);

// Async-signal-safe, and to be called with signals blocked. Does nothing in a process that a sender
// started: one that crashed would otherwise start the next, for ever.
void sender_start(const char *command, const char *folder, const char *name);
