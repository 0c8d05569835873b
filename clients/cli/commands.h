// The commands of `unspool`. Each takes its own name as argv[0] and returns an exit status.
#pragma once

int command_walk(int argc, char **argv);
int command_lookup(int argc, char **argv);
int command_tables(int argc, char **argv);
int command_run(int argc, char **argv);
int command_capture(int argc, char **argv);
int command_symbols(int argc, char **argv);
int command_submit(int argc, char **argv);
int command_show(int argc, char **argv);
int command_search(int argc, char **argv);
int command_top(int argc, char **argv);
int command_group(int argc, char **argv);
int command_compare(int argc, char **argv);
int command_export(int argc, char **argv);
int command_reprocess(int argc, char **argv);
int command_delete(int argc, char **argv);
int command_jobs(int argc, char **argv);
int command_history(int argc, char **argv);
int command_webhook(int argc, char **argv);
int command_token(int argc, char **argv);
