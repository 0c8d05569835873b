// The window between the server and a worker, which the worker may abuse.
#include "store/jobs/channel.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct pair {
	struct channel server, worker;
};

static struct pair connect_pair(void)
{
	int ends[2], memory = window_create();
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	struct channel server = {
		.fd = ends[0],
		.cancel_fd = -1,
		.deadline = INT64_MAX,
		.max_size = GIB,
		.window = window_map(memory),
	};
	assert_non_null(server.window);
	close(memory);
	struct pair pair = { server, server };
	pair.worker.fd = ends[1];
	pair.worker.is_workers_end = true;
	return pair;
}

static void disconnect(struct pair *pair)
{
	close(pair->server.fd);
	close(pair->worker.fd);
	window_unmap(pair->server.window);
}

static enum channel_status send_bulk(const struct channel *channel, struct bytes bulk)
{
	struct letter letter = { .type = MESSAGE_DONE, .bulk = bulk, .may_use_window = true };
	buffer_byte(&letter.fields, 42);
	return channel_send(channel, &letter);
}

TEST(a_worker_cannot_change_a_reply_that_has_been_received)
{
	struct pair pair = connect_pair();
	struct message reply = { 0 };
	assert_int_equal(send_bulk(&pair.worker, BYTES("report")), CHANNEL_OK);
	assert_memory_equal(pair.worker.window->to_server, "report", 6);
	assert_int_equal(channel_receive(&pair.server, &reply), CHANNEL_OK);
	memset(pair.worker.window->to_server, 0xff, 64);
	assert_bytes_equal(reply.bulk, BYTES("report"));
	assert_int_equal(cursor_u8(&reply.fields), 42);
	message_deinit(&reply);
	disconnect(&pair);
}

TEST(a_reply_cannot_reach_past_the_window)
{
	static const uint64_t sizes[][2] = { { WINDOW_PANE_SIZE, 1 }, { 2, UINT64_MAX } };
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		struct pair pair = connect_pair();
		struct message reply = { 0 };
		uint64_t header[] = { MESSAGE_DONE, sizes[i][0], sizes[i][1], true };
		assert_int_equal(write(pair.worker.fd, header, sizeof header), sizeof header);
		assert_int_equal(channel_receive(&pair.server, &reply), CHANNEL_BROKEN);
		message_deinit(&reply);
		disconnect(&pair);
	}
}

TEST(a_window_cannot_be_shrunk)
{
	int memory = window_create();
	assert_true(memory >= 0);
	assert_int_equal(ftruncate(memory, 0), -1);
	close(memory);
}

TEST(a_message_arrives_whether_or_not_it_fits_the_window)
{
	uint8_t *data = malloc(WINDOW_PANE_SIZE);
	for (size_t i = 0; i < WINDOW_PANE_SIZE; i++)
		data[i] = (uint8_t)(i % 251);
	for (size_t size = WINDOW_PANE_SIZE - 1; size <= WINDOW_PANE_SIZE; size++) {
		struct pair pair = connect_pair();
		struct bytes bulk = { data, size };
		pid_t sender = fork();
		if (sender == 0)
			_exit((int)send_bulk(&pair.server, bulk));
		struct message request = { 0 };
		assert_int_equal(channel_receive(&pair.worker, &request), CHANNEL_OK);
		assert_true(bytes_equal(request.bulk, bulk));
		assert_int_equal(cursor_u8(&request.fields), 42);
		waitpid(sender, NULL, 0);
		message_deinit(&request);
		disconnect(&pair);
	}
	free(data);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_worker_cannot_change_a_reply_that_has_been_received),
		cmocka_unit_test(a_reply_cannot_reach_past_the_window),
		cmocka_unit_test(a_window_cannot_be_shrunk),
		cmocka_unit_test(a_message_arrives_whether_or_not_it_fits_the_window),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
