# The agent for `belay tour`. It uses no model: it tries each arithmetic operator in total.sh until
# the test passes. Like any `command` runtime, it reports through `belay` with the token of its run.
set -eu
cd "$1"

source=
while IFS= read -r line; do
    source="$source$line
"
done <total.sh

echo "Running the test."
if /bin/sh test.sh; then
    exec belay task complete --summary "The test passes already."
fi

for operator in - / % '*'; do
    echo "Trying $operator in place of + in total.sh."
    printf '%s' "${source%%+*}$operator${source#*+}" >total.sh
    if report=$(/bin/sh test.sh); then
        echo "$report"
        belay task comment "$BELAY_TASK" "The bug was a \`+\` where a \`$operator\` belongs." >/dev/null
        exec belay task complete --summary "Changed \`+\` to \`$operator\` in total.sh. The test passes." >/dev/null
    fi
done

printf '%s' "$source" >total.sh
exec belay task block --reason "No single operator makes the test pass."
