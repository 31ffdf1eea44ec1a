"""The `corepl` command: a module for each subcommand."""
