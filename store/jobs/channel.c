#include "store/jobs/channel.h"

#include "base/text.h"
#include "store/clock.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

struct header {
	uint64_t type, bulk_size, fields_size, is_in_window;
};

union control {
	struct cmsghdr aligned;
	char room[CMSG_SPACE(MAX_DESCRIPTORS * sizeof(int))];
};

static enum channel_status await(const struct channel *channel, short event)
{
	int64_t left = channel->deadline - clock_steady();
	if (left <= 0)
		return CHANNEL_LATE;
	struct pollfd waits[] = { { channel->fd, event, 0 }, { channel->cancel_fd, POLLIN, 0 } };
	poll(waits, COUNT_OF(waits), (int)earliest(left, INT32_MAX));
	return waits[1].revents ? CHANNEL_CANCELLED : CHANNEL_OK;
}

// Follows a call that failed. CHANNEL_OK means that it is worth another try.
static enum channel_status await_retry(const struct channel *channel, short event)
{
	return errno == EAGAIN || errno == EINTR ? await(channel, event) : CHANNEL_BROKEN;
}

// Returns whether anything is left.
static bool skip_done(struct msghdr *transfer, size_t done)
{
	for (; transfer->msg_iovlen > 0; transfer->msg_iov++, transfer->msg_iovlen--) {
		struct iovec *piece = transfer->msg_iov;
		if (done < piece->iov_len) {
			*piece = (struct iovec){ (char *)piece->iov_base + done,
						 piece->iov_len - done };
			return true;
		}
		done -= piece->iov_len;
	}
	return false;
}

static enum channel_status send_all(const struct channel *channel, struct msghdr *transfer)
{
	enum channel_status status = CHANNEL_OK;
	while (status == CHANNEL_OK) {
		ssize_t sent = sendmsg(channel->fd, transfer, MSG_DONTWAIT | MSG_NOSIGNAL);
		if (sent < 0)
			status = await_retry(channel, POLLOUT);
		else if (skip_done(transfer, (size_t)sent))
			transfer->msg_controllen = 0;
		else
			break;
	}
	return status;
}

static bool put_in_window(const struct channel *channel, const struct letter *letter)
{
	if (!letter->may_use_window || letter->bulk.size + letter->fields.size > WINDOW_PANE_SIZE)
		return false;
	uint8_t *pane =
		channel->is_workers_end ? channel->window->to_server : channel->window->to_worker;
	if (letter->bulk.size > 0)
		memcpy(pane, letter->bulk.data, letter->bulk.size);
	if (letter->fields.size > 0)
		memcpy(pane + letter->bulk.size, letter->fields.data, letter->fields.size);
	return true;
}

enum channel_status channel_send(const struct channel *channel, struct letter *letter)
{
	struct header header = { letter->type, letter->bulk.size, letter->fields.size,
				 put_in_window(channel, letter) };
	struct iovec pieces[] = {
		{ &header, sizeof header },
		{ (void *)letter->bulk.data, letter->bulk.size },
		{ letter->fields.data, letter->fields.size },
	};
	struct msghdr transfer = { .msg_iov = pieces,
				   .msg_iovlen = header.is_in_window ? 1 : COUNT_OF(pieces) };
	union control control = { .room = { 0 } };
	if (letter->fd_count > 0) {
		size_t size = letter->fd_count * sizeof(int);
		control.aligned.cmsg_level = SOL_SOCKET;
		control.aligned.cmsg_type = SCM_RIGHTS;
		control.aligned.cmsg_len = CMSG_LEN(size);
		memcpy(control.room + CMSG_LEN(0), letter->fds, size);
		transfer.msg_control = &control;
		transfer.msg_controllen = CMSG_SPACE(size);
	}
	enum channel_status status =
		letter->fields.failed ? CHANNEL_NO_MEMORY : send_all(channel, &transfer);
	buffer_deinit(&letter->fields);
	return status;
}

static void take_descriptors(struct msghdr *transfer, struct message *message)
{
	const struct cmsghdr *control = CMSG_FIRSTHDR(transfer);
	if (!control || control->cmsg_type != SCM_RIGHTS)
		return;
	message->fd_count = (control->cmsg_len - CMSG_LEN(0)) / sizeof(int);
	memcpy(message->fds, CMSG_DATA(control), message->fd_count * sizeof(int));
}

