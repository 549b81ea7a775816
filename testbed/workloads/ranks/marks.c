// Makes a mark named after each line that it reads, and echoes the line. `die` kills it.
#include <signal.h>
#include <stdio.h>
#include <string.h>

void roctxMarkA(const char *) __attribute__((weak));

int main(void) {
  roctxMarkA("up");
  for (char line[64]; scanf("%63s", line) == 1; puts(line), fflush(stdout)) {
    if (strcmp(line, "die") == 0) raise(SIGKILL);
    roctxMarkA(line);
  }
}
