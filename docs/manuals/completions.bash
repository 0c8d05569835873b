# Completions of @program@ for bash, made from its --help.

_@program@_table() {
	case $1 in
	@tables@
	esac
}

# Takes a command and a word.
_@program@_takes() {
	local word takes
	while read -r word takes _; do
		[[ $word == "$2" ]] && echo "$takes"
	done < <(_@program@_table "$1")
}

_@program@() {
	local command=@program@ current=${COMP_WORDS[COMP_CWORD]} wanted=verb i word takes
	for ((i = 1; i < COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		if [[ $word == -- ]]; then
			compopt -o default 2>/dev/null
			declare -F _command_offset >/dev/null && _command_offset $((i + 1))
			return 0
		elif [[ $word == [=:] || ${COMP_WORDS[i - 1]} == [=:] ]]; then
			continue # bash splits words at these
		elif [[ $word == -* || $(_@program@_takes "$command" "${COMP_WORDS[i - 1]}") == @(text|file|folder) ]]; then
			continue
		elif [[ $wanted == verb && $(_@program@_table "$command $word") ]]; then
			command+=" $word"
		else
			wanted=operand
		fi
	done

	local option=${COMP_WORDS[COMP_CWORD - 1]}
	[[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}
	[[ $current == = ]] && current=
	COMPREPLY=()
	case $(_@program@_takes "$command" "$option") in
	text) return 0 ;;
	file) compopt -o default 2>/dev/null; return 0 ;;
	folder) compopt -o dirnames 2>/dev/null; return 0 ;;
	esac
	while read -r word takes _; do
		if [[ $word == '*' ]]; then
			compopt -o default 2>/dev/null
		elif [[ $word == "$current"* && ($current == -* || $takes == "$wanted") ]]; then
			COMPREPLY+=("$word")
		fi
	done < <(_@program@_table "$command")
}

complete -F _@program@ @program@
