// Preloaded into the program, it ends the process just after its second checkpoint has taken its name.
#include <cstdlib>
#include <fcntl.h>
#include <string_view>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" int rename_and_die(const char* from, const char* to) __asm__("rename");

int rename_and_die(const char* from, const char* to) {
    static int checkpoints = 0;
    const auto status = static_cast<int>(syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0));
    if (std::string_view(to).ends_with("checkpoint.ozma") && ++checkpoints == 2)
        std::_Exit(9);
    return status;
}
