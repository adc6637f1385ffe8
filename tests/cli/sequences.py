"""Lines for both kanbans. Each `create` names its card by its title, which later lines use as `$title`."""

SEQUENCES = {
    "create": """
        create a --assignee builder --body Details --priority 3 --tenant acme --skill one --skill two
        create b --assignee writer --parent $a --max-retries 4 --max-runtime 2h --created-by cofounder
        create c --assignee builder --workspace dir:$folder --priority -1 --idempotency-key k
        create c --assignee builder --idempotency-key k
        create d --triage
        create e --assignee builder --initial-status running
        create f --assignee builder --parent t_00000000
        create g --assignee builder --max-runtime soon
        list --json --tenant acme
        list --json --assignee builder --status ready
        list --json --sort priority-desc
        list --json --sort title
        stats --json
        assignees --json
        diagnostics --json
        show t_00000000 --json
        --board absent list --json
    """,
    "finish": """
        create a --assignee builder
        create b --assignee writer --parent $a
        create c --assignee writer --parent $a --parent $b
        complete $b
        comment $a two words --author cofounder
        complete $a --result 42 --summary Counted --metadata '{"tests": 3}'
        edit $a --result 43 --summary Recounted
        edit $b --result early
        runs $a --json --state-type outcome --state-name crashed
        runs $a --json --state-type outcome
        archive $a
        complete $b $c
        list --json --archived
        stats --json
    """,
    "wait": """
        create a --assignee builder
        create b --assignee builder
        block $a no keys --ids $b
        unblock $a --reason 'keys are in'
        promote $b --dry-run --json
        promote $b --json
        promote $b
        unblock $b
        schedule $a after the launch
        unblock $a
        schedule $b
        assign $a writer
        reassign $b writer
        heartbeat $a
        reclaim $a
    """,
    "link": """
        create a --assignee builder
        create b --assignee writer
        link $a $b
        link $b $a
        link $a $a
        promote $b
        dispatch --dry-run --json
        unlink $a $b
        unlink $a $b
    """,
    "attach": """
        create a --assignee builder
        attach $a $folder/notes.txt --name kept.txt --content-type text/markdown --author cofounder
        attach $a $folder/absent.txt
        attachments $a --json
        attach-rm $attachment
        attach-rm $attachment
        attachments $a --json
        log $a
    """,
    "boards": """
        boards create side-project --description Small --switch
        create a --assignee builder
        boards rename side-project Side
        boards list --json
        boards switch absent
        boards switch default
        list --json
        boards rm side-project
        boards list --json
    """,
    "pool": """
        create a
        create b --assignee builder
        create c
        assign $b none
        assign $c builder
    """,
    "names": """
        create a --assignee nobody
        create b --assignee builder --created-by script
    """,
    "claim": """
        create a --assignee builder
        claim $a
        claim $a
        heartbeat $a --note Halfway
        show $a --json
        complete $a --summary Done
    """,
    "block": """
        create a --assignee builder
        create b --assignee builder
        create c --assignee builder --initial-status blocked
        block $a
        block $b first --kind capability
        unblock $b
        block $b second --kind capability
        list --json --status blocked
    """,
    "discard": """
        create a --assignee builder
        create b --assignee writer --parent $a
        archive $a
    """,
    "promote": """
        create a --assignee builder --triage
        promote $a
    """,
    "trim": """
        create a --assignee builder
        comment $a 'A comment that goes on for longer than the fifty characters allowed.' --max-len 50
    """,
    "swarm": """
        swarm Goal --worker builder:One --worker writer:Two --verifier reviewer --synthesizer writer --json
        stats --json
    """,
}
