#include "clients/capture/library/settings.h"

#include "clients/capture/library/sender.h"
#include "clients/capture/numerals.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#define TEXT_SIZE 4096
#define KEY_SIZE 256
#define DEFAULT_TIMEOUT_SECONDS 30

// A change is written beside the present text, and then takes its place in one step.
struct text {
	const char *_Atomic present; // NULL while it is unset
	char copies[2][TEXT_SIZE];
};

struct annotation {
	char key[KEY_SIZE]; // changes only while the value is unset
	struct text value;
};

static pthread_mutex_t changing = PTHREAD_MUTEX_INITIALIZER;
static struct text spool, sender, max_dumps, max_bytes, timeout;
static struct annotation *annotations;	// mapped for the first of them
static _Atomic size_t annotations_used; // the rest have never been touched, and take no memory

static void text_set(struct text *text, const char *value)
{
	char *spare = text->copies[text->present == text->copies[0]];
	if (value) {
		size_t size = strnlen(value, TEXT_SIZE - 1);
		while (size > 0 && (value[size] & 0xc0) == 0x80) // a cut within a UTF-8 character
			size--;
		*(char *)mempcpy(spare, value, size) = '\0';
	}
	text->present = value ? spare : NULL;
}

// Zero if the text is unset, or no positive number.
static uint64_t quantity_of(const char *text, bool with_unit)
{
	if (!text)
		return 0;
	uint64_t value = numeral_take(&text, 10);
	const char *units = "KMG", *unit = with_unit && *text ? strchr(units, *text) : NULL;
	if (unit && __builtin_mul_overflow(value, KIB << 10 * (unit - units), &value))
		return 0;
	return text[unit != NULL] == '\0' ? value : 0;
}

int settings_set_spool(const char *folder)
{
	if (!folder || !*folder)
		return EINVAL;
	char path[TEXT_SIZE];
	*path = '\0';
	if (*folder != '/' && !getcwd(path, sizeof path - 1))
		return errno;
	char *end = stpcpy(path + strlen(path), *folder != '/' ? "/" : "");
	if ((size_t)(end - path) + strlen(folder) + SPOOL_NAME_SIZE >= sizeof path)
		return ENAMETOOLONG;
	stpcpy(end, folder);
	pthread_mutex_lock(&changing);
	text_set(&spool, path);
	pthread_mutex_unlock(&changing);
	return 0;
}

static struct text *setting_named(const char *name)
{
	static const struct {
		const char *name;
		struct text *text;
	} all[] = {
		{ "sender", &sender },
		{ "max_dumps", &max_dumps },
		{ "max_bytes", &max_bytes },
		{ "timeout", &timeout },
	};
	for (size_t i = 0; name && i < COUNT_OF(all); i++)
		if (strcmp(name, all[i].name) == 0)
			return all[i].text;
	return NULL;
}

int settings_set(const char *name, const char *value)
{
	struct text *text = setting_named(name);
	if (!text || (value && strlen(value) >= TEXT_SIZE))
		return EINVAL;
	if (value && text != &sender && quantity_of(value, text == &max_bytes) == 0)
		return EINVAL;
	pthread_mutex_lock(&changing);
	int error = value && text == &sender ? sender_prepare() : 0;
	if (!error)
		text_set(text, value);
	pthread_mutex_unlock(&changing);
	return error;
}

static bool map_annotations(void)
{
	void *memory = mmap(NULL, SETTINGS_MAX_ANNOTATIONS * sizeof *annotations,
			    PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	annotations = memory == MAP_FAILED ? NULL : memory;
	return annotations != NULL;
}

// The one that has the key, or else a free one, or else NULL.
static struct annotation *place_for(const char *key)
{
	struct annotation *vacant = NULL;
	for (size_t i = 0; i < annotations_used; i++) {
		struct annotation *a = &annotations[i];
		if (!a->value.present)
			vacant = a;
		else if (strcmp(a->key, key) == 0)
			return a;
	}
	if (!vacant && annotations_used < SETTINGS_MAX_ANNOTATIONS)
		vacant = &annotations[annotations_used++];
	if (vacant)
		stpcpy(vacant->key, key);
	return vacant;
}

int settings_annotate(const char *key, const char *value)
{
	if (!key || !*key || strlen(key) >= KEY_SIZE)
		return EINVAL;
	pthread_mutex_lock(&changing);
	struct annotation *place = annotations || map_annotations() ? place_for(key) : NULL;
	if (place)
		text_set(&place->value, value);
	pthread_mutex_unlock(&changing);
	return place || !value ? 0 : ENOSPC;
}

// The thread that held the lock is not in the child, and has left nothing half done.
void settings_after_fork(void)
{
	changing = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

struct settings settings_read(void)
{
	const char *command = sender.present;
	uint64_t seconds = min_u64(quantity_of(timeout.present, false), UINT32_MAX);
	return (struct settings){
		.spool = { spool.present, quantity_of(max_dumps.present, false),
			   quantity_of(max_bytes.present, true) },
		.sender = command ? command : "",
		.timeout_ms = 1000 * (seconds ? seconds : DEFAULT_TIMEOUT_SECONDS),
	};
}

size_t settings_read_annotations(struct capture_annotation into[SETTINGS_MAX_ANNOTATIONS])
{
	size_t count = 0;
	for (size_t i = 0; i < annotations_used; i++) {
		const char *value = annotations[i].value.present;
		if (value)
			into[count++] =
				(struct capture_annotation){ bytes_of_string(annotations[i].key),
							     bytes_of_string(value) };
	}
	return count;
}
