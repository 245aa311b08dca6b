#include "proxy/base/random.h"

#include "proxy/base/loop.h"

#include <sys/random.h>
#include <unistd.h>

uint64_t random_id(void)
{
    uint64_t id = 0;
    while (!id) {
        if (getrandom(&id, sizeof id, 0) < 0) /* as under a strict system call filter */
            id = (uint64_t)loop_wall_time(loop_now()) ^ (uint64_t)getpid() << 42;
    }
    return id;
}
