/* starts FUNCTION PROGRAM: starts the program through that function of libc. A spawn prints the child's id. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define IS(name) (strcmp(arguments[1], name) == 0)

int main(int count, char **arguments) {
    char *program = arguments[count - 1];
    char *command[] = {program, NULL};
    pid_t child = 0;
    if (IS("execv")) return execv(program, command);
    if (IS("execve")) return execve(program, command, environ);
    if (IS("execvp")) return execvp(program, command);
    if (IS("execvpe")) return execvpe(program, command, environ);
    if (IS("execl")) return execl(program, program, NULL);
    if (IS("execle")) return execle(program, program, NULL, environ);
    if (IS("execlp")) return execlp(program, program, NULL);
    if (IS("fexecve")) return fexecve(open(program, O_RDONLY), command, environ);
#if __GLIBC_PREREQ(2, 34)
    if (IS("execveat")) return execveat(open(".", O_RDONLY), program, command, environ, 0);
#endif
    if (IS("system")) return system(program);
    if (IS("popen")) return pclose(popen(program, "r"));
    if (IS("posix_spawn") && posix_spawn(&child, program, NULL, NULL, command, environ)) return 255;
    if (IS("posix_spawnp") && posix_spawnp(NULL, program, NULL, NULL, command, environ)) return 255;
    printf("%d", wait(NULL));
    return 0;
}
