#include "base/log.h"
#include "base/options.h"
#include "base/shortage.h"
#include "server/commands.h"
#include "server/server.h"
#include "store/admin_token.h"
#include "store/jobs/worker_main.h"
#include "store/sessions.h"

#include <jansson.h>
#include <sys/resource.h>

static void prepare_process(const struct settings *settings)
{
	umask(077); // crashes hold users' memory
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL); // or a worker could not be waited for
	resting_tune_malloc();
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });

	char threads[16];
	snprintf(threads, sizeof threads, "%u", settings->threads);
	setenv("UV_THREADPOOL_SIZE", threads, false);
}

static bool serve(const struct settings *settings, struct store *store, struct error *err)
{
	bool is_new;
	if (!admin_token_set_up(store, &is_new, err))
		return false;
	struct path token = folder_path(&store->folder, ADMIN_TOKEN_FILE);
	if (settings->no_auth)
		log_warning("with --no-auth, every user of this machine can read every crash");
	else if (is_new)
		log_info("wrote the admin token; to use it: export UNSPOOL_TOKEN=$(cat %s)",
			 token.text);
	worker_log_containment();
	struct error shortage;
	if (!folder_check_room(&store->folder, 0, &shortage))
		log_warning("uploads will be refused: %s", shortage.message);

	const struct api api = {
		.store = store,
		.no_auth = settings->no_auth,
		.open_submit = settings->open_submit,
		.public_url = settings->public_url,
	};
	// A server that cannot write this, as on a full disk, is still of use.
	struct secret invitation = { 0 };
	struct error trouble;
	if (!settings->no_auth && !session_invite_admin(store, &invitation, &trouble))
		log_warning("cannot make a link to sign in with: %s", trouble.message);
	return server_run(settings, &api, *invitation.text ? invitation.text : NULL, err);
}

static int run_server(const struct settings *settings)
{
	struct store store;
	struct error err;
	bool ok = store_open(&store, &settings->store, &err) && serve(settings, &store, &err);
	if (!ok)
		log_error("%s", err.message);
	store_close(&store);
	return ok ? EXIT_DONE : EXIT_FAILED;
}

int main(int argc, char **argv)
{
	json_set_alloc_funcs(shortage_malloc,
			     free); // it takes a failure for bad JSON, or ignores it
	worker_main(argc, argv);

	struct command_request request;
	command_function *command = command_read(&request, argc, argv);
	prepare_process(&request.settings);
	int status = command ? command(&request) : run_server(&request.settings);
	settings_deinit(&request.settings);
	return status;
}
