/* Reads the command lines of container tools. What runs in a container has neither our variables nor our files. */
#pragma once
#include <stdbool.h>

/* Takes a program's file name. */
bool is_container_tool(const char *name);

/* The command starts with the tool itself, and ends with NULL. */
bool runs_in_container(const char *name, char *const *command);
