// `unspool symbols pin` and `unpin`. Each takes its own name and what follows it, and returns an
// exit status. For the main thread only.
#pragma once

int symbols_pin(int argc, char **argv);
int symbols_unpin(int argc, char **argv);
