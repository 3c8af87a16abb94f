// Does one thing that a shell cannot, and exits 0 if the system allowed it.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define IS(name) (strcmp(argv[1], name) == 0)

static int become_daemon(const char *pid_file) {
    signal(SIGTERM, SIG_IGN);
    if (fork() || setsid() < 0 || fork()) _exit(0);
    dprintf(creat(pid_file, 0600), "%d\n", getpid());
    return sleep(300);
}

static int exec_without_landlock(char **command) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_landlock_create_ruleset, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {4, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) return -1;
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) return -1;
    return execv(command[0], command);
}

static long attempt(char **argv) {
    const char *word = argv[2] ? argv[2] : "";
    int number = atoi(word), pair[2], fd;
    char zeroes[256] = {0};
    struct sockaddr_un path = {AF_UNIX};
    strncpy(path.sun_path, word, sizeof path.sun_path - 1);
    struct sockaddr_in port = {AF_INET, htons(number), {htonl(INADDR_LOOPBACK)}};

    if (IS("daemon")) return become_daemon(word);
    if (IS("without-landlock")) return exec_without_landlock(argv + 2);
    if (IS("landlock-scopes")) return syscall(SYS_landlock_create_ruleset, 0, 0, 1) < 6 ? -1 : 0;
    if (IS("truncate")) return truncate(word, 0);
    if (IS("open-to-truncate")) return open(word, O_RDONLY | O_TRUNC);
    if (IS("open-terminal")) return open(word, O_RDONLY | O_NOCTTY);
    if (IS("socket")) return socket(number, atoi(argv[3]), 0);
    if (IS("io-uring")) return syscall(SYS_io_uring_setup, 1, zeroes);
    if (IS("keyring")) return syscall(SYS_add_key, "user", "probe", "x", 1, -1);
    if (IS("trace")) return ptrace(PTRACE_SEIZE, number, 0, 0);
    if (IS("signal-thread")) return syscall(SYS_tgkill, number, number, 0);
    if (IS("signal-queue")) return sigqueue(number, 0, (union sigval){0});
    if (IS("signal-pidfd")) {
        if ((fd = syscall(SYS_pidfd_open, number, 0)) < 0) return -1;
        return syscall(SYS_pidfd_send_signal, fd, 0, 0, 0);
    }
    if (IS("signal-on-io")) return pipe(pair) ? -1 : fcntl(pair[0], F_SETSIG, SIGKILL);
    if (IS("limit")) return prlimit(number, RLIMIT_CORE, (struct rlimit *)zeroes, 0);
    if (IS("shared-memory")) {
        return (fd = shmget(IPC_PRIVATE, 1, 0600)) < 0 ? -1 : shmctl(fd, IPC_RMID, 0);
    }
    if (IS("tcp") || IS("udp")) {
        if ((fd = socket(AF_INET, IS("tcp") ? SOCK_STREAM : SOCK_DGRAM, 0)) < 0) return -1;
        return connect(fd, (struct sockaddr *)&port, sizeof port) ? -1 : write(fd, "x", 1);
    }
    if (IS("unix")) {
        if ((fd = socket(AF_UNIX, SOCK_STREAM, 0)) < 0) return -1;
        return connect(fd, (struct sockaddr *)&path, sizeof path);
    }
    if (IS("send-from-pair")) {
        if (socketpair(AF_UNIX, atoi(argv[3]) | SOCK_CLOEXEC, 0, pair)) return -1;
        return sendto(pair[0], "x", 1, 0, (struct sockaddr *)&path, sizeof path);
    }
    if (IS("pair")) {
        if (socketpair(AF_UNIX, number, 0, pair) || write(pair[0], "x", 1) != 1) return -1;
        return read(pair[1], zeroes, 1);
    }
    errno = EINVAL;
    return -1;
}

int main(int argc, char **argv) {
    if (argc > 1 && attempt(argv) >= 0) return 0;
    perror("probe");
    return 1;
}