static enum channel_status receive_all(const struct channel *channel, struct message *message,
				       struct iovec room)
{
	struct msghdr transfer = { .msg_iov = &room, .msg_iovlen = 1 };
	enum channel_status status = CHANNEL_OK;
	for (bool more = room.iov_len > 0; more && status == CHANNEL_OK;) {
		union control control;
		transfer.msg_control = &control;
		transfer.msg_controllen = message->fd_count == 0 ? sizeof control : 0;
		ssize_t size = recvmsg(channel->fd, &transfer, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
		if (size < 0) {
			status = await_retry(channel, POLLIN);
			continue;
		}
		take_descriptors(&transfer, message);
		if (size == 0 || (transfer.msg_flags & MSG_CTRUNC))
			status = CHANNEL_BROKEN;
		more = skip_done(&transfer, (size_t)size);
	}
	return status;
}

static enum channel_status receive_rest(const struct channel *channel, struct header header,
					struct message *message)
{
	size_t size = header.bulk_size + header.fields_size;
	bool is_borrowed = header.is_in_window && channel->is_workers_end;
	uint8_t *data =
		is_borrowed ? channel->window->to_worker : buffer_reserve(&message->storage, size);
	if (!data)
		return CHANNEL_NO_MEMORY;
	message->type = (enum message_type)header.type;
	message->bulk = (struct bytes){ data, header.bulk_size };
	message->fields =
		cursor_over((struct bytes){ data + header.bulk_size, header.fields_size }, false);
	if (!header.is_in_window)
		return receive_all(channel, message, (struct iovec){ data, size });
	if (!is_borrowed)
		memcpy(data, channel->window->to_server, size);
	return CHANNEL_OK;
}

enum channel_status channel_receive(const struct channel *channel, struct message *message)
{
	message_deinit(message);
	struct header header = { 0 };
	enum channel_status status = await(channel, POLLIN); // it has seldom come yet
	if (status == CHANNEL_OK)
		status = receive_all(channel, message, (struct iovec){ &header, sizeof header });
	if (status != CHANNEL_OK)
		return status;
	uint64_t limit = header.is_in_window ? WINDOW_PANE_SIZE : channel->max_size;
	bool is_sound = header.type <= MESSAGE_FAILED &&
			add_saturating(header.bulk_size, header.fields_size) <= limit;
	return is_sound ? receive_rest(channel, header, message) : CHANNEL_BROKEN;
}

void message_deinit(struct message *message)
{
	while (message->fd_count > 0)
		close(message->fds[--message->fd_count]);
	buffer_deinit(&message->storage);
}

struct buffer message_take_bulk(struct message *message)
{
	struct buffer bulk = message->storage;
	bulk.size = message->bulk.size;
	message->storage = (struct buffer){ 0 };
	return bulk;
}

void put_bytes(struct buffer *fields, struct bytes bytes)
{
	buffer_uleb(fields, bytes.size);
	buffer_append(fields, bytes.data, bytes.size);
}

struct bytes take_bytes(struct cursor *fields)
{
	return cursor_bytes(fields, cursor_uleb(fields));
}

void put_text(struct buffer *fields, const char *text)
{
	buffer_byte(fields, text != NULL);
	if (text) {
		text_append_repaired(fields, bytes_of_string(text));
		buffer_byte(fields, '\0');
	}
}

const char *take_text(struct cursor *fields)
{
	const char *text = cursor_u8(fields) ? cursor_string(fields) : NULL;
	for (struct bytes rest = bytes_of_string(text ?: ""); rest.size > 0;) {
		size_t size = utf8_character_size(rest);
		if (size == 0) { // put_text sends no such thing
			cursor_fail(fields);
			return "";
		}
		rest = bytes_from(rest, size);
	}
	return text;
}

const char *keep_text(struct cursor *fields, struct arena *arena)
{
	const char *text = take_text(fields);
	return text ? arena_string(arena, bytes_of_string(text)) : NULL;
}
