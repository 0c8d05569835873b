# Completions of @program@ for fish, made from its --help.

function __@program@_table
	switch $argv[1]
	@tables@
	end
end

# Takes a command and a word.
function __@program@_takes
	for line in (__@program@_table $argv[1])
		set -l fields (string split -m 2 ' ' -- $line)
		test "$fields[1]" = "$argv[2]"; and echo $fields[2]
	end
end

function __@program@_candidates
	set -l words (commandline -opc)
	set -l current (commandline -ct)
	set -l command @program@
	set -l wanted verb
	set -l value nothing
	set -l position 1
	for word in $words[2..]
		set position (math $position + 1)
		if contains -- "$value" text file folder
			set value nothing
		else if test "$word" = --
			complete -C (string join ' ' -- (string escape -- $words[(math $position + 1)..]) "$current")
			return
		else if string match -q -- '-*' $word
			set value (__@program@_takes $command $word)
		else if test $wanted = verb; and count (__@program@_table "$command $word") >/dev/null
			set command "$command $word"
		else
			set wanted operand
		end
	end

	set -l option ''
	if set -l parts (string match -r -- '^(--[^=]+)=(.*)' "$current")
		set value (__@program@_takes $command $parts[2])
		set option $parts[2]=
		set current $parts[3]
	end
	switch "$value"
	case text
		return
	case file
		string join \n -- $option(__fish_complete_path "$current")
		return
	case folder
		string join \n -- $option(__fish_complete_directories "$current")
		return
	end
	for line in (__@program@_table $command)
		set -l fields (string split -m 2 ' ' -- $line)
		if test "$fields[1]" = '*'
			__fish_complete_path "$current"
		else if string match -q -- '-*' "$current"; or test $fields[2] = $wanted
			printf '%s\t%s\n' $fields[1] $fields[3]
		end
	end
end

complete -c @program@ -f -a '(__@program@_candidates)'
