# The model test's agent. It does the steps of plans/TASK that it has not done yet.
#
# Every line that it writes is unique, such as T3.7.1. It records in ledger/TASK what should become
# of each: `keep`, `remove` (from the files) or `purge` (from the history too).

set -eE -o pipefail
task=$BELAY_TASK
prompt=$(cat)
export GIT_AUTHOR_NAME=Agent GIT_AUTHOR_EMAIL=agent@example.com GIT_EDITOR=true
export GIT_COMMITTER_NAME=Agent GIT_COMMITTER_EMAIL=agent@example.com
export FILTER_BRANCH_SQUELCH_WARNING=1 LC_ALL=C
trap 'echo "step $number ($step): $BASH_COMMAND" >> "$SCRATCH/errors/$task"' ERR

# The worker is killed only between an agent's steps, so that the ledger is always exact.
atomically() {
    : > "$SCRATCH/busy/$$"
    while [ -e "$SCRATCH/killing" ]; do
        rm "$SCRATCH/busy/$$"
        sleep 1
        : > "$SCRATCH/busy/$$"
    done
    "$@"
    rm "$SCRATCH/busy/$$"
}

record() { echo "$1 $2" >> "$SCRATCH/ledger/$task"; }

# Writes a new line to a new file. Both are named $line.
write() {
    line=$task.$number.$((++lines))
    echo "$line" > "$line"
    record "$1" "$line"
}

save() {
    git add -A
    git diff --cached --quiet || git commit -qm "Work on $task"
}

commit() { write keep; save; }
git_path() { git rev-parse --git-path "$1"; }
has_conflicts() { [ -n "$(git ls-files --unmerged)" ]; }

# Keeps the lines that either side added, and drops those that either side removed.
resolve_conflicts() {
    local file stage
    for file in $(git diff --name-only --diff-filter=U); do
        for stage in 1 2 3; do
            { git show ":$stage:$file" 2>/dev/null || true; } | sed "s/^/$stage /"
        done | awk '{ seen[$2] = seen[$2] $1 } END { for (line in seen) if (seen[line] ~ /^[23]|2.*3/) print line }' |
            sort > "$file"
        [ -s "$file" ] || rm "$file"
        git add -A -- "$file"
    done
}

# Steps that leave a state which Belay can submit.

step_commit() { commit; }
step_leave_untracked() { write keep; }
step_leave_staged() { write keep; git add "$line"; }
step_amend() { commit; write keep; git add -A; git commit -q --amend --no-edit; }
step_reset_soft() { save; commit; commit; git reset -q --soft HEAD~2; }
step_reset_mixed() { save; commit; git reset -q HEAD~; }
step_reset_hard() { save; write purge; save; git reset -q --hard HEAD~; }
step_amend_away() { save; write keep; write purge; save; git rm -q "$line"; git commit -q --amend --no-edit; }
step_revert() { save; write remove; save; git revert --no-edit HEAD; }
step_stash_and_pop() { write keep; git stash -qu; commit; git stash pop -q; }
step_stash_and_drop() { save; write purge; git stash -qu; git stash drop -q; }
step_switch() { git switch -qc "topic-$task-$number"; commit; }
step_detach() { git switch -q --detach; commit; }
step_move() { commit; mkdir -p moved; git mv "$line" moved/; }
step_gc() { commit; git gc -q --prune=now; }

step_edit_shared_file() {
    write keep
    sort -o shared shared "$line"
    rm "$line"
}

# Commits a line that a later `purge` takes out of the history, unless the task is merged first.
step_leak() { save; commit; echo "$line" > "$SCRATCH/leaks/$task"; }

step_purge() {
    local leak first
    leak=$(cat "$SCRATCH/leaks/$task")
    save
    first=$(git log --full-history --topo-order --format=%H -- "$leak" | tail -1)
    git filter-branch -f --index-filter "git rm -q --cached --ignore-unmatch $leak" -- "$first^..HEAD"
    record purge "$leak"
}

