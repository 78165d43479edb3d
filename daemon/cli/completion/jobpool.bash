# bash completion for jobpool. The program itself lists the candidates.
_jobpool() {
    local words current candidate
    # COMP_WORDS splits name=value, so the line is split again, at spaces only.
    read -r -a words <<<"${COMP_LINE:0:COMP_POINT}."
    current=${words[-1]%.}
    unset 'words[-1]'
    COMPREPLY=()
    # A value, or a word after --, is most likely a file: that is what -o default offers.
    if [[ $current == *=* || " ${words[*]} " == *" -- "* ]]; then
        return
    fi
    while IFS= read -r candidate; do
        if [[ $candidate == "$current"* ]]; then
            COMPREPLY+=("$candidate")
        fi
    done < <("${1/#\~/$HOME}" complete -- "${words[@]:1}" "$current" 2>/dev/null)
    if [[ ${COMPREPLY[0]-} == *= ]]; then
        compopt -o nospace 2>/dev/null
    fi
    return 0
}
complete -o default -F _jobpool jobpool
