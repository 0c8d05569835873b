#include "clients/capture/machine.h"

#include "clients/capture/minidump.h"
#include "clients/capture/numerals.h"
#include "clients/capture/sha256.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define FIELDS_BEFORE_START_TIME 19 // in /proc/PID/stat, after the name

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>

static void describe_model(struct md_system_info *info)
{
	uint32_t highest, vendor[3], version, brand, more_features, features;
	__cpuid(0, highest, vendor[0], vendor[2], vendor[1]);
	__cpuid(1, version, brand, more_features, features);
	uint32_t family = (version >> 8 & 0xf) + (version >> 20 & 0xff);
	uint32_t model = (version >> 4 & 0xf) | (version >> 12 & 0xf0);
	info->cpu_level = (uint16_t)family;
	info->cpu_revision = (uint16_t)(model << 8 | (version & 0xf));
	uint32_t details[] = { vendor[0], vendor[1], vendor[2], version, features, 0 };
	memcpy(info->cpu_details, details, sizeof details);
}
#else
static void describe_model(struct md_system_info *info)
{
	(void)info;
}
#endif

// As with Breakpad, the version numbers stay zero and readers take them from this text.
static uint32_t write_os_description(struct output *out)
{
	struct utsname os = { 0 };
	uname(&os);
	const char *words[] = { os.sysname, os.release, os.version, os.machine };
	char text[sizeof os];
	char *end = text;
	for (size_t i = 0; i < COUNT_OF(words); i++) {
		end = stpcpy(end, words[i]);
		*end++ = ' ';
	}
	end[-1] = '\0';
	return output_utf16(out, bytes_of_string(text));
}

struct md_location machine_write_system_info(struct output *out, const struct capture_cpu *cpu,
					     bool ran_here)
{
	struct md_system_info info = {
		.architecture = cpu->layout->architecture,
		.platform = MD_PLATFORM_LINUX,
		.os_description = ran_here ? write_os_description(out)
					   : output_utf16(out, bytes_of_string("Linux")),
	};
	cpu_set_t cpus;
	if (ran_here && sched_getaffinity(0, sizeof cpus, &cpus) == 0)
		info.cpu_count = (uint8_t)min_u64((uint64_t)CPU_COUNT(&cpus), UINT8_MAX);
	if (ran_here)
		describe_model(&info);
	return output_record(out, &info, MD_SYSTEM_INFO_SHAPE);
}

struct bytes machine_read_file(const char *path, void *room, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (fd < 0)
		return (struct bytes){ 0 };
	ssize_t done = read(fd, room, size);
	close(fd);
	return (struct bytes){ room, done > 0 ? (size_t)done : 0 };
}

// Early in a first boot, the file is empty or says "uninitialized".
static bool read_machine_id(const char *path, uint8_t id[16])
{
	char room[64];
	struct bytes hex = bytes_without_suffix(machine_read_file(path, room, sizeof room), "\n");
	for (size_t i = 0; i < 16; i++)
		id[i] = (uint8_t)numeral_parse(bytes_clip(hex, 2 * i, 2), 16);
	return hex.size == 32;
}

// The same as systemd's sd_id128_get_machine_app_specific gives for this application id.
bool machine_installation_id(uint8_t uuid[16])
{
	static const uint8_t application[] = { 0x8f, 0x3c, 0x5d, 0x1e, 0x6b, 0x72, 0x4a, 0x09,
					       0xb4, 0xe1, 0x27, 0xd0, 0x9a, 0x65, 0xc3, 0xf8 };
	uint8_t id[16], digest[SHA256_SIZE];
	if (!read_machine_id("/etc/machine-id", id) &&
	    !read_machine_id("/var/lib/dbus/machine-id", id))
		return false;
	hmac_sha256((struct bytes){ id, sizeof id },
		    (struct bytes){ application, sizeof application }, digest);
	memcpy(uuid, digest, 16);
	uuid[6] = 0x40 | (uuid[6] & 0x0f); // a UUID of version 4
	uuid[8] = 0x80 | (uuid[8] & 0x3f);
	return true;
}

uint64_t capture_uptime_ms(uint32_t pid)
{
	char path[sizeof "/proc//stat" + NUMERAL_SIZE], room[512];
	stpcpy(pid ? numeral_put(stpcpy(path, "/proc/"), pid, 10, 1) : stpcpy(path, "/proc/self"),
	       "/stat");
	struct bytes line = machine_read_file(path, room, sizeof room);
	// The name may hold anything, but nothing after it holds a bracket.
	const uint8_t *bracket = line.size ? memrchr(line.data, ')', line.size) : NULL;
	uint64_t ticks_per_second = getauxval(AT_CLKTCK);
	struct timespec now;
	if (!bracket || !ticks_per_second || clock_gettime(CLOCK_BOOTTIME, &now) != 0)
		return 0;
	line = bytes_from(line, (size_t)(bracket - line.data) + strlen(") "));
	for (int i = 0; i < FIELDS_BEFORE_START_TIME; i++)
		bytes_take_until(&line, ' ');
	uint64_t born = numeral_parse(bytes_take_until(&line, ' '), 10) * 1000 / ticks_per_second;
	uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
	return born ? max_u64(now_ms, born + 1) - born : 0;
}
