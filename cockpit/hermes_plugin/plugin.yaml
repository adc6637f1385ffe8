name: hermes-cockpit
version: "1"
description: Adds `hermes flow`, and points the kanban tools of Hermes Cockpit's runs at its board.
