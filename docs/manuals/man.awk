# Writes a program's man page. Takes its records, as read_help.awk describes them, and then a file of
# roff whose first line is the summary and whose other lines end the page. Needs `version` and `date`.

function roff(text) {
	gsub(/\\/, "\\(rs", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	gsub(/`/, "\\(ga", text)
	gsub(/~/, "\\(ti", text)
	return "\\&" text
}

function add(line) {
	body = body line "\n"
}

function end_paragraph() {
	if (paragraph == "indented")
		add(".fi")
	paragraph = ""
}

BEGIN { FS = "\t" }

NR != FNR {
	if (FNR == 1)
		summary = $0
	else
		ending = ending $0 "\n"
	next
}

$1 == "command" {
	end_paragraph()
	usage = "\\fB" roff($2) "\\fR " roff($3)
	if (program == "") {
		program = $2
		add(".SH SYNOPSIS\n" usage "\n.SH DESCRIPTION")
		is_under_heading = 1
		next
	}
	if (!commands++)
		add(".SH COMMANDS")
	add(".SS " $2 "\n" usage)
}

$1 == "about" && $2 == "" { end_paragraph() }

$1 == "about" && $2 != "" {
	if (paragraph == "") {
		paragraph = $2 ~ /^ / ? "indented" : "filled"
		if (!is_under_heading)
			add(".PP")
		if (paragraph == "indented")
			add(".nf")
	}
	is_under_heading = 0
	add(roff($2))
}

$1 == "option" {
	end_paragraph()
	if (!commands && !options++)
		add(".SH OPTIONS")
	add(".TP\n\\fB" roff("--" $2) "\\fR" ($3 == "" ? "" : " \\fI" roff($3) "\\fR"))
	add(roff($4) ($5 == "" ? "" : " [\\fB" $5 "\\fR]"))
}

END {
	end_paragraph()
	print ".TH " toupper(program) " 1 " date " \"Unspool " version "\""
	print ".nh\n.ad l\n.SH NAME\n" program " \\- " summary
	printf "%s%s", body, ending
}
