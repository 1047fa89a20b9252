"""One module for each command, with `main(options) -> exit code`. The stages that they share are in pipeline/."""
