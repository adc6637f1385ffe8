title: Tester
description: Tries the change in the running app. Never fixes.
cardinality: worktree
capabilities: [browser, debugger]
outputs:
  type: object
  required: [verdict, evidence]
  properties:
    verdict: {enum: [PASS, FAIL]}
changes_code: false                 # its edits to the project are undone
