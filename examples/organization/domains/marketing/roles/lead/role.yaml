title: Marketing lead
description: Decides what customers are told, and checks that it is true.
cardinality: worktree
inputs:
  type: object
  required: [goal]
  properties:
    goal: {type: string}
    audience: {type: string}
outputs:
  type: object
  required: [verification]
  properties:
    verification: {type: array, items: {type: string}, minItems: 1}
