# An agent that records its inputs and its output in a log that no fault affects.
# With no argument it is a plain command. With any, it speaks Claude Code's protocol, and takes messages in mid-run.

note() { echo "$*" >>"$SCRATCH/agent-logs/$BELAY_RUN"; }

begin() {
    local stat earlier=$SCRATCH/running/$BELAY_AGENT pid run
    # The process session is the supervisor's id, even after the supervisor has died.
    read -ra stat </proc/$$/stat
    note "began ${stat[5]} ${EPOCHREALTIME/./}"
    { read -r pid run <"$earlier" && grep -qz "^BELAY_RUN=$run" "/proc/$pid/environ"; } 2>/dev/null && note "beside $run"
    echo "$$ $BELAY_RUN" >"$earlier"
    RANDOM=$((16#${BELAY_RUN: -4}))
    exec 9<>"$SCRATCH/gates/never.open"
    printed=0
    # A stray process that the supervisor must kill.
    if ((RANDOM % 4 == 0)); then
        setsid bash -c 'exec -a "$0" sleep 3600' "$SCRATCH/stray" </dev/null >/dev/null 2>&1 &
    fi
}

# take KEY TEXT. A prompt also quotes what was said before, which does not count as a delivery.
take() {
    local rest=$2
    note "input $1"
    [[ $rest == *"## Said so far"* && $rest != *"## New for you"* ]] && return
    rest=${rest#*## New for you}
    while [[ $rest =~ (note-[0-9]+)(.*) ]]; do
        note "message ${BASH_REMATCH[1]}"
        rest=${BASH_REMATCH[2]}
    done
}

# work FORMAT prints numbered lines, in bursts.
work() {
    local bursts lines
    for ((bursts = 2 + RANDOM % 8; bursts > 0; bursts--)); do
        for ((lines = RANDOM % 30; lines >= 0; lines--)); do
            printf "$1" "line $((++printed))"
        done
        read -rt 0.2 -u 9
    done
}

if [ $# = 0 ]; then
    begin
    while IFS= read -r line; do
        prompt+=$line$'\n'
        case $line in "When the work is done and checked"* | "The last text of your turn"*) take prompt "$prompt"; prompt= ;; esac
    done
    work '%s\n'
    if [ -n "${BELAY_TASK-}" ] && ((RANDOM % 4 == 0)); then
        belay api post_task_message body="posted-$BELAY_RUN" >/dev/null 2>&1 && note posted
    fi
    note "printed $printed"
    exit
fi

[[ $BELAY_RUN == probe-* ]] || begin
while IFS= read -r line; do
    if [[ $line == *'"subtype":"initialize"'* ]]; then
        [[ $BELAY_RUN == probe-* ]] || note "input handshake"
        echo '{"type":"control_response","response":{"subtype":"success","request_id":"initialize","response":{}}}'
    elif [[ $line =~ \"uuid\":\"([^\"]+)\" ]]; then
        key=${BASH_REMATCH[1]} session=\"session_id\":\"$BELAY_CONVERSATION\"
        take "$key" "$line"
        echo '{"type":"command_lifecycle","state":"started","command_uuid":"'"$key"'"}'
        echo '{"type":"system","subtype":"init"}'
        work '{"type":"assistant",'"$session"',"message":{"content":[{"type":"text","text":"%s"}]}}\n'
        [[ $line == *'call `complete_task`'* ]] && belay api complete_task summary=Done >/dev/null 2>&1
        echo '{"type":"result",'"$session"',"user_message_uuids":["'"$key"'"]}'
    fi
done
[[ $BELAY_RUN == probe-* ]] || note "printed $printed"
