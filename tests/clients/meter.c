// Preloaded into a process, it prints on SIGUSR1 how many bytes malloc has handed out.
#include <malloc.h>
#include <signal.h>
#include <stdio.h>

static void report(int number) {
    struct mallinfo2 now = mallinfo2();
    dprintf(1, "%zu\n", now.uordblks + now.hblkhd);
}

__attribute__((constructor)) static void listen(void) { signal(SIGUSR1, report); }
