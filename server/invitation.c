#include "server/invitation.h"

#include "base/log.h"

#define LINK_FILE "sign-in-link"
#define PURPOSE "once and within an hour, to open the web UI, signed in"

// The invitation is in the fragment, which a browser sends to nobody.
static void write_link(struct buffer *link, const struct api *api, const char *endpoint,
		       const char *invitation)
{
	struct bytes address = bytes_of_string(endpoint);
	if (api->public_url)
		buffer_text(link, api->public_url);
	else if (bytes_start_with(address, "0.0.0.0:") || bytes_start_with(address, "[::]:"))
		buffer_printf(link, "http://localhost%s", strrchr(endpoint, ':'));
	else
		buffer_printf(link, "http://%s", endpoint);
	buffer_printf(link, "/#sign-in=%s", invitation);
}

static bool hand_over(const struct folder *folder, struct buffer *link, struct error *err)
{
	const char *text = buffer_string(link);
	if (link->failed)
		return error_no_memory(err);
	if (log_is_for_a_person()) {
		log_info(PURPOSE ": %s", text);
		return true;
	}
	struct spool spool = spool_in(folder, 0); // its file has mode 0600
	spool.may_use_reserve = true;
	bool ok = spool_write(&spool, buffer_bytes(link), err) &&
		  spool_write(&spool, bytes_of_string("\n"), err) &&
		  spool_install(&spool, LINK_FILE, err);
	spool_deinit(&spool);
	if (ok)
		log_info(PURPOSE ", follow the link in %s", folder_path(folder, LINK_FILE).text);
	return ok;
}

void invitation_offer(const struct api *api, const char *endpoint, const char *invitation)
{
	const struct folder *folder = &api->store->folder;
	struct error err;
	folder_remove(folder, LINK_FILE, &err);
	if (!invitation)
		return;
	struct buffer link = { 0 };
	write_link(&link, api, endpoint, invitation);
	if (!hand_over(folder, &link, &err))
		log_warning("cannot make a link to sign in with: %s", err.message);
	buffer_deinit(&link);
}
