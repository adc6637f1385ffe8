"""The steps that verbs and the dispatcher share. Everything here runs under the write lock."""
