// A pod's sandbox, and the tests' workload: it waits to be ended.
#include <signal.h>
#include <unistd.h>

int main(void)
{
    signal(SIGTERM, _exit); // process 1 has no default action
    for (;;)
        pause();
}
