// Preloaded into the program, it makes every file system one without flock(), as some on clusters are.
#include <cerrno>

extern "C" int flock(int /*descriptor*/, int /*operation*/) {
    errno = ENOLCK;
    return -1;
}