# Removes the task's first line, which an earlier revision may have published.
step_remove() {
    local file
    commit
    read -r _ line < "$SCRATCH/ledger/$task"
    file=$(git ls-files "$line" "moved/$line")
    [ -n "$file" ] && [ "$line" != "$(cat "$SCRATCH/leaks/$task" 2>/dev/null)" ] || return 0
    git rm -q "$file"
    record remove "$line"
}

commit_on_side_branch() {
    save
    local start
    start=$(git symbolic-ref -q --short HEAD || git rev-parse HEAD)
    git switch -qc "$1"
    commit
    git checkout -q "$start"
}

step_cherry_pick() { commit_on_side_branch "side-$task-$number"; commit; git cherry-pick "side-$task-$number"; }
step_merge_branch() { commit_on_side_branch "side-$task-$number"; commit; git merge -q --no-edit "side-$task-$number"; }

step_merge_base() {
    commit
    git fetch -q origin || true
    git merge -q --no-edit origin/trunk || { has_conflicts; resolve_conflicts; git commit -q --no-edit; }
}

step_rebase() {
    local others
    commit
    git fetch -q origin || true
    # A rebase would turn the commits of others into the agent's own work.
    others=$(git log -p --no-renames --format= origin/trunk..HEAD | grep '^[-+][A-Za-z]' | grep -v "^.$task\." || true)
    [ -z "$others" ] || return 0
    git rebase -q origin/trunk || while [ -e "$(git_path rebase-merge)" ]; do
        has_conflicts
        resolve_conflicts
        git rebase --continue || true
    done
}

# Steps that leave a state which Belay must refuse or repair. Each is the last of its run.

step_leave_stash() { save; write keep; git stash -qu; }
step_leave_branch() { commit_on_side_branch "left-$task"; }
step_leave_rebase() { save; commit; commit; git rebase -q --exec false HEAD~2 || true; }
step_leave_lock() { write keep; : > "$(git_path index.lock)"; }

step_leave_markers() {
    save
    write keep
    printf '<<<<<<< HEAD\n%s\n=======\n>>>>>>> theirs\n' "$line" > "$line"
    save
}

step_leave_nested_repository() {
    write keep
    git init -q "nested-$task-$number"
    mv "$line" "nested-$task-$number"
    (cd "nested-$task-$number"; save)
}

# Fixes only what the prompt complains about.
follow_prompt() {
    local branch file
    resolve_conflicts
    if [[ $prompt = *"A rebase is still in progress"* && -e $(git_path rebase-merge) ]]; then
        git rebase --continue || git rebase --continue
    fi
    if [[ $prompt = *"The stash holds changes"* && -n $(git stash list) ]]; then
        git stash pop -q
    fi
    if [[ $prompt = *"These branches have commits"* ]]; then
        save
        if git rev-parse -q --verify "left-$task"; then git cherry-pick "left-$task"; fi
        for branch in $(git for-each-ref --no-merged=HEAD --format='%(refname:short)' refs/heads); do
            git branch -qD "$branch"
        done
    fi
    if [[ $prompt = *"Conflict markers are left"* ]]; then
        for file in $(git grep -l '^<<<<<<< ' -- "$task.*" || true); do echo "$file" > "$file"; done
    fi
    if [[ $prompt = *"repositories of their own"* ]]; then
        rm -rf "nested-$task"-*/.git
    fi
}

run_step() {
    echo "$number" > "$SCRATCH/plans/$task.done"
    echo "$task $number $step" >> "$SCRATCH/logs/steps.log"
    "step_$step" >&2 < /dev/null
}

number=0 step=follow_prompt
finished=$(cat "$SCRATCH/plans/$task.done" 2>/dev/null || echo 0)
atomically follow_prompt
for step in $(cat "$SCRATCH/plans/$task"); do
    lines=0
    if ((++number > finished)); then atomically run_step; fi
done
