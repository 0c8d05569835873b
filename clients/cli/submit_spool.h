// unspool submit --spool: what the sender's work looks like. For the main thread only.
#pragma once

#include "clients/cli/delivery/spool_sender.h"

#define DEFAULT_RETRY_FOR "1m"

// Reads the value of --retry-for as seconds, or fails as usage_fail does.
uint64_t parse_patience(const struct usage *usage, const char *text);

// Runs a sender whose callbacks are not set. Returns whether no dump was refused or left unsent.
bool submit_spool(struct spool_sender sender);
