"""The subcommands of icl-world, one a file."""
