// The commands of `unspool`. Each takes its own name as argv[0] and returns an exit status.
#pragma once

int command_walk(int argc, char **argv);
int command_lookup(int argc, char **argv);
int command_tables(int argc, char **argv);
int command_run(int argc, char **argv);
int command_symbols(int argc, char **argv);
int command_submit(int argc, char **argv);
int command_show(int argc, char **argv);
int command_token(int argc, char **argv);
