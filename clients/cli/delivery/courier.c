#include "clients/cli/delivery/courier.h"

#include "base/text.h"
#include "clients/cli/delivery/spool_sender.h"
#include "clients/cli/stopwatch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define REST_SECONDS 5 // so that a row of crashes does not wait for a dead server once each

void courier_init(struct courier *courier, struct remote *remote, struct audience audience)
{
	*courier = (struct courier){ remote, audience, .lock = PTHREAD_MUTEX_INITIALIZER };
}

static void rest_after(struct courier *c, const struct post_result *failed)
{
	const struct http_answer *answer = &failed->reply.http;
	uint64_t seconds = answer->status == 0 ? REST_SECONDS : 0;
	if (answer->retry_after > 0)
		seconds = min_u64((uint64_t)answer->retry_after, MAX_RETRY_AFTER_SECONDS);
	c->rests_until = stopwatch_ms() + 1000 * seconds;
	c->servers_failure = failed->err;
}

static void log_try(void *context, const char *path, const struct post_result *result)
{
	struct courier *c = context;
	struct logged_try *entry = &c->log[c->logged++ % COURIER_MEMORY];
	snprintf(entry->name, sizeof entry->name, "%s", text_base_name(path));
	entry->receipt = (struct receipt){ .is_refused = result->verdict == VERDICT_REFUSED };
	if (result->id) {
		snprintf(entry->receipt.crash_id, sizeof entry->receipt.crash_id, "%s", result->id);
	} else {
		entry->receipt.failure = result->err;
		rest_after(c, result);
	}
}

static bool recall(const struct courier *c, struct notice *notice)
{
	for (size_t age = 1; age <= min_u64(c->logged, COURIER_MEMORY); age++) {
		const struct logged_try *entry = &c->log[(c->logged - age) % COURIER_MEMORY];
		if (strcmp(entry->name, text_base_name(notice->path)) == 0) {
			notice->receipt = entry->receipt;
			return true;
		}
	}
	return false;
}

// These two leave their tries in the log, and in `err` why the dump may not be among them.

static void send_file(struct courier *c, struct post post, const char *path, struct error *err)
{
	int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0) {
		error_from_errno(err, "cannot read it");
		return;
	}
	struct post_result result;
	post_dump(&post, fd, text_base_name(path), &result);
	close(fd);
	log_try(c, path, &result);
	remote_reply_deinit(&result.reply);
}

static void send_spool(struct courier *c, struct post post, struct error *err)
{
	struct spool_sender sender = { c->audience.spool, post, .on_try = log_try, .context = c };
	if (spool_sender_run(&sender, err))
		*err = (struct error){ 0 }; // it is in another sender's hands, or was dropped
}

static void deliver(struct courier *c, struct notice *notice)
{
	struct post post = { c->remote, .called_off = &c->called_off };
	struct error *err = &notice->receipt.failure;
	if (recall(c, notice))
		return;
	if (c->called_off)
		error_set(err, ERR_CONFLICT, CALLED_OFF);
	else if (stopwatch_ms() < c->rests_until)
		*err = c->servers_failure;
	else if (c->audience.spool)
		send_spool(c, post, err);
	else
		send_file(c, post, notice->path, err);
	recall(c, notice);
}

static bool take_next(struct courier *c, struct notice *notice)
{
	pthread_mutex_lock(&c->lock);
	bool has_next = c->is_busy = c->queue.count > 0;
	if (has_next) {
		*notice = c->queue.items[0];
		memmove(c->queue.items, c->queue.items + 1, --c->queue.count * sizeof *notice);
	}
	pthread_mutex_unlock(&c->lock);
	return has_next;
}

static void *work(void *context)
{
	struct courier *c = context;
	for (struct notice notice; take_next(c, &notice);) {
		deliver(c, &notice);
		c->unsent += !*notice.receipt.crash_id;
		notice_tell_sent(&notice, &c->audience);
	}
	kill(getpid(), SIGCHLD);
	return NULL;
}

bool courier_wait(struct courier *courier)
{
	if (courier->has_thread)
		pthread_join(courier->thread, NULL);
	courier->has_thread = false;
	return courier->unsent == 0;
}

void courier_hand(struct courier *courier, const struct notice *notice)
{
	pthread_mutex_lock(&courier->lock);
	bool is_queued = vector_push(&courier->queue, *notice), was_busy = courier->is_busy;
	courier->is_busy = true;
	pthread_mutex_unlock(&courier->lock);
	if (!is_queued) {
		struct notice unsent = *notice;
		error_no_memory(&unsent.receipt.failure);
		notice_tell_sent(&unsent, &courier->audience);
	}
	if (was_busy)
		return;
	courier_wait(courier);
	courier->has_thread = pthread_create(&courier->thread, NULL, work, courier) == 0;
	if (!courier->has_thread)
		work(courier);
}

bool courier_is_busy(struct courier *courier)
{
	pthread_mutex_lock(&courier->lock);
	bool is_busy = courier->is_busy;
	pthread_mutex_unlock(&courier->lock);
	return is_busy;
}

void courier_deinit(struct courier *courier)
{
	courier->called_off = true;
	courier_wait(courier);
	vector_deinit(&courier->queue);
}
