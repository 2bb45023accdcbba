# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Bash completion for rbdma and rbdmad. Commands, operands and options come from
# --help, so this knows only what its placeholders stand for. It runs nothing
# that needs root, loads a module or waits for a server.

# _rbdma_offer WORD...: a value may be a list, whose last item is completed.
_rbdma_offer()
{
	local item=${cur##*,} word

	for word; do
		[[ $word != "$item"* ]] || COMPREPLY+=("${cur%"$item"}$word")
	done
}

_rbdma_offer_lines()
{
	local lines

	mapfile -t lines
	_rbdma_offer "${lines[@]}"
}

# _rbdma_names TITLE COMMAND...: the first column of the table with that title.
_rbdma_names()
{
	"$program" "${@:2}" 2>/dev/null | awk -v title="$1" '
		!NF { inside = 0 }
		inside { print $1 }
		$1 == title { inside = 1 }'
}

_rbdma_objects()
{
	case $1 in
	listen) _rbdma_names LISTENER listen ls ;;
	host) _rbdma_names HOST host ls ;;
	export) _rbdma_names EXPORT export ls ;;
	server) _rbdma_names SERVER server ls ;;
	disk) _rbdma_names DISK status --all ;;
	esac
}

_rbdma_offer_objects()
{
	_rbdma_offer_lines < <(_rbdma_objects "$1")
}

# _rbdma_operand PLACEHOLDER NOUN VERB
_rbdma_operand()
{
	case ${1//[][]/} in
	NAME | ADDR:PORT) [[ $3 == add ]] || _rbdma_offer_objects "$2" ;;
	HOST) _rbdma_offer_objects host ;;
	EXPORT) _rbdma_offer_objects export ;;
	SERVER) _rbdma_offer_objects server ;;
	DEVICE) _filedir ;;
	DIR) _filedir -d ;;
	DISK)
		[[ $cur != /* ]] || _filedir
		_rbdma_offer_objects disk
		;;
	SERVER/EXPORT)
		if [[ $cur == */* ]]; then
			_rbdma_offer_objects disk
		else
			_rbdma_offer_lines < <(_rbdma_objects server |
				sed 's|$|/|')
			compopt -o nospace 2>/dev/null
		fi
		;;
	esac
}

# _rbdma_value OPTION PLACEHOLDER DESCRIPTION
_rbdma_value()
{
	case $1:$2 in
	*:FILE | *:PATH) _filedir ;;
	*:DIR) _filedir -d ;;
	--allow*) _rbdma_offer_objects host ;;
	*:MODE | *:KIND)
		# The description lists them: "a (default), b or c".
		_rbdma_offer_lines < <(sed 's/.*: //; s/([^)]*)//g' <<<"$3" |
			tr -s ' ,' '\n' | grep -vx or)
		;;
	esac
}

# Prints "OPTION|PLACEHOLDER|DESCRIPTION" for each option in the help.
_rbdma_options()
{
	sed -nE 's/^  (--[a-z-]+)( ([^ a-z]+) )? *(.*)/\1|\3|\4/p' <<<"$1"
}

# _rbdma_arguments COMMAND...: complete what follows these words.
_rbdma_arguments()
{
	local help option value text i operands given=0
	local -A values texts

	help=$("$program" "$@" --help 2>/dev/null) || return 0
	while IFS='|' read -r option value text; do
		values[$option]=$value
		texts[$option]=$text
	done < <(_rbdma_options "$help")

	if [[ $prev == --* && ${values[$prev]-} ]]; then
		_rbdma_value "$prev" "${values[$prev]}" "${texts[$prev]}"
		return
	fi
	for ((i = $# + 1; i < cword; i++)); do
		if [[ ${words[i]} != -* ]]; then
			given=$((given + 1))
		elif [[ ${values[${words[i]}]-} ]]; then
			i=$((i + 1))
		fi
	done
	read -ra operands <<<"${help#"Usage: rbdma $* "}"
	if [[ $cur == -* || $# -eq 0 ||
		${operands[given]-[OPTIONS]} == "[OPTIONS]" ]]; then
		_rbdma_offer "${!values[@]}"
	else
		_rbdma_operand "${operands[given]}" "$1" "${2-}"
	fi
}

# Prints a line for each command, with its one or two words.
_rbdma_commands()
{
	"$program" --help 2>/dev/null |
		sed -nE 's/^  ([a-z]+( [a-z-]+)?)( .*|$)/\1/p'
}

_rbdma_command()
{
	local verbs

	if ((cword == 1)); then
		_rbdma_offer_lines < <(_rbdma_commands | cut -d' ' -f1)
		[[ $cur != -* ]] || _rbdma_offer --help --version
		return
	fi
	verbs=$(_rbdma_commands |
		awk -v noun="${words[1]}" '$1 == noun { print $2 }')
	if [[ ! $verbs ]]; then
		_rbdma_arguments "${words[1]}"
	elif ((cword == 2)); then
		_rbdma_offer_lines <<<"$verbs"
	else
		_rbdma_arguments "${words[@]:1:2}"
	fi
}

_rbdma()
{
	# shellcheck disable=SC2034 # _init_completion sets split
	local cur prev words cword split program=$1
	# Only root has these in its path, but sudo completes for everybody.
	local PATH=$PATH:/usr/local/sbin:/usr/sbin

	_init_completion -s -n : || return
	if [[ $program == *rbdmad ]]; then
		_rbdma_arguments
	else
		_rbdma_command
	fi
	__ltrim_colon_completions "$cur"
}

complete -F _rbdma rbdma rbdmad
