# Makes up who met which crash, and when, from month.txt. It writes each report's date and
# annotations into `folder` as `unspool export` would, and prints "DUMP ID" for each.
#
# Variables: folder, now (Unix seconds), dumps (those that were captured, as VERSION/ACTION).

BEGIN {
	DAY = 86400
	DAYS = 30
	CHANCES = 1700 # moments at which some installation may crash
	INSTALLATIONS = 420
	seed = 20240229
}

$1 == "release" {
	version[++releases] = $2
	released[releases] = $3
}

$1 == "action" {
	action[++actions] = $2
	for (r = 1; r <= releases; r++)
		rate[actions, r] = index(" " dumps " ", " " version[r] "/" $2 " ") ? $(2 + r) : 0
	mostly_with[actions] = $(3 + releases)
	last_days[actions] = $(4 + releases) == "-" ? DAYS : $(4 + releases) + 0
}

END {
	for (i = 0; i < INSTALLATIONS; i++)
		install(i)
	for (chance = 0; chance < CHANCES; chance++) {
		age = DAYS * (1 - (chance + random()) / CHANCES)
		i = int(INSTALLATIONS * random() ^ 2) # a few are very unlucky
		r = release_of(i, age)
		a = crashing_action(i, r, age)
		if (a)
			report(i, r, a, now - int(age * DAY))
	}
}

# Park and Miller's generator, as each awk has a rand() of its own.
function random() {
	seed = seed * 16807 % 2147483647
	return seed / 2147483647
}

function pick(choices,    choice, count) {
	count = split(choices, choice, ",")
	return choice[1 + int(count * random())]
}

function hex(digits,    text) {
	while (digits-- > 0)
		text = text sprintf("%x", int(16 * random()))
	return text
}

function uuid(start) {
	return start "-" hex(4) "-4" hex(3) "-a" hex(3) "-" hex(12)
}

function annotate(i, key, value) {
	fact[i, key] = value
	annotations[i] = annotations[i] sprintf(", \"%s\": \"%s\"", key, value)
}

function install(i) {
	annotate(i, "install_id", uuid(hex(8)))
	annotate(i, "channel", random() < 0.12 ? "beta" : "stable")
	annotate(i, "locale", pick("en_US,en_US,en_US,en_GB,de_DE,fr_FR,ja_JP,pt_BR"))
	annotate(i, "filesystem", pick("ext4,ext4,ext4,btrfs,btrfs,exfat"))
	annotate(i, "gpu", pick("Intel UHD 620,AMD Radeon RX 6600,AMD Radeon 780M,NVIDIA RTX 3060,llvmpipe"))
	if (random() < 0.3)
		annotate(i, "email", "customer" (1000 + i) "@example.com")
	days_to_update[i] = fact[i, "channel"] == "beta" ? 0 : 0.5 + 9 * random() ^ 3
	if (random() < 0.04)
		days_to_update[i] = DAYS
}

function release_of(i, age,    r) {
	for (r = releases; r > 1 && released[r] - days_to_update[i] < age; r--)
		;
	return r
}

function is_prone(i, a,    condition) {
	return split(mostly_with[a], condition, "=") < 2 || index(fact[i, condition[1]], condition[2])
}

# Or 0, if all goes well.
function crashing_action(i, r, age,    a, left) {
	left = 125 * random()
	for (a = 1; a <= actions; a++) {
		if (age <= last_days[a])
			left -= rate[a, r] * (is_prone(i, a) ? 1 : 0.01)
		if (left < 0)
			return a
	}
	return 0
}

# POSIX awk has no strftime().
function timestamp(time,    day, year, month, days) {
	day = int(time / DAY)
	for (year = 1970; day >= (days = 365 + (year % 4 == 0)); year++)
		day -= days
	for (month = 1; day >= (days = days_in(year, month)); month++)
		day -= days
	return sprintf("%d-%02d-%02dT%02d:%02d:%02dZ", year, month, day + 1,
		time % DAY / 3600, time % 3600 / 60, time % 60)
}

function days_in(year, month) {
	return month == 2 ? 28 + (year % 4 == 0) : 30 + (month + (month > 7)) % 2
}

function report(i, r, a, time,    id, file) {
	# A folder is sent in order of name, so this sends the oldest first.
	id = uuid(sprintf("%04x", ++reports) hex(4))
	file = folder "/" id ".report.json"
	printf("{\"received\": \"%s\", \"annotations\": {\"product\": \"Shoebox\", \"version\": \"%s\"%s}}\n",
		timestamp(time), version[r], annotations[i]) >file
	close(file)
	if (fact[i, "channel"] == "beta")
		attach_log(id, i, r, a, time)
	print version[r] "/" action[a], id
}

function attach_log(id, i, r, a, time,    file) {
	system("mkdir -p " folder "/attachments/" id)
	file = folder "/attachments/" id "/shoebox.log"
	print timestamp(time - 312), "info  Shoebox", version[r], "started in", fact[i, "locale"] >file
	print timestamp(time - 311), "info  drawing with", fact[i, "gpu"] >file
	print timestamp(time - 309), "info  opened", 900 + 37 * i, "photos on", fact[i, "filesystem"] >file
	print timestamp(time - 47), "warn  the thumbnail cache is full" >file
	print timestamp(time - 1), "info  action:", action[a] >file
	close(file)
}
