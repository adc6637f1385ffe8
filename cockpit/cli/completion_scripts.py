"""The thin client prints these itself, as every new shell asks for one."""

# Each passes the words up to the cursor, and falls back on file names. Nothing that comes back is ever expanded.
SCRIPTS = {
    "bash": """\
_cockpit() {
    local line
    COMPREPLY=()
    while IFS= read -r line; do
        COMPREPLY+=("$line")
    done < <(cockpit completion after "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _cockpit cockpit""",
    "zsh": """\
_cockpit() {
    local -a found
    found=(${(f)"$(cockpit completion after "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    if (( $#found )); then compadd -a found; else _files; fi
}
compdef _cockpit cockpit""",
    "fish": """\
function __cockpit_words
    set -l before (commandline -opc)
    set -l current (commandline -ct)
    cockpit completion after $before[2..] "$current" 2>/dev/null | string match -r '.+'
    or __fish_complete_path "$current"
end
complete -c cockpit -f -a '(__cockpit_words)'""",
}
