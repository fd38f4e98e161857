"""The `zs-robot` command."""
