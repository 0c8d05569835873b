// Messages between the server and one worker, over a stream socket. Each end belongs to one thread.
// A worker has read strangers' bytes, so what it sends is checked like theirs.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "store/jobs/window.h"

#define MAX_DESCRIPTORS 80
#define MAX_KEY_SIZE 512 // of a symbol key: no file has so long a name

// Each is listed with its fields; then its bulk; then its descriptors.
enum message_type {
	// To a worker. It ends each of these but the last two with DONE or FAILED.
	MESSAGE_UNPACK,	     // name, size limit, converter; ; the package, an empty bundle
	MESSAGE_DESCRIBE,    // name; ; the file
	MESSAGE_INDEX,	     // threads; ; the output
	MESSAGE_PROCESS,     // see send_snapshot in unwinding.c
	MESSAGE_CHOOSE,	     // kind of part, section; ; a module's ELF files
	MESSAGE_WRITE_SYM,   // name; ; the output, the index, perhaps a model
	MESSAGE_SYMBOLICATE, // ; the request
	MESSAGE_RULES,	     // ; the operator's grouping rules, before any other message
	MESSAGE_ANSWER,	     // to the last question

	// A worker's questions, and what answers them. For the first two, see also answers.h.
	MESSAGE_FIND,	    // ; a symbol key. The indexes under it.
	MESSAGE_NAMESAKE,   // ; a file's name. The ids of a module that has it.
	MESSAGE_MORE_FILES, // The next files to index, or none.
	MESSAGE_ROOM,	    // a size. Nothing, if that much may be written.
	MESSAGE_CONVERT,    // seconds; ; dump_syms's three. Nothing, once it has been started.
	MESSAGE_CONVERTED,  // whether to kill it. Its wait status.

	// From a worker.
	MESSAGE_DAMAGED, // the position of an index in the last ANSWER
	MESSAGE_LABELS,	 // product, version and install id of a crash that is about to fail
	MESSAGE_DONE,	 // see worker_service.h
	MESSAGE_FAILED,	 // error code, message
};

struct channel {
	int fd;
	int cancel_fd;	   // waiting ends when this is readable; may be -1
	int64_t deadline;  // or NEVER
	uint64_t max_size; // of a message that is received
	struct window *window;
	bool is_workers_end;
};

enum channel_status {
	CHANNEL_OK,
	CHANNEL_BROKEN, // closed by the other end, or sent nonsense
	CHANNEL_LATE,
	CHANNEL_CANCELLED,
	CHANNEL_NO_MEMORY,
};

// A message to send. Sending releases `fields`; the rest is borrowed.
struct letter {
	enum message_type type;
	struct buffer fields;
	struct bytes bulk;
	bool may_use_window; // which holds one message each way: a request, and its reply
	int fds[MAX_DESCRIPTORS];
	size_t fd_count;
};

// A message received. It owns its bytes and descriptors until it is reused or released. A zeroed
// one is ready. A worker borrows what came through the window, until it replies.
struct message {
	enum message_type type;
	struct cursor fields;
	struct bytes bulk; // aligned as by malloc
	int fds[MAX_DESCRIPTORS];
	size_t fd_count;
	struct buffer storage;
};

enum channel_status channel_send(const struct channel *channel, struct letter *letter);
enum channel_status channel_receive(const struct channel *channel, struct message *message);
void message_deinit(struct message *message);
// Gives the bulk to the caller, without a copy. The fields go with it.
struct buffer message_take_bulk(struct message *message);

// Fields are LEB128 numbers, and these.
void put_bytes(struct buffer *fields, struct bytes bytes);
struct bytes take_bytes(struct cursor *fields);
// Text may be NULL. It is made valid UTF-8 on its way in.
void put_text(struct buffer *fields, const char *text);
const char *take_text(struct cursor *fields);
// The same, copied.
const char *keep_text(struct cursor *fields, struct arena *arena);
