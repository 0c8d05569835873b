#compdef @program@
# Completions of @program@ for zsh, made from its --help.

_@program@_table() {
	case $1 in
	@tables@
	esac
}

# Takes the command so far, whose last word is the first of $words.
_@program@_command() {
	local command=$1 word takes summary context state state_descr line
	local -a options verbs
	local -A opt_args
	local -i has_files=0
	while read -r word takes summary; do
		[[ $takes == verb ]] && verbs+=("$word${summary:+:$summary}") && continue
		[[ $word == '*' ]] && has_files=1 && continue
		summary="[${summary//(#m)[][:\\]/\\$MATCH}]"
		case $takes in
		nothing) options+=("$word$summary") ;;
		text) options+=("*$word=$summary:value: ") ;;
		file) options+=("*$word=$summary:file:_files") ;;
		folder) options+=("*$word=$summary:folder:_files -/") ;;
		esac
	done < <(_@program@_table "$command")

	if ((CURRENT > 2)) && [[ -n $(_@program@_table "$command $words[2]") ]]; then
		command+=" $words[2]"
		shift words
		((CURRENT--))
		_@program@_command "$command"
		return
	fi
	local -i dashes=$words[(i)--]
	if ((dashes < CURRENT)); then
		shift dashes words
		((CURRENT -= dashes))
		_normal
		return
	fi
	(($#verbs)) && options+=('1: :{_describe command verbs}')
	((has_files)) && options+=('*:file:_files') || options+=('*: :()')
	_arguments $options
}

_@program@_command @program@
