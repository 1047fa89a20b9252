"""One module for each command, with `main(options) -> exit code`. `run.main` shows the whole program."""
