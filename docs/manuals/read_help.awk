# Turns the text of one --help into records, whose fields are separated by tabs:
#
#     command  NAME  OPERANDS                             first; the rest belong to it
#     about    LINE                                       an indented one is to be kept as it is
#     verb     WORD  SUMMARY                              a word that may come next
#     option   NAME  PLACEHOLDER  HELP  VARIABLE  TAKES   which is nothing, text, file or folder

function verb(word, summary) {
	if (word ~ /^[a-z][a-z-]*$/ && !seen[word]++)
		print "verb", word, summary
}

# Each alternative may begin with a verb.
function verbs_in(text, separator, summary,    count, alternatives, words, i) {
	count = split(text, alternatives, separator)
	for (i = 1; i <= count; i++) {
		split(alternatives[i], words, " ")
		sub(/^\[/, "", words[1])
		verb(words[1], summary)
	}
}

# Sets `left` and `right` from an indented line, whose columns are two spaces or more apart.
function split_columns(line) {
	left = substr(line, 3)
	right = ""
	if (match(left, /  +/)) {
		right = substr(left, RSTART + RLENGTH)
		left = substr(left, 1, RSTART - 1)
	}
}

function takes(placeholder) {
	if (placeholder == "")
		return "nothing"
	if (placeholder == "DIR")
		return "folder"
	return placeholder == "FILE" || placeholder == "PATH" ? "file" : "text"
}

BEGIN { OFS = "\t" }

NR == 1 {
	if (!match($0, /^Usage:( [a-z][a-z-]*)+/))
		exit 1
	command = substr($0, 8, RLENGTH - 7)
	operands = substr($0, RLENGTH + 2)
	sub(/ +$/, "", operands)
	print "command", command, operands
	sub(/\[OPTION\]\.\.\./, "", operands)
	verbs_in(operands, "[|]", "")
	next
}

/^  --/ {
	split_columns($0)
	split(left, words, " ")
	variable = ""
	if (match(right, / \[[A-Z0-9_]+\]$/)) {
		variable = substr(right, RSTART + 2, RLENGTH - 3)
		right = substr(right, 1, RSTART - 1)
	}
	print "option", substr(words[1], 3), words[2], right, variable, takes(words[2])
	next
}

{ print "about", $0 }

# With the command's name in front and nothing beside it, a line is only an example.
/^  [a-z]/ {
	split_columns($0)
	if (index(left, command " ") != 1)
		verbs_in(left, ", ", right)
	else if (right != "")
		verbs_in(substr(left, length(command) + 2), ", ", right)
}
