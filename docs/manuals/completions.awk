# Writes a program's completions. Takes its records, as read_help.awk describes them, and then one
# shell's template. In that, @tables@ becomes the cases of a function that prints a command's verbs
# and options, a line for each: the word, what it takes and its summary, with a space between.
# Needs `shell`.

function quoted(text) {
	if (shell == "fish")
		gsub(/\\/, "&&", text)
	gsub(/'/, "'\"'\"'", text)
	return "'" text "'"
}

function entry(word, takes, summary) {
	entries[count] = entries[count] " \\\n\t\t\t" quoted(word " " takes " " summary)
}

function print_case(name, lines) {
	if (shell == "fish")
		print "\tcase " quoted(name) "\n\t\tprintf '%s\\n'" lines
	else
		print "\t" quoted(name) ")\n\t\tprintf '%s\\n'" lines "\n\t\t;;"
}

BEGIN { FS = "\t" }

NR == FNR {
	if ($1 == "command") {
		names[++count] = $2
		entry("--help", "nothing", "explain this command")
		if ($3 ~ /PATH|FILE|DIR|CORE|COMMAND\.\.\./)
			entry("*", "file", "")
	} else if ($1 == "verb") {
		entry($2, "verb", $3)
	} else if ($1 == "option") {
		entry("--" $2, $6, $4)
	}
	next
}

/@tables@/ {
	for (i = 1; i <= count; i++)
		print_case(names[i], entries[i])
	next
}

{
	gsub(/@program@/, names[1])
	print
}
